/* The engines, and the heuristics, configurations and plans made of them. They are invented, with
 * one of each sort that real cuDNN has; the heuristics' favourite is seldom the fastest. */
#include "graph.h"

enum {
  FALLBACK = 1 << 0,    /* only that mode lists it */
  ANY_STRIDES = 1 << 1, /* the others need packed data */
  ALIGNED = 1 << 2,     /* to 16 bytes */
  FUSES = 1 << 3,
  COMPILES = 1 << 4, /* so it fuses freely, but only channels-last */
  ONLY_BACKWARD = 1 << 5,
  TUNABLE = 1 << 6,
  NEVER_BUILDS = 1 << 7,
};
enum { FLOATS = 1 << SIM_FLOAT, HALVES = 1 << SIM_HALF, ALL = FLOATS | HALVES | 1 << SIM_DOUBLE };
enum { TILES = 3, STAGES = 2 };
#define NOTE(name) (1 << NOTE_##name)

typedef struct {
  int index, types, traits, notes;
  double workspace; /* as a share of the tensors' bytes */
  double cost;
} engine_facts;

/* In the order of the heuristics. */
static const engine_facts engines[] = {
    {9, ALL, NEVER_BUILDS | FUSES, 0, 0, 1},
    {5, FLOATS, ALIGNED | FUSES, NOTE(TENSOR_CORE) | NOTE(DOWN_CONVERTS), 0.5, 0.3},
    {8, HALVES, ALIGNED, NOTE(TENSOR_CORE) | NOTE(REDUCES_COARSELY), 0.25, 0.3},
    {4, FLOATS | HALVES, ALIGNED | FUSES | TUNABLE, NOTE(TENSOR_CORE), 1, 0.45},
    {7, FLOATS | HALVES, ALIGNED | FUSES | COMPILES, NOTE(TENSOR_CORE), 0, 0.35},
    {3, ALL, ONLY_BACKWARD, NOTE(NONDETERMINISTIC), 0, 0.7},
    {2, ALL, FUSES | TUNABLE, 0, 0.05, 1},
    {6, FLOATS | HALVES, 0, NOTE(WINOGRAD), 2, 0.5},
    {1, ALL, FALLBACK, 0, 0.01, 1.5},
    {0, ALL, FALLBACK | FUSES | ANY_STRIDES, NOTE(STRICT_NAN), 0, 3},
};
enum { ENGINE_COUNT = sizeof engines / sizeof *engines };

int sim_engine_count(void) {
  return ENGINE_COUNT;
}

/* The exact engine can pose as a real one that the product knows by its number. */
static int index_of(const engine_facts *facts) {
  enum { EXACT = 2 };
  return facts->index == EXACT ? (int)sim_setting("SIM_EXACT_ENGINE", EXACT) : facts->index;
}

static const engine_facts *facts_of(int64_t index) {
  for (int i = 0; i < ENGINE_COUNT; i++)
    if (index_of(&engines[i]) == index) return &engines[i];
  return NULL;
}

static bool fits_types(const engine_facts *facts, const graph_problem *problem) {
  const sim_conv *conv = &problem->conv;
  int type = conv->x.type, arithmetic = conv->window.arithmetic;
  if (!(facts->types & 1 << type) || conv->w.type != type || conv->y.type != type) return false;
  if (arithmetic != type && !(type == SIM_HALF && arithmetic == SIM_FLOAT)) return false;
  if (!(facts->notes & NOTE(TENSOR_CORE))) return true;
  if (type == SIM_HALF || facts->notes & NOTE(DOWN_CONVERTS)) return problem->capability >= 70;
  return sim_reduces_float(problem->capability, SIM_DEFAULT_MATH);
}

static bool is_all_packed(const sim_conv *conv, int layout) {
  return sim_is_packed(&conv->x, layout) && sim_is_packed(&conv->w, layout) &&
         sim_is_packed(&conv->y, layout);
}

static bool fits_memory(int traits, const graph_problem *problem) {
  const sim_conv *conv = &problem->conv;
  for (int i = 0; traits & ALIGNED && i < OPERANDS; i++)
    if (problem->operands[i].alignment % 16) return false;
  if (traits & ANY_STRIDES)
    return sim_is_packed(&conv->w, SIM_NCHW) || sim_is_packed(&conv->w, SIM_NHWC);
  return is_all_packed(conv, SIM_NHWC) || (!(traits & COMPILES) && is_all_packed(conv, SIM_NCHW));
}

static bool suits_winograd(const sim_conv *conv) {
  for (int i = 0; i < 2; i++)
    if (conv->w.size[i + 2] != 3 || conv->window.stride[i] * conv->window.dilation[i] > 1)
      return false;
  return conv->window.spatial == 2;
}

static bool fits(const engine_facts *facts, const graph_problem *problem) {
  const int needs[] = {[FUSES_CLASSIC] = FUSES, [FUSES_FREELY] = COMPILES, [FUSES_UNKNOWN] = ~0};
  int traits = facts->traits;
  if (needs[problem->fusion] & ~traits) return false;
  if (traits & COMPILES && sim_version() < 802) return false;
  if (traits & ONLY_BACKWARD && problem->conv.pass == SIM_FORWARD) return false;
  if (facts->notes & NOTE(WINOGRAD) && !suits_winograd(&problem->conv)) return false;
  return fits_types(facts, problem) && fits_memory(traits, problem);
}

