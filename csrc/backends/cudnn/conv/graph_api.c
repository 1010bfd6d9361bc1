/* Builds and runs execution plans. */
#include "backends/cudnn/bias.h"
#include "backends/cudnn/conv/op_graph.h"
#include "backends/cudnn/descriptors.h"
#include "backends/cudnn/operations.h"

/* Layers of one shape share a plan, and a deep or unrolled network has hundreds. */
enum { MOST_PACKS = 1024 };

typedef struct {
  cx_plan head;
  cx_backend_desc plan;
  cx_builder parts; /* cuDNN does not promise that a plan outlives them */
  /* The addresses of recent runs. A pack that has run with one plan gives wrong numbers with
   * another, silently, so plans never share one. */
  cx_cache packs;
} graph_plan;

static cx_backend_desc configure(cx_builder *b, cx_backend_desc engine, const cx_recipe *recipe) {
  cx_backend_desc choices[CX_MAX_KNOBS];
  for (int i = 0; i < recipe->knob_count; i++) {
    int64_t value = recipe->knobs[i].value;
    choices[i] = cx_backend_create(b, CX_CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR);
    cx_backend_set(b, choices[i], CX_CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CX_CUDNN_TYPE_KNOB_TYPE, 1,
                   &recipe->knobs[i].kind);
    cx_backend_set(b, choices[i], CX_CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, CX_CUDNN_TYPE_INT64, 1,
                   &value);
    cx_backend_finalize(b, choices[i]);
  }
  cx_backend_desc config = cx_backend_create(b, CX_CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
  cx_backend_link(b, config, CX_CUDNN_ATTR_ENGINECFG_ENGINE, engine);
  if (recipe->knob_count > 0)
    cx_backend_set(b, config, CX_CUDNN_ATTR_ENGINECFG_KNOB_CHOICES,
                   CX_CUDNN_TYPE_BACKEND_DESCRIPTOR, recipe->knob_count, choices);
  return cx_backend_finalize(b, config);
}

static cx_status build(cx_lane *lane, const cx_conv *conv, cx_plan *head) {
  graph_plan *self = (graph_plan *)head;
  cx_builder *b = &self->parts;
  b->cudnn = lane->cudnn;
  self->packs = (cx_cache){.capacity = MOST_PACKS, .owner = lane};
  CX_TRY(cx_check_graphs(lane));
  if (!cx_graph_can_fuse(conv, (cx_fusion)head->recipe.fused))
    return cx_fail(CX_UNSUPPORTED, "there is nothing to fuse");
  int64_t index = head->recipe.index, workspace_bytes = 0;
  cx_backend_desc graph = cx_build_graph(b, lane, conv, (cx_fusion)head->recipe.fused);
  cx_backend_desc engine = cx_backend_create(b, CX_CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  cx_backend_link(b, engine, CX_CUDNN_ATTR_ENGINE_OPERATION_GRAPH, graph);
  cx_backend_set(b, engine, CX_CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CX_CUDNN_TYPE_INT64, 1, &index);
  CX_TRY(cx_check_engine(b, lane, conv, cx_backend_finalize(b, engine), &head->recipe));

  cx_backend_desc config = configure(b, engine, &head->recipe);
  self->plan = cx_backend_create(b, CX_CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  cx_backend_set(b, self->plan, CX_CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CX_CUDNN_TYPE_HANDLE, 1,
                 &lane->handle);
  cx_backend_link(b, self->plan, CX_CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config);
  cx_backend_get(b, cx_backend_finalize(b, self->plan), CX_CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                 CX_CUDNN_TYPE_INT64, 1, &workspace_bytes);
  head->workspace_bytes = (size_t)workspace_bytes;
  return b->status;
}

typedef struct {
  void *tensors[CX_GRAPH_TENSORS], *workspace;
} pack_key;

static void release_pack(void *lane, void *pack) {
  ((cx_lane *)lane)->cudnn->BackendDestroyDescriptor(pack);
}

static cx_status create_pack(cx_lane *lane, const pack_key *key, cx_backend_desc *pack) {
  int64_t ids[CX_GRAPH_TENSORS], count = 0;
  for (; count < CX_GRAPH_TENSORS && key->tensors[count]; count++) ids[count] = count + 1;
  cx_builder b = {.cudnn = lane->cudnn};
  *pack = cx_backend_create(&b, CX_CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  cx_backend_set(&b, *pack, CX_CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CX_CUDNN_TYPE_INT64, count, ids);
  cx_backend_set(&b, *pack, CX_CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CX_CUDNN_TYPE_VOID_PTR, count,
                 key->tensors);
  cx_backend_set(&b, *pack, CX_CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CX_CUDNN_TYPE_VOID_PTR, 1,
                 &key->workspace);
  cx_backend_finalize(&b, *pack);
  if (b.status != CX_OK) cx_builder_release(&b);
  return b.status;
}

static cx_status execute(cx_lane *lane, const cx_conv *conv, graph_plan *self) {
  pack_key key = {{conv->x.data, conv->w.data, conv->y.data}, lane->workspace.data};
  if (self->head.recipe.fused == CX_FUSED && conv->bias.rank) {
    key.tensors[CX_GRAPH_BIAS] = conv->bias.data;
    if (conv->residual.rank) key.tensors[CX_GRAPH_RESIDUAL] = conv->residual.data;
  }
  cx_backend_desc pack = cx_cache_find(&self->packs, &key, sizeof key);
  if (!pack) {
    CX_TRY(create_pack(lane, &key, &pack));
    CX_TRY(cx_cache_add(&self->packs, &key, sizeof key, pack, release_pack));
  }
  return CX_CUDNN(lane->cudnn, BackendExecute, lane->handle, self->plan, pack);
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
  graph_plan *self = (graph_plan *)head;
  cx_cache_clear(&self->packs);
  cx_builder_release(&self->parts);
}

const cx_planner cx_graph_planner = {sizeof(graph_plan), cx_list_engines, build, run, release};
