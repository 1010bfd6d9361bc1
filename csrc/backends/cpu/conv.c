#include "backends/cpu/conv_methods.h"
#include "backends/cpu/operations.h"

cx_status cx_cpu_convolve(cx_stream_context *ctx, const cx_conv *conv) {
  cx_conv_shape shape = cx_conv_shape_of(conv);
  if (cx_depthwise_suits(&shape)) return cx_convolve_depthwise(ctx, conv, &shape);
  if (cx_winograd_suits(&shape)) return cx_convolve_winograd(ctx, conv, &shape);
  return cx_convolve_im2col(ctx, conv, &shape);
}
