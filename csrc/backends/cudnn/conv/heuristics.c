/* Asks cuDNN's heuristics for engines, and keeps those that the policy allows. */
#include "backends/cudnn/conv/op_graph.h"
#include "backends/cudnn/errata.h"

enum { MOST_CONFIGS = 48, MOST_NOTES = 16 };

static bool has_note(const cx_enum *notes, int count, cx_enum note) {
  for (int i = 0; i < count; i++)
    if (notes[i] == note) return true;
  return false;
}

static bool compiles_at_run_time(cx_builder *builder, cx_backend_desc engine) {
  cx_enum notes[MOST_NOTES];
  if (!builder->cudnn->can.graph_heuristic_modes) return false;
  int count = cx_backend_get(builder, engine, CX_CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE,
                             CX_CUDNN_TYPE_BEHAVIOR_NOTE, MOST_NOTES, notes);
  return has_note(notes, count, CX_CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION);
}

cx_status cx_check_engine(cx_builder *builder, const cx_lane *lane, const cx_conv *conv,
                          cx_backend_desc engine, const cx_recipe *recipe) {
  cx_enum notes[MOST_NOTES];
  int count = cx_backend_get(builder, engine, CX_CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                             CX_CUDNN_TYPE_NUMERICAL_NOTE, MOST_NOTES, notes);
  CX_TRY(builder->status);
  /* A float engine on tensor cores rounds to TF32, and carries no other note to say so. */
  bool true_float = conv->x.type == CX_FLOAT && !conv->policy.allow_tf32;
  if (has_note(notes, count, CX_CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) ||
      (true_float && has_note(notes, count, CX_CUDNN_NUMERICAL_NOTE_TENSOR_CORE)))
    return cx_fail(CX_UNSUPPORTED, "an engine would lose precision");
  if (conv->policy.deterministic &&
      has_note(notes, count, CX_CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC))
    return cx_fail(CX_UNSUPPORTED, "an engine is not deterministic");
  if (cx_is_faulty_engine(lane, conv, recipe->index) ||
      (recipe->fused == CX_FUSED && cx_is_faulty_fused_engine(lane, conv, recipe->index)) ||
      (cx_compiles_faulty_kernels(lane, conv) && compiles_at_run_time(builder, engine)))
    return cx_fail(CX_UNSUPPORTED, "an engine is faulty in this cuDNN");
  return builder->status;
}

static void read_knobs(cx_builder *b, cx_backend_desc config, cx_recipe *recipe) {
  cx_backend_desc choices[CX_MAX_KNOBS];
  for (int i = 0; i < CX_MAX_KNOBS; i++)
    choices[i] = cx_backend_create(b, CX_CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR);
  recipe->knob_count = cx_backend_get(b, config, CX_CUDNN_ATTR_ENGINECFG_KNOB_CHOICES,
                                      CX_CUDNN_TYPE_BACKEND_DESCRIPTOR, CX_MAX_KNOBS, choices);
  for (int i = 0; i < recipe->knob_count; i++) {
    int64_t value = 0;
    cx_backend_get(b, choices[i], CX_CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CX_CUDNN_TYPE_KNOB_TYPE, 1,
                   &recipe->knobs[i].kind);
    cx_backend_get(b, choices[i], CX_CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, CX_CUDNN_TYPE_INT64, 1,
                   &value);
    recipe->knobs[i].value = (int32_t)value;
  }
}

