#include "backends/cudnn/conv/choose.h"

#include <stdio.h>
#include <stdlib.h>

#include "backends/cudnn/conv/autotune.h"
#include "backends/cudnn/conv/detour.h"
#include "backends/cudnn/conv/replay.h"
#include "backends/cudnn/conv/tuning_file.h"
#include "backends/cudnn/errata.h"

typedef struct {
  cx_lane *lane;
  const cx_conv *conv;
  const cx_plan_key *key;
  cx_plan *chosen;
  bool stopped; /* by a failure that no other plan would mend */
  cx_failure failure;
  cx_recipes recipes;
} search;

typedef struct {
  const cx_planner *planner;
  cx_conv_api api;
  bool fallback;
} plan_source;

static const plan_source sources[] = {
    {&cx_graph_planner, CX_GRAPH_API, false},
    {&cx_graph_planner, CX_GRAPH_API, true},
    {&cx_legacy_planner, CX_LEGACY_API, false},
    {&cx_legacy_planner, CX_LEGACY_API, true},
};
static const plan_source channels_last = {&cx_channels_last_planner, CX_GRAPH_API, false};

static bool gives_way(cx_status status) {
  return status == CX_UNSUPPORTED || status == CX_NO_MEMORY;
}

static void announce(const search *s, const char *source, float milliseconds) {
  const cx_recipe *recipe = &s->chosen->recipe;
  static const char *const fusions[] = {"", ", fused", ", bias first"};
  static const char *const launches[] = {"", ", launched plainly", ", launched as a graph"};
  char timing[32] = "";
  if (milliseconds > 0) snprintf(timing, sizeof timing, ", %.4f ms", milliseconds);
  fprintf(stderr, "cudnnx: %s: %s %d%s%s%s%s, %zu bytes of workspace (%s%s)\n",
          cx_describe_conv(s->conv).text,
          recipe->api == CX_GRAPH_API ? "graph engine" : "legacy algorithm", recipe->index,
          fusions[recipe->fused],
          recipe->detours & CX_VIA_CHANNELS_LAST ? ", via channels-last" : "",
          recipe->detours & CX_BIAS_BY_NORMALISING ? ", bias by normalising" : "",
          launches[recipe->launch], s->chosen->workspace_bytes, source, timing);
}

/* A plan that failed midway may have written part of the result, or poisoned the context. */
static bool can_start_again(const search *s) {
  return s->conv->beta == 0 && s->lane->driver->StreamSynchronize(s->lane->home_stream) == 0;
}

/* Takes the plan, and tells whether the search is over. */
static bool attempt_plan(search *s, cx_plan *plan, const char *source, float milliseconds) {
  cx_status status = cx_start_plan(s->lane, s->conv, plan);
  if (status != CX_OK) {
    s->stopped = !gives_way(status) && !can_start_again(s);
    if (s->stopped) s->failure.status = CX_OK; /* this one outranks any other */
    cx_note_failure(&s->failure, status);
    cx_destroy_plan(s->lane, plan);
    return s->stopped;
  }
  s->chosen = plan;
  if (s->conv->policy.verbose) announce(s, source, milliseconds);
  return true;
}

static bool attempt(search *s, const cx_recipe *recipe, const char *source, float milliseconds) {
  cx_plan *plan;
  cx_status status = cx_build_plan(s->lane, s->conv, recipe, &plan);
  if (status == CX_OK) return attempt_plan(s, plan, source, milliseconds);
  cx_note_failure(&s->failure, status);
  return false;
}

static void list_source(search *s, const plan_source *source) {
  cx_conv_api api = source->api, wanted = s->conv->policy.api;
  if (wanted != CX_ANY_API && wanted != api) return;
  if (api == CX_GRAPH_API && wanted == CX_ANY_API && !s->lane->cudnn->can.graphs) return;
  cx_status status = source->planner->list(s->lane, s->conv, source->fallback, &s->recipes);
  cx_note_failure(&s->failure, status);
}

static bool is_worth_racing(const search *s, cx_conv_api api) {
  bool has_engines = s->recipes.count > 0 && s->recipes.items[0].api == CX_GRAPH_API;
  if (!has_engines) return true;
  /* A legacy call does not say which engine it runs. */
  if (api == CX_LEGACY_API && cx_has_faulty_engines(s->lane, s->conv)) return false;
  /* For groups, what the graph heuristics leave out launches kernels for each group. It never wins,
   * and takes seconds to time. */
  return s->conv->geometry.groups == 1 || s->conv->policy.fastest;
}

/* A legacy winner may have been saved before an engine that it can reach was known to be faulty. */
static bool would_be_raced_today(search *s, const cx_recipe *saved) {
  if (saved->api == CX_GRAPH_API || !cx_has_faulty_engines(s->lane, s->conv)) return true;
  for (int source = 0; source < CX_COUNT(sources); source++)
    if (sources[source].api == CX_GRAPH_API) list_source(s, &sources[source]);
  bool raced = is_worth_racing(s, saved->api);
  s->recipes.count = 0;
  return raced;
}

