/* Builds and runs execution plans. */
#include "backends/cudnn/conv/op_graph.h"
#include "backends/cudnn/descriptors.h"

/* Layers of one shape share a plan, and a deep or unrolled network has hundreds. */
enum { MAX_PACKS = 1024 };

typedef struct {
  cx_plan head;
  cx_backend_desc plan;
  cx_builder parts; /* cuDNN does not promise that a plan outlives them */
  /* The addresses of recent runs. A pack that has run with one plan gives wrong numbers with
   * another, silently, so plans never share one. */
  cx_cache packs;
} graph_plan;

static cx_backend_desc configure(cx_builder *b, cx_backend_desc engine,
                                 const cx_engine_config *config) {
  cx_backend_desc choices[CX_MAX_KNOBS];
  for (int i = 0; i < config->knob_count; i++) {
    int64_t value = config->knobs[i].value;
    choices[i] = cx_builder_create(b, CX_CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR);
    cx_builder_set(b, choices[i], CX_CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CX_CUDNN_TYPE_KNOB_TYPE, 1,
                   &config->knobs[i].kind);
    cx_builder_set(b, choices[i], CX_CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, CX_CUDNN_TYPE_INT64, 1,
                   &value);
    cx_builder_finalize(b, choices[i]);
  }
  cx_backend_desc cfg = cx_builder_create(b, CX_CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
  cx_builder_link(b, cfg, CX_CUDNN_ATTR_ENGINECFG_ENGINE, engine);
  if (config->knob_count > 0)
    cx_builder_set(b, cfg, CX_CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CX_CUDNN_TYPE_BACKEND_DESCRIPTOR,
                   config->knob_count, choices);
  return cx_builder_finalize(b, cfg);
}

static cx_status build(cx_stream_context *ctx, const cx_conv *conv, cx_plan *head) {
  graph_plan *self = (graph_plan *)head;
  cx_builder *b = &self->parts;
  b->cudnn = ctx->cudnn;
  self->packs = (cx_cache){.capacity = MAX_PACKS, .owner = ctx};
  CX_TRY(cx_check_graphs(ctx));
  if (head->config.fused && !cx_graph_can_fuse(ctx, conv))
    return cx_fail(CX_UNSUPPORTED, "there is nothing to fuse");
  int64_t index = head->config.index, workspace_bytes = 0;
  cx_backend_desc graph = cx_build_graph(b, ctx, conv, head->config.fused);
  cx_backend_desc engine = cx_builder_create(b, CX_CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  cx_builder_link(b, engine, CX_CUDNN_ATTR_ENGINE_OPERATION_GRAPH, graph);
  cx_builder_set(b, engine, CX_CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CX_CUDNN_TYPE_INT64, 1, &index);
  CX_TRY(cx_check_engine(b, ctx, conv, cx_builder_finalize(b, engine), &head->config));

  cx_backend_desc cfg = configure(b, engine, &head->config);
  self->plan = cx_builder_create(b, CX_CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  cx_builder_set(b, self->plan, CX_CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CX_CUDNN_TYPE_HANDLE, 1,
                 &ctx->handle);
  cx_builder_link(b, self->plan, CX_CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, cfg);
  cx_builder_get(b, cx_builder_finalize(b, self->plan), CX_CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                 CX_CUDNN_TYPE_INT64, 1, &workspace_bytes);
  head->workspace_bytes = (size_t)workspace_bytes;
  return b->status;
}

typedef struct {
  void *tensors[CX_GRAPH_TENSORS], *workspace;
} pack_key;

static void release_pack(void *ctx, void *pack) {
  CX_CUDNN_DESTROY(((cx_stream_context *)ctx)->cudnn, BackendDestroyDescriptor, pack);
}

static cx_status create_pack(cx_stream_context *ctx, const pack_key *key, cx_backend_desc *pack) {
  int64_t ids[CX_GRAPH_TENSORS], count = 0;
  for (; count < CX_GRAPH_TENSORS && key->tensors[count]; count++) ids[count] = count + 1;
  cx_builder b = {.cudnn = ctx->cudnn};
  *pack = cx_builder_create(&b, CX_CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  cx_builder_set(&b, *pack, CX_CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CX_CUDNN_TYPE_INT64, count, ids);
  cx_builder_set(&b, *pack, CX_CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CX_CUDNN_TYPE_VOID_PTR, count,
                 key->tensors);
  cx_builder_set(&b, *pack, CX_CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CX_CUDNN_TYPE_VOID_PTR, 1,
                 &key->workspace);
  cx_builder_finalize(&b, *pack);
  if (b.status != CX_OK) cx_builder_release(&b);
  return b.status;
}

static cx_status execute(cx_stream_context *ctx, const cx_conv *conv, graph_plan *self,
                         void *workspace) {
  pack_key key = {{conv->x.data, conv->w.data, conv->y.data}, workspace};
  if (self->head.config.fused && conv->bias.rank) {
    key.tensors[CX_GRAPH_BIAS] = conv->bias.data;
    if (conv->residual.rank) key.tensors[CX_GRAPH_RESIDUAL] = conv->residual.data;
  }
  cx_backend_desc pack = cx_cache_find(&self->packs, &key, sizeof key);
  if (!pack) {
    CX_TRY(create_pack(ctx, &key, &pack));
    CX_TRY(cx_cache_add(&self->packs, &key, sizeof key, pack, release_pack));
  }
  return CX_CUDNN(ctx->cudnn, BackendExecute, ctx->handle, self->plan, pack);
}

/* A graph's scales are fixed when it is built, so any others are applied afterwards. */
static cx_status run(cx_stream_context *ctx, const cx_conv *conv, cx_plan *head, void *workspace) {
  graph_plan *self = (graph_plan *)head;
  if (head->config.fused || (conv->alpha == 1 && conv->beta == 0))
    return execute(ctx, conv, self, workspace);
  cx_conv unscaled = *conv;
  cx_view *result = cx_conv_writable_result(&unscaled);
  CX_TRY(cx_scratch(&ctx->stream, cx_bytes(result), &result->data));
  CX_TRY(execute(ctx, &unscaled, self, workspace));
  return cx_gpu_axpby(ctx, conv->alpha, result, conv->beta, cx_conv_result(conv));
}

static void release(cx_plan *head) {
  graph_plan *self = (graph_plan *)head;
  cx_cache_clear(&self->packs);
  cx_builder_release(&self->parts);
}

const cx_planner cx_graph_planner = {sizeof(graph_plan), cx_list_engines, build, run, release};
