/* Which plan runs a convolution: the cached one, the tuned one, or the first that works. */
#include <stdio.h>
#include <stdlib.h>

#include "backends/cudnn/conv/autotune.h"
#include "backends/cudnn/conv/replay.h"
#include "backends/cudnn/errata.h"
#include "cuda/graph.h"

typedef struct {
  cx_stream_context *ctx;
  const cx_conv *conv;
  const cx_plan_key *key;
  const cx_planner *planners[2]; /* the preferred one first; NULL for one that is not allowed */
  cx_plan *chosen;
  bool stopped; /* by a failure that no other plan would mend */
  cx_failure failure;
  cx_engine_configs configs;
} search;

static bool another_may_work(cx_status status) {
  return status == CX_UNSUPPORTED || status == CX_NO_MEMORY;
}

static void announce(const search *s, const char *source, float milliseconds) {
  const cx_engine_config *config = &s->chosen->config;
  char name[64] = "depthwise kernel", timing[32] = "";
  if (config->api != CX_DEPTHWISE_API)
    snprintf(name, sizeof name, "%s %d%s",
             config->api == CX_GRAPH_API ? "graph engine" : "legacy algorithm", config->index,
             config->fused ? ", fused" : "");
  if (milliseconds > 0) snprintf(timing, sizeof timing, ", %.4f ms", milliseconds);
  fprintf(stderr, "cudnnx: %s: %s, %zu bytes of workspace (%s%s)\n", cx_describe_conv(s->conv).text,
          name, s->chosen->workspace_bytes, source, timing);
}

/* A plan that failed midway may have written part of the result, or poisoned the context. */
static bool can_start_again(const search *s) {
  return s->conv->beta == 0 && cx_cuda->StreamSynchronize(s->ctx->stream.home) == 0;
}

