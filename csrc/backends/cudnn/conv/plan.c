#include "backends/cudnn/conv/plan.h"

#include <stdlib.h>
#include <string.h>

#include "cuda/graph.h"

enum { FULL_ALIGNMENT = 32 };

_Static_assert(sizeof(cx_plan_key) == 112, "a plan's key is hashed, so it must have no padding");

void cx_add_config(cx_engine_configs *configs, const cx_engine_config *config) {
  for (int i = 0; i < configs->count; i++)
    if (memcmp(&configs->items[i], config, sizeof *config) == 0) return;
  if (configs->count < CX_MAX_CONFIGS) configs->items[configs->count++] = *config;
}

int cx_alignment(const cx_view *view) {
  uintptr_t address = (view->rank ? (uintptr_t)view->data : 0) | FULL_ALIGNMENT;
  return (int)(address & (~address + 1));
}

bool cx_conv_accumulates(const cx_conv *conv) {
  return conv->alpha == 1 && conv->beta == 1;
}

cx_plan_key cx_plan_key_of(cx_stream_context *ctx, const cx_conv *conv) {
  const cx_settings *settings = &conv->settings;
  cx_plan_key key = {
      .workspace_limit = settings->workspace_limit,
      .geometry = {.groups = conv->geometry.groups},
      .algorithm = settings->algorithm,
      .pass = (uint8_t)conv->pass,
      .type = (uint8_t)conv->x.type,
      .api = (uint8_t)settings->api,
      .channels_last = cx_conv_is_channels_last(conv),
      .accumulates = cx_conv_accumulates(conv),
      .bias = conv->bias.rank > 0,
      .residual = conv->residual.rank > 0,
      .input_is_residual = cx_conv_input_is_residual(conv),
      .relu = conv->relu,
      .benchmark = settings->benchmark,
      .fastest = settings->fastest,
      .deterministic = settings->deterministic,
      .allow_tf32 = settings->allow_tf32 && conv->x.type == CX_FLOAT,
      .half_arithmetic = settings->half_arithmetic && conv->x.type == CX_HALF,
  };
  if (cx_may_run_depthwise(ctx, conv)) key.depthwise = cx_needs_rewriting(ctx, conv) ? 2 : 1;
  for (int d = 0; d < conv->x.rank; d++) {
    key.x[d] = (int32_t)conv->x.size[d];
    key.w[d] = (int32_t)conv->w.size[d];
  }
  for (int d = 0; d < conv->x.rank - 2; d++) {
    key.geometry.stride[d] = conv->geometry.stride[d];
    key.geometry.pad[d] = conv->geometry.pad[d];
    key.geometry.dilation[d] = conv->geometry.dilation[d];
  }
  const cx_view *views[] = {&conv->x, &conv->w, &conv->y, &conv->bias, &conv->residual};
  for (int i = 0; i < CX_COUNT(views); i++) key.alignment[i] = (uint8_t)cx_alignment(views[i]);
  return key;
}

/* By default, room to transform every operand, which the quick algorithms all fit in. */
size_t cx_workspace_cap(const cx_stream_context *ctx, const cx_conv *conv) {
  if (conv->settings.workspace_limit != SIZE_MAX) return conv->settings.workspace_limit;
  if (conv->settings.fastest) return ctx->stream.gpu.memory_bytes / 2;
  size_t min = (size_t)256 << 20, max = ctx->stream.gpu.memory_bytes / 4;
  size_t cap = 4 * (cx_bytes(&conv->x) + cx_bytes(&conv->w) + cx_bytes(&conv->y));
  if (cap < min) cap = min;
  return cap < max ? cap : max;
}

void cx_destroy_plan(cx_plan *plan) {
  if (plan && plan->planner->release) plan->planner->release(plan);
  free(plan);
}

cx_status cx_build_plan(cx_stream_context *ctx, const cx_conv *conv, const cx_engine_config *config,
                        cx_plan **plan) {
  static const cx_planner *const planners[] = {[CX_LEGACY_API] = &cx_legacy_planner,
                                               [CX_GRAPH_API] = &cx_graph_planner,
                                               [CX_DEPTHWISE_API] = &cx_depthwise_planner};
  const cx_planner *planner = planners[config->api];
  cx_plan *built = calloc(1, planner->plan_bytes);
  *plan = NULL;
  if (!built) return cx_fail(CX_NO_MEMORY, "out of host memory");
  built->planner = planner;
  built->config = *config;
  cx_status status = planner->build(ctx, conv, built);
  if (status == CX_OK && built->workspace_bytes > cx_workspace_cap(ctx, conv))
    status = cx_fail(CX_UNSUPPORTED, "it needs %zu bytes of workspace, and the limit is %zu",
                     built->workspace_bytes, cx_workspace_cap(ctx, conv));
  if (status == CX_OK)
    *plan = built;
  else
    cx_destroy_plan(built);
  return status;
}

cx_status cx_start_plan(cx_stream_context *ctx, const cx_conv *conv, cx_plan *plan) {
  cx_stream *stream = &ctx->stream;
  cx_scratch_mark mark = stream->scratch;
  size_t begun = cx_begin_measuring(stream);
  void *workspace;
  cx_status status = cx_scratch(stream, plan->workspace_bytes, &workspace);
  if (status == CX_OK) status = plan->planner->run(ctx, conv, plan, workspace);
  cx_release_scratch(stream, mark);
  size_t taken = cx_end_measuring(stream, begun);
  if (taken > plan->scratch_bytes) plan->scratch_bytes = taken;
  return status;
}

cx_status cx_finish_plan(cx_stream_context *ctx, const cx_conv *conv, const cx_plan *plan) {
  return plan->config.fused ? CX_OK : cx_cudnn_epilogue(ctx, conv);
}
