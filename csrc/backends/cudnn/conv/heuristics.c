/* Asks cuDNN's heuristics for engines, and keeps those that the settings allow. */
#include "backends/cudnn/conv/op_graph.h"
#include "backends/cudnn/errata.h"

enum { MAX_RESULTS = 48, MAX_NOTES = 16 };

static bool has_note(const cx_enum *notes, int count, cx_enum note) {
  for (int i = 0; i < count; i++)
    if (notes[i] == note) return true;
  return false;
}

static bool compiles_at_run_time(cx_builder *builder, cx_backend_desc engine) {
  cx_enum notes[MAX_NOTES];
  if (!builder->cudnn->can.mature_graphs) return false;
  int count = cx_builder_get(builder, engine, CX_CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE,
                             CX_CUDNN_TYPE_BEHAVIOR_NOTE, MAX_NOTES, notes);
  return has_note(notes, count, CX_CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION);
}

cx_status cx_check_engine(cx_builder *builder, const cx_stream_context *ctx, const cx_conv *conv,
                          cx_backend_desc engine, const cx_engine_config *config) {
  cx_enum notes[MAX_NOTES];
  int count = cx_builder_get(builder, engine, CX_CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                             CX_CUDNN_TYPE_NUMERICAL_NOTE, MAX_NOTES, notes);
  CX_TRY(builder->status);
  /* A float engine on tensor cores rounds to TF32, and carries no other note to say so. */
  bool true_float = conv->x.type == CX_FLOAT && !conv->settings.allow_tf32;
  if (has_note(notes, count, CX_CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) ||
      (true_float && has_note(notes, count, CX_CUDNN_NUMERICAL_NOTE_TENSOR_CORE)))
    return cx_fail(CX_UNSUPPORTED, "an engine would lose precision");
  if (conv->settings.deterministic &&
      has_note(notes, count, CX_CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC))
    return cx_fail(CX_UNSUPPORTED, "an engine is not deterministic");
  bool fuses_bias = config->fused && cx_conv_adds_bias(conv);
  if (cx_is_blocked(ctx, conv, CX_BLOCK_ENGINE, config->index) ||
      (fuses_bias && cx_is_blocked(ctx, conv, CX_BLOCK_FUSED_ENGINE, config->index)))
    return cx_fail(CX_UNSUPPORTED, "engine %d is faulty in this cuDNN, or blocked", config->index);
  if ((!cx_may_compile(ctx) || cx_has_erratum(ctx, conv, CX_NO_RUNTIME_COMPILE)) &&
      compiles_at_run_time(builder, engine))
    return cx_fail(CX_UNSUPPORTED, "engine %d cannot safely compile its kernel", config->index);
  return builder->status;
}

static void read_knobs(cx_builder *b, cx_backend_desc cfg, cx_engine_config *config) {
  cx_backend_desc choices[CX_MAX_KNOBS];
  for (int i = 0; i < CX_MAX_KNOBS; i++)
    choices[i] = cx_builder_create(b, CX_CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR);
  config->knob_count = cx_builder_get(b, cfg, CX_CUDNN_ATTR_ENGINECFG_KNOB_CHOICES,
                                      CX_CUDNN_TYPE_BACKEND_DESCRIPTOR, CX_MAX_KNOBS, choices);
  for (int i = 0; i < config->knob_count; i++) {
    int64_t value = 0;
    cx_builder_get(b, choices[i], CX_CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CX_CUDNN_TYPE_KNOB_TYPE, 1,
                   &config->knobs[i].kind);
    cx_builder_get(b, choices[i], CX_CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, CX_CUDNN_TYPE_INT64, 1,
                   &value);
    config->knobs[i].value = (int32_t)value;
  }
}

