#include "backends/cpu/gemm.h"
#include "backends/cpu/operations.h"

static cx_matrix matrix_at(const cx_view *matrices, int64_t i) {
  return (cx_matrix){cx_narrow(matrices, 0, i, 1).data, cx_leading_dimension(matrices),
                     cx_is_column_major(matrices)};
}

cx_status cx_cpu_matmul(cx_stream_context *ctx, const cx_matmul *matmul) {
  (void)ctx;
  const cx_view *c = &matmul->c;
  for (int64_t i = 0; i < c->size[0]; i++)
    cx_gemm(c->type, &(cx_product){.m = c->size[1],
                                   .n = c->size[2],
                                   .k = matmul->a.size[2],
                                   .alpha = matmul->alpha,
                                   .beta = matmul->beta,
                                   .a = matrix_at(&matmul->a, i),
                                   .b = matrix_at(&matmul->b, i),
                                   .c = cx_narrow(c, 0, i, 1).data,
                                   .c_pitch = cx_leading_dimension(c)});
  return CX_OK;
}