/* Takes the plan, and tells whether the search is over. */
static bool attempt_plan(search *s, cx_plan *plan, const char *source, float milliseconds) {
  cx_status status = cx_start_plan(s->ctx, s->conv, plan);
  if (status != CX_OK) {
    s->stopped = !another_may_work(status) && !can_start_again(s);
    if (s->stopped) s->failure.status = CX_OK; /* this one outranks any other */
    cx_note_failure(&s->failure, status);
    cx_destroy_plan(plan);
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

static void choose_planners(search *s) {
  const cx_capabilities *can = &s->ctx->cudnn->can;
  cx_conv_api api = s->conv->settings.api;
  if (cx_has_erratum(s->ctx, s->conv, CX_NO_LEGACY_API)) api = CX_GRAPH_API;
  bool legacy_first = api == CX_ANY_API ? !can->mature_graphs : api == CX_LEGACY_API;
  s->planners[0] = legacy_first ? &cx_legacy_planner : &cx_graph_planner;
  if (api == CX_ANY_API && can->graphs)
    s->planners[1] = legacy_first ? &cx_graph_planner : &cx_legacy_planner;
}

/* There are four lists: each planner's heuristics, then its fallback list. */
enum { LISTS = 4 };

static void add_list(search *s, int list) {
  const cx_planner *planner = s->planners[list / 2];
  if (planner) cx_note_failure(&s->failure, planner->list(s->ctx, s->conv, list % 2, &s->configs));
}

static bool is_worth_timing(const search *s, int list) {
  if (s->configs.count == 0) return true;
  if (s->configs.items[0].api == CX_LEGACY_API) return s->planners[list / 2] == &cx_legacy_planner;
  /* A legacy call does not say which engine it runs. */
  if (list >= 2 && cx_has_erratum(s->ctx, s->conv, CX_BLOCK_ENGINE)) return false;
  /* For groups, what the graph heuristics leave out launches kernels for each group. It never wins,
   * and takes seconds to time. */
  return s->conv->geometry.groups == 1 || s->conv->settings.fastest;
}

static const cx_engine_config depthwise = {.api = CX_DEPTHWISE_API, .fused = 1};

static bool attempt_tuned(search *s) {
  cx_tuning_result saved;
  if (cx_find_tuning_result(s->ctx, s->key, &saved) &&
      attempt(s, &saved.config, "tuned earlier", saved.milliseconds))
    return true;
  for (int list = 0; list < LISTS; list++)
    if (is_worth_timing(s, list)) add_list(s, list);
  if (s->key->depthwise) { /* in a full list, it takes the place of the least likely */
    if (s->configs.count == CX_MAX_CONFIGS) s->configs.count--;
    cx_add_config(&s->configs, &depthwise);
  }
  cx_tuning tuning;
  cx_status status = cx_autotune(s->ctx, s->conv, &s->configs, &tuning);
  s->configs.count = 0;
  if (status != CX_OK || !attempt_plan(s, tuning.plan, "tuned", tuning.milliseconds)) return false;
  if (s->chosen && tuning.complete && s->failure.status != CX_NO_MEMORY)
    cx_save_tuning_result(s->ctx, s->key,
                          &(cx_tuning_result){s->chosen->config, tuning.milliseconds});
  return true;
}

static void run_search(search *s) {
  const cx_settings *settings = &s->conv->settings;
  const cx_engine_config asked = {.api = CX_LEGACY_API, .index = settings->algorithm};
  bool has_choice = !cx_needs_rewriting(s->ctx, s->conv);
  if (has_choice) choose_planners(s);
  if (settings->algorithm != CX_ANY_ALGORITHM && attempt(s, &asked, "asked for", 0)) return;
  if (settings->benchmark && has_choice && attempt_tuned(s)) return;
  if (s->key->depthwise && attempt(s, &depthwise, "default", 0)) return;
  for (int list = 0, next = 0; list < LISTS; list++) {
    add_list(s, list);
    while (next < s->configs.count)
      if (attempt(s, &s->configs.items[next++], list % 2 ? "fallback list" : "heuristics", 0))
        return;
  }
}

static cx_plan no_plan; /* stands in the cache for a search that is not to be repeated */

static void drop_plan(void *owner, void *plan) {
  cx_stream_context *ctx = owner;
  if (plan == &no_plan) return;
  (void)cx_device_synchronize(&ctx->stream.device); /* its kernels may still be queued */
  cx_cache_clear(&ctx->replays);
  ctx->epoch++;
  cx_destroy_plan(plan);
}

static cx_status search_failure(const search *s) {
  if (s->stopped) return cx_report_failure(&s->failure);
  cx_status status = s->failure.status;
  const char *reason = s->failure.reason;
  bool unsupported = status == CX_OK || cx_conv_is_channels_last(s->conv);
  const char *label = status == CX_NO_MEMORY ? ". Memory ran short: " : ". The first reason: ";
  return cx_fail(unsupported ? CX_UNSUPPORTED : status,
                 "cuDNN has no %sway to run this within %zu bytes of workspace%s%s",
                 s->conv->settings.deterministic ? "deterministic " : "",
                 cx_workspace_cap(s->ctx, s->conv), reason[0] ? label : "", reason);
}

static cx_status run_new_plan(cx_stream_context *ctx, const cx_conv *conv, const cx_plan_key *key) {
  /* Timing or compiling would void a capture, and a plan's own set-up would go into the graph. */
  if (cx_is_capturing(&ctx->stream))
    return cx_fail(CX_UNSUPPORTED, "a plan cannot be chosen during a capture");
  CX_TRY(cx_read_blocked_engines());
  cx_cache_remove(&ctx->plans, key, sizeof *key);
  search *s = calloc(1, sizeof *s);
  if (!s) return cx_fail(CX_NO_MEMORY, "out of host memory");
  s->ctx = ctx;
  s->conv = conv;
  s->key = key;
  run_search(s);
  cx_plan *plan = s->chosen;
  cx_status status = plan ? cx_finish_plan(ctx, conv, plan) : search_failure(s);
  free(s);
  /* One that cannot be kept is only found again next time. */
  if (plan) (void)cx_cache_add(&ctx->plans, key, sizeof *key, plan, drop_plan);
  return status;
}

void cx_give_up_planning(cx_stream_context *ctx, const cx_conv *conv) {
  if (cx_is_capturing(&ctx->stream)) return; /* nothing has been searched for */
  cx_plan_key key = cx_plan_key_of(ctx, conv);
  if (!cx_cache_find(&ctx->plans, &key, sizeof key))
    (void)cx_cache_add(&ctx->plans, &key, sizeof key, &no_plan, drop_plan);
}

cx_status cx_run_best_plan(cx_stream_context *ctx, const cx_conv *conv) {
  cx_plan_key key = cx_plan_key_of(ctx, conv);
  cx_plan *plan = cx_cache_find(&ctx->plans, &key, sizeof key);
  if (!plan) return run_new_plan(ctx, conv, &key);
  if (plan == &no_plan) return cx_fail(CX_UNSUPPORTED, "no plan was found for this earlier");
  cx_scratch_mark mark = ctx->stream.scratch;
  CUgraphExec replay = cx_find_replay(ctx, conv, plan);
  if (replay) return cx_graph_launch(&ctx->stream, replay);
  cx_release_scratch(&ctx->stream, mark);
  cx_status status = cx_start_plan(ctx, conv, plan);
  if (status == CX_OK) return cx_finish_plan(ctx, conv, plan);
  return another_may_work(status) ? run_new_plan(ctx, conv, &key) : status;
}
