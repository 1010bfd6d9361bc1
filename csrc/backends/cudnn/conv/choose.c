#include "backends/cudnn/conv/choose.h"

#include <stdio.h>
#include <stdlib.h>

#include "backends/cudnn/conv/autotune.h"
#include "backends/cudnn/conv/detour.h"
#include "backends/cudnn/conv/replay.h"
#include "backends/cudnn/conv/tuning_file.h"
#include "backends/cudnn/errata.h"

typedef struct {
  cx_stream_context *ctx;
  const cx_conv *conv;
  const cx_plan_key *key;
  cx_plan *chosen;
  bool stopped; /* by a failure that no other plan would mend */
  cx_failure failure;
  cx_engine_configs configs;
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
  const cx_engine_config *config = &s->chosen->config;
  static const char *const fusions[] = {"", ", fused", ", bias first"};
  static const char *const launches[] = {"", ", launched plainly", ", launched as a graph"};
  char timing[32] = "";
  if (milliseconds > 0) snprintf(timing, sizeof timing, ", %.4f ms", milliseconds);
  fprintf(stderr, "cudnnx: %s: %s %d%s%s%s%s, %zu bytes of workspace (%s%s)\n",
          cx_describe_conv(s->conv).text,
          config->api == CX_GRAPH_API ? "graph engine" : "legacy algorithm", config->index,
          fusions[config->fused],
          config->detours & CX_VIA_CHANNELS_LAST ? ", via channels-last" : "",
          config->detours & CX_BIAS_BY_NORMALISING ? ", bias by normalising" : "",
          launches[config->launch], s->chosen->workspace_bytes, source, timing);
}

/* A plan that failed midway may have written part of the result, or poisoned the context. */
static bool can_start_again(const search *s) {
  return s->conv->beta == 0 && s->ctx->driver->StreamSynchronize(s->ctx->home_stream) == 0;
}

/* Takes the plan, and tells whether the search is over. */
static bool attempt_plan(search *s, cx_plan *plan, const char *source, float milliseconds) {
  cx_status status = cx_start_plan(s->ctx, s->conv, plan);
  if (status != CX_OK) {
    s->stopped = !gives_way(status) && !can_start_again(s);
    if (s->stopped) s->failure.status = CX_OK; /* this one outranks any other */
    cx_note_failure(&s->failure, status);
    cx_destroy_plan(s->ctx, plan);
    return s->stopped;
  }
  s->chosen = plan;
  if (s->conv->settings.verbose) announce(s, source, milliseconds);
  return true;
}

static bool attempt(search *s, const cx_engine_config *config, const char *source,
                    float milliseconds) {
  cx_plan *plan;
  cx_status status = cx_build_plan(s->ctx, s->conv, config, &plan);
  if (status == CX_OK) return attempt_plan(s, plan, source, milliseconds);
  cx_note_failure(&s->failure, status);
  return false;
}

static void list_source(search *s, const plan_source *source) {
  cx_conv_api api = source->api, wanted = s->conv->settings.api;
  if (wanted != CX_ANY_API && wanted != api) return;
  if (api == CX_GRAPH_API && wanted == CX_ANY_API && !s->ctx->cudnn->can.graphs) return;
  cx_status status = source->planner->list(s->ctx, s->conv, source->fallback, &s->configs);
  cx_note_failure(&s->failure, status);
}

static bool is_worth_racing(const search *s, cx_conv_api api) {
  bool has_engines = s->configs.count > 0 && s->configs.items[0].api == CX_GRAPH_API;
  if (!has_engines) return true;
  /* A legacy call does not say which engine it runs. */
  if (api == CX_LEGACY_API && cx_has_faulty_engines(s->ctx, s->conv)) return false;
  /* For groups, what the graph heuristics leave out launches kernels for each group. It never wins,
   * and takes seconds to time. */
  return s->conv->geometry.groups == 1 || s->conv->settings.fastest;
}

/* A legacy winner may have been saved before an engine that it can reach was known to be faulty. */
static bool would_be_raced_today(search *s, const cx_engine_config *saved) {
  if (saved->api == CX_GRAPH_API || !cx_has_faulty_engines(s->ctx, s->conv)) return true;
  for (int source = 0; source < CX_COUNT(sources); source++)
    if (sources[source].api == CX_GRAPH_API) list_source(s, &sources[source]);
  bool raced = is_worth_racing(s, saved->api);
  s->configs.count = 0;
  return raced;
}

static bool attempt_tuned(search *s) {
  cx_tuning_result saved;
  if (cx_find_tuning_result(s->ctx, s->key, &saved) && would_be_raced_today(s, &saved.config) &&
      attempt(s, &saved.config, "tuned earlier", saved.milliseconds))
    return true;
  for (int source = 0; source < CX_COUNT(sources); source++)
    if (is_worth_racing(s, sources[source].api)) list_source(s, &sources[source]);
  list_source(s, &channels_last);
  cx_tuning tuning;
  cx_status status = cx_tune(s->ctx, s->conv, &s->configs, &tuning);
  s->configs.count = 0;
  if (status != CX_OK || !attempt_plan(s, tuning.plan, "tuned", tuning.milliseconds)) return false;
  bool complete = tuning.complete && s->failure.status != CX_NO_MEMORY;
  if (s->chosen && complete)
    cx_save_tuning_result(s->ctx, s->key,
                          &(cx_tuning_result){s->chosen->config, tuning.milliseconds});
  return true;
}

