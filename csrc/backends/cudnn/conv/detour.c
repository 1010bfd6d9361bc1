#include "backends/cudnn/conv/detour.h"

enum { STAGE_ALIGNMENT = 256 };

static size_t aligned(size_t bytes) {
  return (bytes + STAGE_ALIGNMENT - 1) / STAGE_ALIGNMENT * STAGE_ALIGNMENT;
}

cx_stage cx_stage_after(const cx_stream_context *ctx, const cx_plan *wrapped) {
  return (cx_stage){ctx->workspace.data, aligned(wrapped->workspace_bytes)};
}

void cx_stage_view(cx_stage *stage, cx_view *view) {
  view->data = stage->workspace ? stage->workspace + stage->used : NULL;
  stage->used += aligned(cx_bytes(view));
}

cx_status cx_wrap_plan(cx_stream_context *ctx, const cx_conv *staged, const cx_stage *stage,
                       cx_detour detour, cx_plan *plan) {
  cx_engine_config config = plan->config;
  config.detours &= (uint8_t)~detour;
  if (!plan->wrapped) CX_TRY(cx_build_plan(ctx, staged, &config, &plan->wrapped));
  plan->workspace_bytes = aligned(plan->wrapped->workspace_bytes) + stage->used;
  return CX_OK;
}

cx_status cx_run_wrapped(cx_stream_context *ctx, const cx_conv *staged, cx_plan *wrapped) {
  CX_TRY(wrapped->planner->run(ctx, staged, wrapped));
  return cx_finish_plan(ctx, staged, wrapped);
}
