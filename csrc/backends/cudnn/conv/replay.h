/* A small convolution takes cuDNN longer to launch than the GPU to run. One that keeps coming back
 * with the same addresses is therefore captured as a CUDA graph, and launched as that. Its size
 * decides, unless the tuner has found the other way quicker. */
#ifndef CX_BACKENDS_CUDNN_CONV_REPLAY_H
#define CX_BACKENDS_CUDNN_CONV_REPLAY_H

#include "backends/cudnn/conv/plan.h"
#include "backends/cudnn/recording.h"

bool cx_can_replay(const cx_stream_context *ctx, const cx_conv *conv);
bool cx_is_replayed_by_size(const cx_conv *conv);

/* Captures a plan that has just run, without running it. On failure there is no launcher. */
void cx_record_plan(cx_stream_context *ctx, const cx_conv *conv, cx_plan *plan,
                    cx_recording *recording);

/* Counts a use of a cached plan, and gives its recording if it has one by now, or else NULL. */
const cx_recording *cx_find_replay(cx_stream_context *ctx, const cx_conv *conv, cx_plan *plan);

#endif
