/* Runs a contiguous convolution channels-last, between transposes. cuDNN's quickest depthwise
 * kernels, and those that fuse a bias on tensor cores, exist only in that layout. */
#include "backends/cudnn/conv/detour.h"
#include "backends/cudnn/operations.h"

/* The heuristics often open with many settings of one engine, which would crowd out the next. */
enum { MAX_OF_ONE_FUSION = 4, MAX_OF_ONE_ENGINE = 2 };

/* Leaves a view where it is if the two layouts order its elements alike. */
static void stage_channels_last(cx_stage *stage, cx_view *view) {
  if (view->rank == 0) return;
  cx_set_channels_last_strides(view);
  if (!cx_is_contiguous(view)) cx_stage_view(stage, view);
}

static cx_conv staged_conv(cx_stage *stage, const cx_conv *conv) {
  cx_conv staged = *conv;
  cx_view *views[] = {&staged.x, &staged.w, &staged.y, &staged.residual};
  for (int i = 0; i < CX_COUNT(views); i++) stage_channels_last(stage, views[i]);
  if (!cx_is_contiguous(cx_conv_result(&staged))) { /* the transpose back applies the scales */
    staged.alpha = 1;
    staged.beta = 0;
  }
  return staged;
}

static bool applies(const cx_conv *conv, const cx_conv *staged) {
  return conv->x.type != CX_DOUBLE && !cx_conv_is_channels_last(conv) &&
         cx_conv_is_channels_last(staged);
}

/* Without groups or a bias, cuDNN's own engines already take this way where it pays. */
static bool may_pay(const cx_conv *conv) {
  return (conv->geometry.groups > 1 || cx_conv_adds_bias(conv)) && cx_deserves_long_search(conv);
}

static bool has_room_for(const cx_engine_configs *configs, const cx_engine_config *config) {
  int of_fusion = 0, of_engine = 0;
  for (const cx_engine_config *other = configs->items; other < configs->items + configs->count;
       other++) {
    if (other->detours != config->detours || other->fused != config->fused) continue;
    of_fusion++;
    of_engine += other->index == config->index;
  }
  return of_fusion < MAX_OF_ONE_FUSION && of_engine < MAX_OF_ONE_ENGINE;
}

static cx_status list(cx_stream_context *ctx, const cx_conv *conv, bool fallback,
                      cx_engine_configs *configs) {
  cx_conv staged = staged_conv(&(cx_stage){0}, conv);
  if (!applies(conv, &staged) || !may_pay(conv)) return CX_OK;
  cx_engine_configs engines = {0};
  cx_status status = cx_graph_planner.list(ctx, &staged, fallback, &engines);
  for (cx_engine_config *config = engines.items; config < engines.items + engines.count; config++) {
    config->detours = CX_VIA_CHANNELS_LAST;
    if (config->fused != CX_BIAS_FIRST && has_room_for(configs, config))
      cx_add_config(configs, config);
  }
  return status;
}

static cx_status build(cx_stream_context *ctx, const cx_conv *conv, cx_plan *plan) {
  cx_stage stage = {0};
  cx_conv staged = staged_conv(&stage, conv);
  if (!applies(conv, &staged)) return cx_fail(CX_UNSUPPORTED, "there is nothing to transpose");
  return cx_wrap_plan(ctx, &staged, &stage, CX_VIA_CHANNELS_LAST, plan);
}

static cx_status run(cx_stream_context *ctx, const cx_conv *conv, cx_plan *plan) {
  cx_stage stage = cx_stage_after(ctx, plan->wrapped);
  cx_conv staged = staged_conv(&stage, conv);
  const cx_view *result = cx_conv_result(conv), *moved_result = cx_conv_result(&staged);
  CX_TRY(cx_gpu_copy_operands(ctx, conv, &staged));
  CX_TRY(cx_run_wrapped(ctx, &staged, plan->wrapped));
  if (result->data == moved_result->data) return CX_OK;
  return cx_gpu_axpby(ctx, conv->alpha, moved_result, conv->beta, result);
}

const cx_planner cx_channels_last_planner = {sizeof(cx_plan), list, build, run, NULL};
