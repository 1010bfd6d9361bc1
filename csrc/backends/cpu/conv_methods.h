/* The ways in which the CPU convolves. Each serves all three passes. */
#ifndef CX_BACKENDS_CPU_CONV_METHODS_H
#define CX_BACKENDS_CPU_CONV_METHODS_H

#include "backends/cpu/conv_shape.h"
#include "backends/stream_context.h"

cx_status cx_convolve_im2col(cx_stream_context *ctx, const cx_conv *conv,
                             const cx_conv_shape *shape);

bool cx_depthwise_suits(const cx_conv_shape *shape);
cx_status cx_convolve_depthwise(cx_stream_context *ctx, const cx_conv *conv,
                                const cx_conv_shape *shape);

bool cx_winograd_suits(const cx_conv_shape *shape);
cx_status cx_convolve_winograd(cx_stream_context *ctx, const cx_conv *conv,
                               const cx_conv_shape *shape);

#endif
