/* Matrix products on the host, in float or double. The threads that share one do not change it. */
#ifndef CX_BACKENDS_CPU_GEMM_H
#define CX_BACKENDS_CPU_GEMM_H

#include "base/view.h"

/* A row-major matrix whose stored rows are `pitch` elements apart, read as it is or transposed. */
typedef struct {
  const void *data;
  int64_t pitch;
  bool transposed;
} cx_matrix;

static inline cx_matrix cx_rows(const void *data, int64_t pitch) {
  return (cx_matrix){data, pitch, false};
}

static inline cx_matrix cx_transposed(const void *data, int64_t pitch) {
  return (cx_matrix){data, pitch, true};
}

/* c = alpha * a * b + beta * c, where a is m by k, b is k by n, and c is m by n. No size is zero.
 * With a beta of zero, c is not read. It takes no scratch memory. */
typedef struct {
  int64_t m, n, k;
  double alpha, beta;
  cx_matrix a, b;
  void *c;
  int64_t c_pitch;
} cx_product;

/* What follows a product, in this order, while each part of c is still in the cache. */
typedef struct {
  const void *bias;     /* one value for each row, or NULL */
  const void *residual; /* laid out as c, and apart from it; or NULL */
  bool relu;
} cx_gemm_epilogue;

void cx_gemm(cx_type type, const cx_product *product);
void cx_gemm_fused(cx_type type, const cx_product *product, const cx_gemm_epilogue *epilogue);

#endif