static cx_status read_config(const cx_stream_context *ctx, const cx_conv *conv, cx_backend_desc cfg,
                             cx_engine_config *config, bool *compiles) {
  cx_builder b = {.cudnn = ctx->cudnn};
  int64_t index = 0;
  cx_backend_desc engine = cx_builder_create(&b, CX_CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  cx_builder_get(&b, cfg, CX_CUDNN_ATTR_ENGINECFG_ENGINE, CX_CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                 &engine);
  cx_builder_get(&b, engine, CX_CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CX_CUDNN_TYPE_INT64, 1, &index);
  config->index = (int32_t)index;
  cx_status status = cx_check_engine(&b, ctx, conv, engine, config);
  if (status == CX_OK) {
    *compiles = compiles_at_run_time(&b, engine);
    read_knobs(&b, cfg, config);
    status = b.status;
  }
  cx_builder_release(&b);
  return status;
}

static int ask_heuristics(cx_builder *b, cx_backend_desc graph, cx_enum mode,
                          cx_backend_desc *cfgs) {
  cx_backend_desc heuristics = cx_builder_create(b, CX_CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  cx_builder_link(b, heuristics, CX_CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph);
  cx_builder_set(b, heuristics, CX_CUDNN_ATTR_ENGINEHEUR_MODE, CX_CUDNN_TYPE_HEUR_MODE, 1, &mode);
  cx_builder_finalize(b, heuristics);
  for (int i = 0; i < MAX_RESULTS; i++)
    cfgs[i] = cx_builder_create(b, CX_CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
  return cx_builder_get(b, heuristics, CX_CUDNN_ATTR_ENGINEHEUR_RESULTS,
                        CX_CUDNN_TYPE_BACKEND_DESCRIPTOR, MAX_RESULTS, cfgs);
}

typedef struct {
  cx_enum mode;
  bool fused;
  int precompiled, compiling; /* how many engines of each sort to take */
} request;

static cx_status list_for(cx_stream_context *ctx, const cx_conv *conv, request wanted,
                          cx_engine_configs *configs) {
  cx_builder b = {.cudnn = ctx->cudnn};
  cx_backend_desc cfgs[MAX_RESULTS];
  int count = ask_heuristics(&b, cx_build_graph(&b, ctx, conv, wanted.fused), wanted.mode, cfgs);
  cx_status status = b.status;
  for (int i = 0; i < count && wanted.precompiled + wanted.compiling > 0 && status == CX_OK; i++) {
    cx_engine_config config = {.api = CX_GRAPH_API, .fused = wanted.fused};
    bool compiles = false;
    status = read_config(ctx, conv, cfgs[i], &config, &compiles);
    int *places = compiles ? &wanted.compiling : &wanted.precompiled;
    if (status == CX_OK && *places > 0) {
      cx_add_config(configs, &config);
      --*places;
    }
    if (status == CX_UNSUPPORTED) status = CX_OK;
  }
  cx_builder_release(&b);
  return status;
}

static int worth_listing(const cx_conv *conv, bool fallback) {
  enum { USUAL = 16, FEW = 8 };
  const cx_settings *settings = &conv->settings;

  if (fallback) return FEW;
  if (settings->benchmark && settings->fastest) return MAX_RESULTS;
  return conv->geometry.groups > 1 ? FEW : USUAL;
}

/* Compiling a kernel takes from a third of a second to several. But cuDNN's own first choices for
 * many depthwise layers are of that sort. */
static int worth_compiling(const cx_stream_context *ctx, const cx_conv *conv, bool fallback,
                           int listed) {
  enum { LEADERS = 4, LARGE_BYTES = 4 << 20 };
  if (!conv->settings.benchmark) return 0;
  if (conv->settings.fastest) return listed;
  bool pays = conv->geometry.groups > 1 && cx_bytes(&conv->x) + cx_bytes(&conv->y) >= LARGE_BYTES;
  return pays && !fallback && ctx->cudnn->can.safe_compilation ? LEADERS : 0;
}

cx_status cx_list_engines(cx_stream_context *ctx, const cx_conv *conv, bool fallback,
                          cx_engine_configs *configs) {
  CX_TRY(cx_check_graphs(ctx));
  if (fallback && !ctx->cudnn->can.mature_graphs) return CX_OK;
  /* Only a slow general kernel fuses with groups: up to ten times the time of two passes. */
  bool grouped = conv->geometry.groups > 1;
  const bool fused[] = {!grouped, grouped};
  int max = worth_listing(conv, fallback);
  cx_failure failure = {0};
  for (int i = 0; i < CX_COUNT(fused); i++) {
    if (fused[i] && !cx_graph_can_fuse(ctx, conv)) continue;
    request wanted = {fallback ? CX_CUDNN_HEUR_MODE_FALLBACK : CX_CUDNN_HEUR_MODE_INSTANT, fused[i],
                      max, worth_compiling(ctx, conv, fallback, max)};
    cx_note_failure(&failure, list_for(ctx, conv, wanted, configs));
  }
  return cx_report_failure(&failure);
}
