#include "engines/graph/execution.h"

/* Layers of one shape share a plan, and a deep or unrolled network has hundreds. */
enum { MOST_PACKS = 1024 };

cx_builder *cx_begin_execution(cx_lane *lane, cx_execution *self) {
  self->parts.cudnn = lane->cudnn;
  self->packs = (cx_cache){.capacity = MOST_PACKS, .owner = lane};
  return &self->parts;
}

cx_backend_desc cx_build_engine(cx_builder *b, cx_backend_desc graph, int64_t index) {
  cx_backend_desc engine = cx_backend_create(b, CX_CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  cx_backend_link(b, engine, CX_CUDNN_ATTR_ENGINE_OPERATION_GRAPH, graph);
  cx_backend_set(b, engine, CX_CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CX_CUDNN_TYPE_INT64, 1, &index);
  return cx_backend_finalize(b, engine);
}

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

cx_status cx_plan_execution(cx_lane *lane, cx_execution *self, cx_backend_desc engine,
                            const cx_recipe *recipe) {
  cx_builder *b = &self->parts;
  int64_t workspace_bytes = 0;
  cx_backend_desc config = configure(b, engine, recipe);
  self->plan = cx_backend_create(b, CX_CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  cx_backend_set(b, self->plan, CX_CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CX_CUDNN_TYPE_HANDLE, 1,
                 &lane->handle);
  cx_backend_link(b, self->plan, CX_CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config);
  cx_backend_get(b, cx_backend_finalize(b, self->plan), CX_CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                 CX_CUDNN_TYPE_INT64, 1, &workspace_bytes);
  self->workspace_bytes = (size_t)workspace_bytes;
  return b->status;
}

typedef struct {
  cx_graph_tensors tensors;
  void *workspace;
} pack_key;

static void release_pack(void *lane, void *pack) {
  ((cx_lane *)lane)->cudnn->BackendDestroyDescriptor(pack);
}

static cx_status create_pack(cx_lane *lane, const pack_key *key, cx_backend_desc *pack) {
  int64_t ids[CX_GRAPH_TENSORS], count = 0;
  for (; count < CX_GRAPH_TENSORS && key->tensors.at[count]; count++) ids[count] = count + 1;
  cx_builder b = {.cudnn = lane->cudnn};
  *pack = cx_backend_create(&b, CX_CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  cx_backend_set(&b, *pack, CX_CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CX_CUDNN_TYPE_INT64, count, ids);
  cx_backend_set(&b, *pack, CX_CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CX_CUDNN_TYPE_VOID_PTR, count,
                 key->tensors.at);
  cx_backend_set(&b, *pack, CX_CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CX_CUDNN_TYPE_VOID_PTR, 1,
                 &key->workspace);
  cx_backend_finalize(&b, *pack);
  if (b.status != CX_OK) cx_builder_release(&b);
  return b.status;
}

cx_status cx_execute(cx_lane *lane, cx_execution *self, const cx_graph_tensors *tensors) {
  pack_key key = {*tensors, lane->workspace.data};
  cx_backend_desc pack = cx_cache_find(&self->packs, &key, sizeof key);
  if (!pack) {
    CX_TRY(create_pack(lane, &key, &pack));
    CX_TRY(cx_cache_add(&self->packs, &key, sizeof key, pack, release_pack));
  }
  return CX_CUDNN(lane->cudnn, BackendExecute, lane->handle, self->plan, pack);
}

void cx_release_execution(cx_execution *self) {
  cx_cache_clear(&self->packs);
  cx_builder_release(&self->parts);
}