int sim_finalize_engine(void *contents) {
  graph_engine *engine = contents;
  const engine_facts *facts = facts_of(engine->index);
  if (!facts || !fits(facts, &engine->problem))
    return sim_unsupported("the engine does not support the graph");
  int last_note = sim_version() < 901 ? NOTE_WINOGRAD : NOTE_STRICT_NAN;
  for (int note = 0; note <= last_note; note++)
    if (facts->notes & 1 << note) engine->notes[COUNT(engine, ENGINE_NOTES)++] = note;
  if (facts->traits & COMPILES)
    engine->behaviours[COUNT(engine, ENGINE_BEHAVIOURS)++] = BEHAVIOUR_COMPILES;
  if (!(facts->traits & TUNABLE)) return 0;
  engine->knobs[0] = (graph_knob){.type = KNOB_TILE, .most = TILES - 1, .step = 1};
  engine->knobs[1] = (graph_knob){.type = KNOB_STAGES, .least = 1, .most = STAGES, .step = 1};
  COUNT(engine, ENGINE_KNOBS) = 2;
  return 0;
}

static int check_mode(int mode) {
  const int first_versions[] = {
      [MODE_INSTANT] = 800, [MODE_B] = 801, [MODE_FALLBACK] = 803, [MODE_A] = 805};
  SIM_REQUIRE(mode >= 0 && mode <= MODE_A && first_versions[mode] <= sim_version(),
              "this release has no heuristics mode %d", mode);
  return 0;
}

int sim_finalize_heuristics(void *contents) {
  graph_heuristics *heuristics = contents;
  SIM_TRY(check_mode(heuristics->mode));
  for (const engine_facts *facts = engines; facts < engines + ENGINE_COUNT; facts++) {
    bool listed = (heuristics->mode == MODE_FALLBACK) == ((facts->traits & FALLBACK) != 0);
    graph_config config = {.engine = {.problem = heuristics->problem, .index = index_of(facts)}};
    if (!listed || !fits(facts, &heuristics->problem)) continue;
    SIM_TRY(sim_finalize_engine(&config.engine));
    COUNT(&config, CONFIG_CHOICES) = COUNT(&config.engine, ENGINE_KNOBS);
    for (int tile = 0; tile < (facts->traits & TUNABLE ? TILES : 1); tile++) {
      config.choices[0] = (graph_knob){.type = KNOB_TILE, .value = tile};
      config.choices[1] = (graph_knob){.type = KNOB_STAGES, .value = STAGES};
      heuristics->results[COUNT(heuristics, HEURISTICS_RESULTS)++] = config;
    }
  }
  return 0;
}

static bool allows(const graph_engine *engine, const graph_knob *choice) {
  for (int i = 0; i < COUNT(engine, ENGINE_KNOBS); i++)
    if (engine->knobs[i].type == choice->type)
      return choice->value >= engine->knobs[i].least && choice->value <= engine->knobs[i].most;
  return false;
}

int sim_finalize_config(void *contents) {
  const graph_config *config = contents;
  for (int i = 0; i < COUNT(config, CONFIG_CHOICES); i++)
    if (!allows(&config->engine, &config->choices[i]))
      return sim_unsupported("the engine has no such knob or value");
  return 0;
}

void sim_apply_notes(const graph_engine *engine, sim_method *method) {
  int notes = 0, coarse = NOTE(DOWN_CONVERTS) | NOTE(REDUCES_COARSELY);
  for (int i = 0; i < COUNT(engine, ENGINE_NOTES); i++) notes |= 1 << engine->notes[i];
  if (engine->problem.conv.x.type == SIM_FLOAT) coarse |= NOTE(TENSOR_CORE);
  method->reduced_precision = notes & coarse;
  method->deterministic = !(notes & NOTE(NONDETERMINISTIC));
}

static int chosen_tile(const graph_config *config) {
  for (int i = 0; i < COUNT(config, CONFIG_CHOICES); i++)
    if (config->choices[i].type == KNOB_TILE) return (int)config->choices[i].value;
  return -1;
}

int sim_bind_plan(graph_plan *plan) {
  static _Atomic int64_t plans;
  SIM_TRY(sim_check_handle(plan->handle));
  plan->context = plan->handle->context;
  plan->serial = ++plans;
  return 0;
}

int sim_finalize_plan(void *contents) {
  graph_plan *plan = contents;
  const graph_engine *engine = &plan->config.engine;
  const engine_facts *facts = facts_of(engine->index);
  sim_rule rule = sim_driver()->rule(SIM_ENGINE, index_of(facts));
  SIM_TRY(sim_bind_plan(plan));
  SIM_TRY(sim_fault_status(rule.planning_fault));
  if (facts->traits & NEVER_BUILDS) return sim_unsupported("the engine has no kernel for this GPU");
  if (facts->traits & COMPILES && sim_driver()->forbid_capture()) return SIM_INTERNAL_ERROR;
  if (facts->traits & COMPILES) sim_driver()->count("compilations");
  plan->tile = chosen_tile(&plan->config);
  plan->method.cost = (rule.cost != 0 ? rule.cost : facts->cost) * (plan->tile == 1 ? 0.9 : 1);
  plan->method.workspace = sim_conv_workspace(&engine->problem.conv, facts->workspace);
  plan->workspace = (int64_t)plan->method.workspace;
  sim_apply_notes(engine, &plan->method);
  return 0;
}
