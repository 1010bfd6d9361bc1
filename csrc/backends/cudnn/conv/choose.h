/* Which plan runs a convolution: the cached one, the tuned one, or the first that works. */
#ifndef CX_BACKENDS_CUDNN_CONV_CHOOSE_H
#define CX_BACKENDS_CUDNN_CONV_CHOOSE_H

#include "backends/cudnn/conv/plan.h"

/* Runs the best plan that cuDNN accepts, which stays in the lane's cache.
 * When none does, the result is untouched, and a channels-last problem gets CX_UNSUPPORTED
 * whatever the reasons were, since the other layout may still work. */
cx_status cx_run_best_plan(cx_stream_context *ctx, const cx_conv *conv);
/* For a caller that has found another way: cx_run_best_plan will refuse this one at once. */
void cx_give_up_planning(cx_stream_context *ctx, const cx_conv *conv);
bool cx_has_given_up_planning(cx_stream_context *ctx, const cx_conv *conv);

#endif
