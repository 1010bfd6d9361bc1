/* A GEMM packs the weights afresh at every step, which for a few sequences costs more than the
 * arithmetic. These kernels read them where they are, a few stored rows at a time. */
#include "backends/cpu/rnn_product.h"

enum { FEW_SEQUENCES = 12, STRIP = 4 };

#define CX_TEMPLATE "backends/cpu/rnn_product.inc"
#include "backends/cpu/for_reals.h"

void cx_step_product(cx_type type, const cx_product *product) {
  if (product->m > FEW_SEQUENCES)
    cx_gemm(type, product);
  else if (product->b.transposed)
    CX_FOR_TYPE(type, set_dot_products)(product);
  else
    CX_FOR_TYPE(type, add_weighted_rows)(product);
}
