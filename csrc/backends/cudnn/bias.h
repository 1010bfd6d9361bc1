/* What follows a convolution that was not fused, and the bias gradient. */
#ifndef CX_BACKENDS_CUDNN_BIAS_H
#define CX_BACKENDS_CUDNN_BIAS_H

#include "backends/backend.h"

/* A bias as 1, C, 1, ... with the given rank. */
cx_view cx_bias_view(const cx_view *bias, int rank);

/* Applies the convolution's bias, residual and ReLU to its result. */
cx_status cx_cudnn_epilogue(cx_stream_context *ctx, const cx_conv *conv);
/* Sets the result to the bias. */
cx_status cx_cudnn_fill_with_bias(cx_stream_context *ctx, const cx_conv *conv);
cx_status cx_cudnn_bias_gradient(cx_stream_context *ctx, double alpha, const cx_view *y,
                                 double beta, const cx_view *bias);

#endif