static cx_status read_config(const cx_lane *lane, const cx_conv *conv, cx_backend_desc config,
                             cx_recipe *recipe, bool *compiles) {
  cx_builder b = {.cudnn = lane->cudnn};
  int64_t index = 0;
  cx_backend_desc engine = cx_backend_create(&b, CX_CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  cx_backend_get(&b, config, CX_CUDNN_ATTR_ENGINECFG_ENGINE, CX_CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                 &engine);
  cx_backend_get(&b, engine, CX_CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CX_CUDNN_TYPE_INT64, 1, &index);
  recipe->index = (int32_t)index;
  cx_status status = cx_check_engine(&b, lane, conv, engine, recipe);
  if (status == CX_OK) {
    *compiles = compiles_at_run_time(&b, engine);
    read_knobs(&b, config, recipe);
    status = b.status;
  }
  cx_builder_release(&b);
  return status;
}

static int ask_heuristics(cx_builder *b, cx_backend_desc graph, cx_enum mode,
                          cx_backend_desc *configs) {
  cx_backend_desc heuristics = cx_backend_create(b, CX_CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  cx_backend_link(b, heuristics, CX_CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph);
  cx_backend_set(b, heuristics, CX_CUDNN_ATTR_ENGINEHEUR_MODE, CX_CUDNN_TYPE_HEUR_MODE, 1, &mode);
  cx_backend_finalize(b, heuristics);
  for (int i = 0; i < MOST_CONFIGS; i++)
    configs[i] = cx_backend_create(b, CX_CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
  return cx_backend_get(b, heuristics, CX_CUDNN_ATTR_ENGINEHEUR_RESULTS,
                        CX_CUDNN_TYPE_BACKEND_DESCRIPTOR, MOST_CONFIGS, configs);
}

typedef struct {
  cx_enum mode;
  cx_fusion fused;
  int precompiled, compiling; /* how many engines of each sort to take */
} request;

static cx_status list_for(cx_lane *lane, const cx_conv *conv, request wanted, cx_recipes *recipes) {
  cx_builder b = {.cudnn = lane->cudnn};
  cx_backend_desc configs[MOST_CONFIGS];
  int count =
      ask_heuristics(&b, cx_build_graph(&b, lane, conv, wanted.fused), wanted.mode, configs);
  cx_status status = b.status;
  for (int i = 0; i < count && wanted.precompiled + wanted.compiling > 0 && status == CX_OK; i++) {
    cx_recipe recipe = {.api = CX_GRAPH_API, .fused = wanted.fused};
    bool compiles = false;
    status = read_config(lane, conv, configs[i], &recipe, &compiles);
    int *places = compiles ? &wanted.compiling : &wanted.precompiled;
    if (status == CX_OK && *places > 0) {
      cx_add_recipe(recipes, &recipe);
      --*places;
    }
    if (status == CX_UNSUPPORTED) status = CX_OK;
  }
  cx_builder_release(&b);
  return status;
}

static int worth_listing(const cx_conv *conv, bool fallback, cx_fusion fusion) {
  enum { USUAL = 16, FEW = 8, LARGE_BYTES = 8 << 20 };
  const cx_conv_policy *policy = &conv->policy;
  /* cuDNN adds a bias at a third of the speed of a copy, which shows only on large outputs. */
  if (fusion == CX_BIAS_FIRST)
    return policy->benchmark && conv->y.size[0] > 1 && cx_bytes(&conv->y) >= LARGE_BYTES ? FEW : 0;
  if (fallback) return FEW;
  if (policy->benchmark && policy->fastest) return MOST_CONFIGS;
  return conv->geometry.groups > 1 ? FEW : USUAL;
}

/* Compiling a kernel takes from a third of a second to several. But cuDNN's own first choices for
 * many depthwise layers are of that sort. */
static int worth_compiling(const cx_lane *lane, const cx_conv *conv, bool fallback, int listed) {
  enum { LEADERS = 4 };
  if (!conv->policy.benchmark) return 0;
  if (conv->policy.fastest) return listed;
  bool pays = conv->geometry.groups > 1 && cx_deserves_long_search(conv);
  return pays && !fallback && lane->cudnn->can.safe_compilation ? LEADERS : 0;
}

cx_status cx_list_engines(cx_lane *lane, const cx_conv *conv, bool fallback, cx_recipes *recipes) {
  CX_TRY(cx_check_graphs(lane));
  if (fallback && !lane->cudnn->can.graph_heuristic_modes) return CX_OK;
  /* Only a slow general kernel fuses with groups: up to ten times the time of two passes. */
  bool grouped = conv->geometry.groups > 1;
  cx_fusion order[] = {grouped ? CX_UNFUSED : CX_FUSED, grouped ? CX_FUSED : CX_UNFUSED,
                       CX_BIAS_FIRST};
  cx_failure failure = {0};
  for (int i = 0; i < CX_COUNT(order); i++) {
    int most = worth_listing(conv, fallback, order[i]);
    if (most == 0 || !cx_graph_can_fuse(conv, order[i])) continue;
    request wanted = {fallback ? CX_CUDNN_HEUR_MODE_FALLBACK : CX_CUDNN_HEUR_MODE_INSTANT, order[i],
                      most, worth_compiling(lane, conv, fallback, most)};
    cx_note_failure(&failure, list_for(lane, conv, wanted, recipes));
  }
  return cx_report_failure(&failure);
}
