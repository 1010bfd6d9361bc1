/* A batch of matrix products, as every backend receives it. */
#ifndef CX_BACKENDS_MATMUL_H
#define CX_BACKENDS_MATMUL_H

#include "base/view.h"

/* c = alpha * a * b + beta * c. Backends see rank 3: the batch, rows and columns. Each matrix has
 * one stride of 1, and the other is a leading dimension that BLAS accepts. In c, the 1 is last.
 * Sizes and leading dimensions fit an int. */
typedef struct {
  cx_view a, b, c;
  double alpha, beta;
  bool allow_tf32;
} cx_matmul;

static inline bool cx_is_column_major(const cx_view *matrices) {
  return matrices->stride[2] != 1;
}

static inline int64_t cx_leading_dimension(const cx_view *matrices) {
  return matrices->stride[cx_is_column_major(matrices) ? 2 : 1];
}

#endif