static void run_search(search *s) {
  const cx_settings *settings = &s->conv->settings;
  if (settings->algorithm != CX_ANY_ALGORITHM &&
      attempt(s, &(cx_engine_config){.api = CX_LEGACY_API, .index = settings->algorithm},
              "asked for", 0))
    return;
  if (settings->benchmark && attempt_tuned(s)) return;
  for (int source = 0, next = 0; source < CX_COUNT(sources); source++) {
    const char *name = sources[source].fallback ? "fallback list" : "heuristics";
    list_source(s, &sources[source]);
    while (next < s->configs.count)
      if (attempt(s, &s->configs.items[next++], name, 0)) return;
  }
}

static cx_plan no_plan; /* stands in the cache for a search that is not to be repeated */

static void drop_plan(void *owner, void *plan) {
  cx_stream_context *ctx = owner;
  if (plan == &no_plan) return;
  ctx->driver->StreamSynchronize(ctx->home_stream); /* its kernels may still be queued */
  ctx->memory_epoch++;
  cx_destroy_plan(ctx, plan);
}

/* A plan that is there already stays: an operation that a finalizer interrupted may be running it.
 * One that cannot be kept is only found again next time. */
static void offer_plan(cx_stream_context *ctx, const cx_plan_key *key, cx_plan *plan) {
  if (cx_cache_find(&ctx->plans, key, sizeof *key))
    drop_plan(ctx, plan);
  else
    (void)cx_cache_add(&ctx->plans, key, sizeof *key, plan, drop_plan);
}

static cx_status search_failure(const search *s) {
  if (s->stopped) return cx_report_failure(&s->failure);
  cx_status status = s->failure.status;
  const char *reason = s->failure.reason;
  bool unsupported = status == CX_OK || cx_conv_is_channels_last(s->conv);
  const char *label = status == CX_NO_MEMORY ? ". Memory ran short: " : ". Its first refusal: ";
  return cx_fail(unsupported ? CX_UNSUPPORTED : status,
                 "cuDNN has no %sway to run this within %zu bytes of workspace%s%s",
                 s->conv->settings.deterministic ? "deterministic " : "",
                 cx_workspace_cap(s->ctx, s->conv), reason[0] ? label : "", reason);
}

static cx_status run_new_plan(cx_stream_context *ctx, const cx_conv *conv, const cx_plan_key *key) {
  /* Timing or compiling would void a capture, and a plan's own set-up would go into the graph. */
  if (cx_ctx_is_capturing(ctx))
    return cx_fail(CX_UNSUPPORTED, "a plan cannot be chosen during a capture");
  search *s = calloc(1, sizeof *s);
  if (!s) return cx_fail(CX_NO_MEMORY, "out of host memory");
  s->ctx = ctx;
  s->conv = conv;
  s->key = key;
  run_search(s);
  cx_plan *plan = s->chosen;
  cx_status status = plan ? cx_finish_plan(ctx, conv, plan) : search_failure(s);
  free(s);
  if (plan) offer_plan(ctx, key, plan);
  return status;
}

void cx_give_up_planning(cx_stream_context *ctx, const cx_conv *conv) {
  if (cx_ctx_is_capturing(ctx)) return; /* nothing has been searched for */
  cx_plan_key key = cx_plan_key_of(conv);
  offer_plan(ctx, &key, &no_plan);
}

bool cx_has_given_up_planning(cx_stream_context *ctx, const cx_conv *conv) {
  cx_plan_key key = cx_plan_key_of(conv);
  return cx_cache_find(&ctx->plans, &key, sizeof key) == &no_plan;
}

cx_status cx_run_best_plan(cx_stream_context *ctx, const cx_conv *conv) {
  cx_plan_key key = cx_plan_key_of(conv);
  cx_plan *plan = cx_cache_find(&ctx->plans, &key, sizeof key);
  if (!plan) return run_new_plan(ctx, conv, &key);
  if (plan == &no_plan) return cx_fail(CX_UNSUPPORTED, "no plan was found for this earlier");
  const cx_recording *replay = cx_find_replay(ctx, conv, plan);
  if (replay) return cx_recording_launch(replay, ctx);
  cx_status status = cx_start_plan(ctx, conv, plan);
  if (status == CX_OK) return cx_finish_plan(ctx, conv, plan);
  if (!gives_way(status)) return status;
  /* Inside another operation, this is a capture or a finalizer's work: no verdict on the plan. */
  if (ctx->depth == 1) cx_cache_remove(&ctx->plans, &key, sizeof key);
  return run_new_plan(ctx, conv, &key);
}
