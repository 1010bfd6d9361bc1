/* The layers. Each function checks everything and runs, on views with any strides, with or
 * without a batch dimension. It may rewrite the structure that it is given. */
#ifndef CX_OPS_LAYERS_H
#define CX_OPS_LAYERS_H

#include "backends/layers.h"
#include "ops/context.h"

cx_status cx_activate(cx_context *context, cx_activation *activation);

cx_status cx_apply_binary_op(cx_context *context, cx_binary_op *binary);

/* Rounding up can leave a last window that starts beyond the input. nn drops it if there is any
 * padding; cudnn.torch never does. One that stays gives a mean of 0, or the lowest number. */
typedef enum { CX_ROUND_DOWN, CX_ROUND_UP, CX_ROUND_UP_AS_NN } cx_rounding;

/* Checks x against the windows, reading sizes only, and gives y's sizes. */
cx_status cx_pool_output_sizes(const cx_pooling *pooling, cx_rounding rounding, int64_t *size);
/* Takes the sizes that that gave. */
cx_status cx_pool(cx_context *context, cx_pooling *pooling, const int64_t *size);

/* A sample has channels and `spatial` more dimensions; with 2, it may also be a vector. */
cx_status cx_apply_softmax(cx_context *context, cx_softmax *softmax, int spatial,
                           bool over_whole_sample);
cx_status cx_apply_lrn(cx_context *context, cx_lrn *lrn);
cx_status cx_apply_batch_norm(cx_context *context, cx_batch_norm *norm, int batched_rank);

/* The target and the weights may be on any device, and host scores stay on the CPU. If `loss` is
 * given, this waits and fetches it, in place of nll->loss. */
cx_status cx_apply_nll_loss(cx_context *context, cx_nll_loss *nll, double *loss);

#endif
