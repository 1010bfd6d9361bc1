/* A small convolution takes cuDNN longer to launch than the GPU to run. One that keeps coming back
 * with the same addresses is therefore captured as a CUDA graph, and launched as that. */
#ifndef CX_BACKENDS_CUDNN_CONV_REPLAY_H
#define CX_BACKENDS_CUDNN_CONV_REPLAY_H

#include "backends/cudnn/conv/plan.h"

bool cx_should_replay(const cx_stream_context *ctx, const cx_conv *conv);

/* Captures a plan that has run before, over plan->scratch_bytes of memory. NULL if that fails. */
CUgraphExec cx_capture_plan(cx_stream_context *ctx, const cx_conv *conv, cx_plan *plan,
                            void *scratch);

/* Counts a use of a cached plan, and gives its graph if it has one by now, or else NULL.
 * The graph uses scratch memory that lasts until the caller releases it. */
CUgraphExec cx_find_replay(cx_stream_context *ctx, const cx_conv *conv, cx_plan *plan);

#endif
