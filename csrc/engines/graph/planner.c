/* Builds and runs a convolution's plan through the graph API. */
#include "engines/gpu/operations.h"
#include "engines/graph/execution.h"
#include "engines/legacy/bias.h"

typedef struct {
  cx_plan head;
  cx_execution execution;
} graph_plan;

static cx_status build(cx_lane *lane, const cx_conv *conv, cx_plan *head) {
  cx_execution *execution = &((graph_plan *)head)->execution;
  cx_builder *b = cx_begin_execution(lane, execution);
  CX_TRY(cx_check_graphs(lane, conv));
  if (!cx_graph_can_fuse(conv, (cx_fusion)head->recipe.fused))
    return cx_fail(CX_UNSUPPORTED, "there is nothing to fuse");
  cx_backend_desc graph = cx_build_graph(b, lane, conv, (cx_fusion)head->recipe.fused);
  cx_backend_desc engine = cx_build_engine(b, graph, head->recipe.index);
  CX_TRY(cx_check_engine(b, engine, conv));
  CX_TRY(cx_plan_execution(lane, execution, engine, &head->recipe));
  head->workspace_bytes = execution->workspace_bytes;
  return CX_OK;
}

static cx_status execute(cx_lane *lane, const cx_conv *conv, graph_plan *self) {
  cx_graph_tensors tensors = {{conv->x.data, conv->w.data, conv->y.data}};
  if (self->head.recipe.fused == CX_FUSED && conv->bias.rank) {
    tensors.at[CX_GRAPH_BIAS] = conv->bias.data;
    if (conv->residual.rank) tensors.at[CX_GRAPH_RESIDUAL] = conv->residual.data;
  }
  return cx_execute(lane, &self->execution, &tensors);
}

/* A graph's scales are fixed when it is built, so any others are applied afterwards. */
static cx_status execute_and_scale(cx_lane *lane, const cx_conv *conv, graph_plan *self) {
  cx_conv unscaled = *conv;
  cx_view *result = cx_conv_writable_result(&unscaled);
  CX_TRY(cx_lane_temporary(lane, cx_bytes(result), &result->data));
  cx_status status = execute(lane, &unscaled, self);
  if (status == CX_OK)
    status = cx_gpu_blend(lane, conv->alpha, result, conv->beta, cx_conv_result(conv));
  lane->temporaries.used--;
  return status;
}

static cx_status run(cx_lane *lane, const cx_conv *conv, cx_plan *head) {
  if (head->recipe.fused == CX_BIAS_FIRST) CX_TRY(cx_legacy_fill_with_bias(lane, conv));
  bool direct = head->recipe.fused || (conv->alpha == 1 && conv->beta == 0);
  return (direct ? execute : execute_and_scale)(lane, conv, (graph_plan *)head);
}

static void release(cx_lane *lane, cx_plan *head) {
  (void)lane;
  cx_release_execution(&((graph_plan *)head)->execution);
}

const cx_planner cx_graph_planner = {sizeof(graph_plan), cx_list_engines, build, run, release};
