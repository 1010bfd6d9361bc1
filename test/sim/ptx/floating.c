/* Arithmetic and comparisons in float and double. Approximate instructions are computed as exactly
 * as the host can: NVIDIA's maths library relies on their exact cases. */
#include "program.h"

#include <math.h>

/* A NaN loses, and -0 is less than +0. */
#define LESSER (b != b || a < b || (a == b && signbit(a)) ? a : b)
#define GREATER (b != b || a > b || (a == b && !signbit(a)) ? a : b)

/* F names a function of the C library for the type. */
#define ARITHMETIC(X, F)                                                                           \
  X(add, "add", 2, a + b)                                                                          \
  X(subtract, "sub", 2, a - b)                                                                     \
  X(multiply, "mul", 2, (a * b))                                                                   \
  X(divide, "div", 2, a / b)                                                                       \
  X(fused, "fma", 3, F(fma)(a, b, c))                                                              \
  X(multiply_add, "mad", 3, F(fma)(a, b, c))                                                       \
  X(negate, "neg", 1, -a)                                                                          \
  X(absolute, "abs", 1, F(fabs)(a))                                                                \
  X(copy_sign, "copysign", 2, F(copysign)(b, a))                                                   \
  X(minimum, "min", 2, LESSER)                                                                     \
  X(maximum, "max", 2, GREATER)                                                                    \
  X(minimum_or_nan, "min.NaN", 2, a != a || b != b ? NAN : LESSER)                                 \
  X(maximum_or_nan, "max.NaN", 2, a != a || b != b ? NAN : GREATER)                                \
  X(reciprocal, "rcp", 1, 1 / a)                                                                   \
  X(root, "sqrt", 1, F(sqrt)(a))                                                                   \
  X(reciprocal_root, "rsqrt", 1, 1 / sqrt((double)a))                                              \
  X(sine, "sin", 1, F(sin)(a))                                                                     \
  X(cosine, "cos", 1, F(cos)(a))                                                                   \
  X(logarithm, "lg2", 1, F(log2)(a))                                                               \
  X(power, "ex2", 1, F(exp2)(a))                                                                   \
  X(hyperbolic_tangent, "tanh", 1, F(tanh)(a))

#define TESTS(X)                                                                                   \
  X(eq, "setp.eq", 2, a == b)                                                                      \
  X(ne, "setp.ne", 2, a<b || a> b)                                                                 \
  X(lt, "setp.lt", 2, a < b)                                                                       \
  X(le, "setp.le", 2, a <= b)                                                                      \
  X(gt, "setp.gt", 2, a > b)                                                                       \
  X(ge, "setp.ge", 2, a >= b)                                                                      \
  X(equ, "setp.equ", 2, !(a < b || a > b))                                                         \
  X(neu, "setp.neu", 2, a != b)                                                                    \
  X(ltu, "setp.ltu", 2, !(a >= b))                                                                 \
  X(leu, "setp.leu", 2, !(a > b))                                                                  \
  X(gtu, "setp.gtu", 2, !(a <= b))                                                                 \
  X(geu, "setp.geu", 2, !(a < b))                                                                  \
  X(ordered, "setp.num", 2, !isunordered(a, b))                                                    \
  X(unordered, "setp.nan", 2, isunordered(a, b) != 0)                                              \
  X(is_finite, "testp.finite", 1, isfinite(a) != 0)                                                \
  X(is_infinite, "testp.infinite", 1, isinf(a) != 0)                                               \
  X(is_number, "testp.number", 1, !isnan(a))                                                       \
  X(is_nan, "testp.notanumber", 1, isnan(a) != 0)                                                  \
  X(is_normal, "testp.normal", 1, isnormal(a) || a == 0)                                           \
  X(is_subnormal, "testp.subnormal", 1, isfinite(a) && !isnormal(a) && a != 0)

#define IN_FLOAT(function) function##f
#define IN_DOUBLE(function) function

#define DEFINE_F32(function, name, sources, expression)                                            \
  DEFINE_COMPUTE(function##_f32, float, as_f32, f32_bits((float)(expression)))
#define DEFINE_F64(function, name, sources, expression)                                            \
  DEFINE_COMPUTE(function##_f64, double, as_f64, f64_bits(expression))
#define DEFINE_TEST(function, name, sources, expression)                                           \
  DEFINE_COMPUTE(function##_f32, float, as_f32, expression)                                        \
  DEFINE_COMPUTE(function##_f64, double, as_f64, expression)
ARITHMETIC(DEFINE_F32, IN_FLOAT)
ARITHMETIC(DEFINE_F64, IN_DOUBLE)
TESTS(DEFINE_TEST)

#define ROWS(function, name, sources, expression)                                                  \
  {name, F32, sources, function##_f32}, {name, F64, sources, function##_f64},
const ptx_operation ptx_floating_operations[] = {ARITHMETIC(ROWS, IN_DOUBLE) TESTS(ROWS){0}};
