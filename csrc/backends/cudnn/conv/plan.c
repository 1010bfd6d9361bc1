#include "backends/cudnn/conv/plan.h"

#include <stdlib.h>
#include <string.h>

#include "backends/cudnn/bias.h"
#include "backends/cudnn/conv/detour.h"

enum { FULL_ALIGNMENT = 32, LONG_SEARCH_BYTES = 4 << 20 };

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

cx_plan_key cx_plan_key_of(const cx_conv *conv) {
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
      .relu = conv->relu,
      .benchmark = settings->benchmark,
      .fastest = settings->fastest,
      .deterministic = settings->deterministic,
      .allow_tf32 = settings->allow_tf32 && conv->x.type == CX_FLOAT,
      .half_arithmetic = settings->half_arithmetic && conv->x.type == CX_HALF,
  };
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

bool cx_deserves_long_search(const cx_conv *conv) {
  return conv->settings.fastest || cx_bytes(&conv->x) + cx_bytes(&conv->y) >= LONG_SEARCH_BYTES;
}

/* By default, room to transform every operand, which the quick algorithms all fit in. */
size_t cx_workspace_cap(const cx_stream_context *ctx, const cx_conv *conv) {
  if (conv->settings.workspace_limit != SIZE_MAX) return conv->settings.workspace_limit;
  if (conv->settings.fastest) return ctx->gpu.memory_bytes / 2;
  size_t least = (size_t)256 << 20, most = ctx->gpu.memory_bytes / 4;
  size_t cap = 4 * (cx_bytes(&conv->x) + cx_bytes(&conv->w) + cx_bytes(&conv->y));
  if (cap < least) cap = least;
  return cap < most ? cap : most;
}

cx_plan *cx_share_plan(cx_plan *plan) {
  if (plan) plan->other_owners++;
  return plan;
}

void cx_destroy_plan(cx_stream_context *ctx, cx_plan *plan) {
  if (!plan || plan->other_owners-- > 0) return;
  if (plan->planner->release) plan->planner->release(ctx, plan);
  cx_destroy_plan(ctx, plan->wrapped);
  free(plan);
}

/* The outermost first. */
static const cx_planner *planner_for(const cx_engine_config *config) {
  if (config->detours & CX_BIAS_BY_NORMALISING) return &cx_normalising_planner;
  if (config->detours & CX_VIA_CHANNELS_LAST) return &cx_channels_last_planner;
  return config->api == CX_GRAPH_API ? &cx_graph_planner : &cx_legacy_planner;
}

cx_status cx_build_plan(cx_stream_context *ctx, const cx_conv *conv, const cx_engine_config *config,
                        cx_plan **plan) {
  return cx_build_plan_around(ctx, conv, config, NULL, plan);
}

cx_status cx_build_plan_around(cx_stream_context *ctx, const cx_conv *conv,
                               const cx_engine_config *config, cx_plan *wrapped, cx_plan **plan) {
  const cx_planner *planner = planner_for(config);
  cx_plan *built = calloc(1, planner->plan_bytes);
  *plan = NULL;
  if (!built) return cx_fail(CX_NO_MEMORY, "out of host memory");
  built->planner = planner;
  built->config = *config;
  built->wrapped = cx_share_plan(wrapped);
  cx_status status = planner->build(ctx, conv, built);
  if (status == CX_OK && built->workspace_bytes > cx_workspace_cap(ctx, conv))
    status = cx_fail(CX_UNSUPPORTED, "it needs %zu bytes of workspace, and the limit is %zu",
                     built->workspace_bytes, cx_workspace_cap(ctx, conv));
  if (status == CX_OK)
    *plan = built;
  else
    cx_destroy_plan(ctx, built);
  return status;
}

static cx_status run_in_workspace(cx_stream_context *ctx, const cx_conv *conv, cx_plan *plan) {
  cx_status status = cx_ctx_reserve_workspace(ctx, plan->workspace_bytes);
  if (status == CX_OK) status = plan->planner->run(ctx, conv, plan);
  cx_ctx_vacate_workspace(ctx);
  return status;
}

/* A running plan holds all of the workspace, though other plans may have made it far too large. */
cx_status cx_start_plan(cx_stream_context *ctx, const cx_conv *conv, cx_plan *plan) {
  cx_status status = run_in_workspace(ctx, conv, plan);
  if (status != CX_NO_MEMORY || ctx->workspace.bytes <= plan->workspace_bytes) return status;
  cx_ctx_release_workspace(ctx);
  return run_in_workspace(ctx, conv, plan);
}

cx_status cx_finish_plan(cx_stream_context *ctx, const cx_conv *conv, const cx_plan *plan) {
  return plan->config.fused || plan->wrapped ? CX_OK : cx_cudnn_epilogue(ctx, conv);
}

cx_status cx_run_plan(cx_stream_context *ctx, const cx_conv *conv, cx_plan *plan) {
  CX_TRY(cx_start_plan(ctx, conv, plan));
  return cx_finish_plan(ctx, conv, plan);
}
