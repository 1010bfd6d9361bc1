#include "backends/cpu/operations.h"

#define CX_TEMPLATE "backends/cpu/bias_gradient.inc"
#include "backends/cpu/for_reals.h"

cx_status cx_cpu_bias_gradient(cx_stream_context *ctx, double alpha, const cx_view *y, double beta,
                               const cx_view *bias) {
  (void)ctx;
  CX_FOR_TYPE(y->type, sum_channels)(alpha, y, beta, bias->data);
  return CX_OK;
}
