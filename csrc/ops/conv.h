/* Convolution in one to three dimensions: x is N, C, ...; w is K, C / groups, ...; y is N, K, ...
 * A transposed convolution is the same problem with x and y, and their passes, exchanged. */
#ifndef CX_OPS_CONV_H
#define CX_OPS_CONV_H

#include "backends/conv.h"
#include "ops/context.h"

/* The number of one of cuDNN's legacy algorithms. `field` is for the message. */
cx_status cx_conv_algorithm_named(cx_pass pass, const char *field, const char *name, int *number);

/* Checks x, w and the geometry against each other, reading sizes only, and gives y's sizes. */
cx_status cx_conv_output_sizes(const cx_view *x, const cx_view *w, const cx_conv_geometry *geometry,
                               int64_t *size);

/* The size of one axis of a transposed convolution's output, to which `extra` is added. */
cx_status cx_transposed_output_size(const cx_view *input, const cx_view *w,
                                    const cx_conv_geometry *geometry, int axis, int64_t extra,
                                    int64_t *size);
/* The `extra` that brings that size closest to `wanted`, from below. */
int64_t cx_transposed_adjustment(const cx_view *w, const cx_conv_geometry *geometry, int axis,
                                 int64_t wanted);

/* Checks every size, and the type and device of all but the result. For the forward pass it sets
 * y's sizes. */
cx_status cx_check_conv(cx_conv *conv);
/* Runs a checked pass, on views with any strides. It may rewrite `conv`. */
cx_status cx_convolve(cx_context *context, cx_conv *conv);

/* bias[c] = alpha * (the sum of channel c of y) + beta * bias[c]. y has rank 2 to 5. */
cx_status cx_bias_gradient(cx_context *context, double alpha, const cx_view *y, double beta,
                           const cx_view *bias);

#endif
