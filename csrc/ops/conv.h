/* Convolution in one to three dimensions: x is N, C, ...; w is K, C / groups, ...; y is N, K, ...
 * A transposed convolution is the same problem with x and y, and their passes, exchanged. */
#ifndef CX_OPS_CONV_H
#define CX_OPS_CONV_H

#include "backends/conv.h"
#include "ops/context.h"

/* Checks x, w and the geometry against each other, reading sizes only, and gives y's sizes. */
cx_status cx_conv_output_sizes(const cx_view *x, const cx_view *w, const cx_conv_geometry *geometry,
                               int64_t *size);

/* Checks every size, and the type and device of all but the result. */
cx_status cx_check_conv(const cx_conv *conv);
/* Checks everything and runs the pass, on views with any strides. It may rewrite `conv`. */
cx_status cx_convolve(cx_context *context, cx_conv *conv);

/* bias[c] = alpha * (the sum of channel c of y) + beta * bias[c]. y has rank 2 to 5. */
cx_status cx_bias_gradient(cx_context *context, double alpha, const cx_view *y, double beta,
                           const cx_view *bias);

/* Tensor cores want channels last, and transpose anything else on every call. */
bool cx_prefers_channels_last(const cx_stream_context *ctx, cx_type type, int rank,
                              const cx_settings *settings);

#endif
