/* Every element-wise function. Define the macro, then include this list:
 *   CX_ROW(name, REALS or INTEGERS or ALL, results, inputs, how many scalars, statements)
 *
 * The statements are C and CUDA at once. They set the results y, z, w from the inputs a to f and
 * the scalars s, t, u, v. All have the type T: the row's type, or float for half. Maths functions
 * take any real type. A row's number is its place here, and must never be saved.
 *
 * Each result and input is a letter for the type that it is stored in:
 *   x  the row's type      w  T      m  byte, or the row's type      *  any
 * A first result of r is x too. Under m and r, scalars are rounded as the row's elements are. */
/* clang-format off */
CX_ROW(copy, ALL, "*", "x", 0, y = a)
CX_ROW(fill, ALL, "x", "", 1, y = s)
CX_ROW(scale, ALL, "x", "x", 1, y = s * a)
CX_ROW(axpby, ALL, "x", "xx", 2, y = s * a + t * b)
CX_ROW(masked_fill, ALL, "x", "xm", 1, y = b != 0 ? s : a)

/* As cudnnOpTensor, with a NaN on either side as the result. */
CX_ROW(scaled_product, REALS, "x", "xx", 2, y = (s * a) * (t * b))
CX_ROW(scaled_min, REALS, "x", "xx", 2, a *= s; b *= t; y = b < a || b != b ? b : a)
CX_ROW(scaled_max, REALS, "x", "xx", 2, a *= s; b *= t; y = b > a || b != b ? b : a)

/* The steps of batch normalisation: backends/cudnn/batch_norm.c names their operands. */
CX_ROW(inverse_deviation, REALS, "x", "x", 1, y = 1 / sqrt(a + s))
CX_ROW(normalize, REALS, "x", "xwwww", 0, y = (a - b) * (c * d) + e)
CX_ROW(merge_moments, REALS, "xx", "xxxx", 3, c -= a; y = a + s * c; z = t * b + u * d + (t * c) * (s * c))
CX_ROW(scale_twice, REALS, "x", "xww", 0, y = a * (b * c))
CX_ROW(normalize_terms, REALS, "xxx", "xxxx", 1, y = a * b; z = s * c; w = s * d * y * a)
CX_ROW(normalize_gradient, REALS, "x", "xxwwww", 0, y = (a - e) * d - (b - c) * f)
/* clang-format on */

#include "kernels/nn_rows.h"
#include "kernels/torch_rows.h"
#undef CX_ROW
