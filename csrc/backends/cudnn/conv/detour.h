/* Detours: plans that wrap another plan, and run it on operands kept in the workspace.
 * They move more memory than the plain way, so only the tuner offers them. */
#ifndef CX_BACKENDS_CUDNN_CONV_DETOUR_H
#define CX_BACKENDS_CUDNN_CONV_DETOUR_H

#include "backends/cudnn/conv/plan.h"

extern const cx_planner cx_channels_last_planner, cx_normalising_planner;

bool cx_can_normalise_bias(const cx_stream_context *ctx, const cx_conv *conv);

/* Hands out the workspace that follows the wrapped plan's own. Zeroed, it only measures. */
typedef struct {
  char *workspace;
  size_t used;
} cx_stage;

cx_stage cx_stage_after(const cx_stream_context *ctx, const cx_plan *wrapped);
/* Moves a dense view onto the stage, without its contents. */
void cx_stage_view(cx_stage *stage, cx_view *view);

/* Unless `plan` wraps one already, builds its config less one detour. Sizes the workspace for that
 * and for the stage. */
cx_status cx_wrap_plan(cx_stream_context *ctx, const cx_conv *staged, const cx_stage *stage,
                       cx_detour detour, cx_plan *plan);
/* Unlike cx_run_plan, this leaves the workspace reserved, with the stage in it. */
cx_status cx_run_wrapped(cx_stream_context *ctx, const cx_conv *staged, cx_plan *wrapped);

#endif