static bool attempt_tuned(search *s) {
  cx_winner saved;
  if (cx_find_winner(s->lane, s->key, &saved) && would_be_raced_today(s, &saved.recipe) &&
      attempt(s, &saved.recipe, "tuned earlier", saved.milliseconds))
    return true;
  for (int source = 0; source < CX_COUNT(sources); source++)
    if (is_worth_racing(s, sources[source].api)) list_source(s, &sources[source]);
  list_source(s, &channels_last);
  cx_tuning tuning;
  cx_status status = cx_tune(s->lane, s->conv, &s->recipes, &tuning);
  s->recipes.count = 0;
  if (status != CX_OK || !attempt_plan(s, tuning.plan, "tuned", tuning.milliseconds)) return false;
  bool complete = tuning.complete && s->failure.status != CX_NO_MEMORY;
  if (s->chosen && complete)
    cx_save_winner(s->lane, s->key, &(cx_winner){s->chosen->recipe, tuning.milliseconds});
  return true;
}

static void run_search(search *s) {
  const cx_conv_policy *policy = &s->conv->policy;
  if (policy->algorithm != CX_ANY_ALGORITHM &&
      attempt(s, &(cx_recipe){.api = CX_LEGACY_API, .index = policy->algorithm}, "asked for", 0))
    return;
  if (policy->benchmark && attempt_tuned(s)) return;
  for (int source = 0, next = 0; source < CX_COUNT(sources); source++) {
    const char *name = sources[source].fallback ? "fallback list" : "heuristics";
    list_source(s, &sources[source]);
    while (next < s->recipes.count)
      if (attempt(s, &s->recipes.items[next++], name, 0)) return;
  }
}

static cx_plan no_plan; /* stands in the cache for a search that is not to be repeated */

static void drop_plan(void *owner, void *plan) {
  cx_lane *lane = owner;
  if (plan == &no_plan) return;
  lane->driver->StreamSynchronize(lane->home_stream); /* its kernels may still be queued */
  lane->memory_epoch++;
  cx_destroy_plan(lane, plan);
}

/* A plan that is there already stays: an operation that a finalizer interrupted may be running it.
 * One that cannot be kept is only found again next time. */
static void offer_plan(cx_lane *lane, const cx_plan_key *key, cx_plan *plan) {
  if (cx_cache_find(&lane->plans, key, sizeof *key))
    drop_plan(lane, plan);
  else
    (void)cx_cache_add(&lane->plans, key, sizeof *key, plan, drop_plan);
}

static cx_status search_failure(const search *s) {
  if (s->stopped) return cx_report_failure(&s->failure);
  cx_status status = s->failure.status;
  const char *reason = s->failure.reason;
  bool unsupported = status == CX_OK || cx_conv_is_channels_last(s->conv);
  const char *label = status == CX_NO_MEMORY ? ". Memory ran short: " : ". Its first refusal: ";
  return cx_fail(unsupported ? CX_UNSUPPORTED : status,
                 "cuDNN has no %sway to run this within %zu bytes of workspace%s%s",
                 s->conv->policy.deterministic ? "deterministic " : "",
                 cx_workspace_cap(s->lane, s->conv), reason[0] ? label : "", reason);
}

static cx_status run_new_plan(cx_lane *lane, const cx_conv *conv, const cx_plan_key *key) {
  /* Timing or compiling would void a capture, and a plan's own set-up would go into the graph. */
  if (cx_lane_is_capturing(lane))
    return cx_fail(CX_UNSUPPORTED, "a plan cannot be chosen during a capture");
  search *s = calloc(1, sizeof *s);
  if (!s) return cx_fail(CX_NO_MEMORY, "out of host memory");
  s->lane = lane;
  s->conv = conv;
  s->key = key;
  run_search(s);
  cx_plan *plan = s->chosen;
  cx_status status = plan ? cx_finish_plan(lane, conv, plan) : search_failure(s);
  free(s);
  if (plan) offer_plan(lane, key, plan);
  return status;
}

void cx_give_up_planning(cx_lane *lane, const cx_conv *conv) {
  if (cx_lane_is_capturing(lane)) return; /* nothing has been searched for */
  cx_plan_key key = cx_plan_key_of(conv);
  offer_plan(lane, &key, &no_plan);
}

bool cx_has_given_up_planning(cx_lane *lane, const cx_conv *conv) {
  cx_plan_key key = cx_plan_key_of(conv);
  return cx_cache_find(&lane->plans, &key, sizeof key) == &no_plan;
}

cx_status cx_run_best_plan(cx_lane *lane, const cx_conv *conv) {
  cx_plan_key key = cx_plan_key_of(conv);
  cx_plan *plan = cx_cache_find(&lane->plans, &key, sizeof key);
  if (!plan) return run_new_plan(lane, conv, &key);
  if (plan == &no_plan) return cx_fail(CX_UNSUPPORTED, "no plan was found for this earlier");
  const cx_recording *replay = cx_find_replay(lane, conv, plan);
  if (replay) return cx_recording_launch(replay, lane);
  cx_status status = cx_start_plan(lane, conv, plan);
  if (status == CX_OK) return cx_finish_plan(lane, conv, plan);
  if (!gives_way(status)) return status;
  /* Inside another operation, this is a capture or a finalizer's work: no verdict on the plan. */
  if (lane->depth == 1) cx_cache_remove(&lane->plans, &key, sizeof key);
  return run_new_plan(lane, conv, &key);
}
