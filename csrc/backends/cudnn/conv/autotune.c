#include "backends/cudnn/conv/autotune.h"

#include "backends/cudnn/conv/detour.h"
#include "backends/cudnn/conv/replay.h"
#include "backends/cudnn/operations.h"

enum { FINALISTS = 6, ROUNDS = 3, MAX_REPEATS = 16, SCRATCH_SLACK = 256 };
static const float ROUND_MILLISECONDS = 0.4f; /* long enough to drown the events' own cost */
static const float SLOWEST_LAUNCH_MILLISECONDS = 0.3f;
static const float HOPELESS_RATIO = 1.3f, TIMER_NOISE_MILLISECONDS = 0.01f;
/* Within the timer's noise, prefer one pass to two, less memory to more, and graphs to the legacy
 * calls, which on cuDNN 9 cost the host several times as much. */
static const float UNFUSED_HANDICAP = 1.01f, DETOUR_HANDICAP = 1.02f, LEGACY_HANDICAP = 1.04f;
/* So that noise does not overrule the size. A graph must cost little more than a plain launch. */
static const float PLAIN_LAUNCH_HANDICAP = 1.005f, GRAPH_LAUNCH_HANDICAP = 1.02f;

typedef enum { PLAINLY, AS_GRAPH, WAYS } way;

typedef struct {
  cx_plan *plan;
  cx_recording recording;
  float milliseconds; /* its best */
  float steady[WAYS]; /* its best when launched back to back; 0 until timed */
} entrant;

typedef struct {
  cx_stream_context *ctx;
  cx_conv conv; /* with a scratch result */
  CUevent start, end;
  bool complete;
  int count;
  entrant finalists[FINALISTS + 1]; /* quickest first */
  /* The quickest that add the bias in a pass of its own: directly, and via channels-last. */
  entrant unfused[CX_VIA_CHANNELS_LAST + 1];
} race;

static void withdraw(race *r, entrant *e) {
  cx_recording_clear(&e->recording);
  cx_destroy_plan(r->ctx, e->plan);
}

static cx_status launch(race *r, entrant *e, way how) {
  return how == AS_GRAPH ? cx_recording_launch(&e->recording, r->ctx)
                         : cx_run_plan(r->ctx, &r->conv, e->plan);
}

/* Runs go back to back, so a plan that is slow to launch is charged for that. */
static cx_status time_runs(race *r, entrant *e, way how, int repeats, float *milliseconds) {
  const cx_driver *driver = r->ctx->driver;
  CX_TRY(CX_DRIVER(driver, EventRecord, r->start, r->ctx->stream));
  for (int i = 0; i < repeats; i++) CX_TRY(launch(r, e, how));
  CX_TRY(CX_DRIVER(driver, EventRecord, r->end, r->ctx->stream));
  CX_TRY(CX_DRIVER(driver, EventSynchronize, r->end));
  CX_TRY(CX_DRIVER(driver, EventElapsedTime, milliseconds, r->start, r->end));
  *milliseconds /= (float)repeats;
  return CX_OK;
}

static bool is_hopeless(const race *r, float milliseconds) {
  return r->count > 0 &&
         milliseconds > HOPELESS_RATIO * r->finalists[0].milliseconds + TIMER_NOISE_MILLISECONDS;
}

static bool launch_matters(const race *r, const entrant *e) {
  return cx_is_replayed_by_size(&r->conv) || e->milliseconds < SLOWEST_LAUNCH_MILLISECONDS;
}

/* Whether the entrant can be launched as a graph, which this captures if need be. */
static bool has_graph(race *r, entrant *e) {
  if (cx_recording_is_current(&e->recording, r->ctx)) return e->recording.launcher;
  if (!cx_can_replay(r->ctx, &r->conv) || !launch_matters(r, e)) return false;
  cx_record_plan(r->ctx, &r->conv, e->plan, &e->recording);
  return e->recording.launcher;
}

static cx_status time_steadily(race *r, entrant *e, way how) {
  bool brief = e->milliseconds * MAX_REPEATS < ROUND_MILLISECONDS;
  int repeats = brief ? MAX_REPEATS : 1 + (int)(ROUND_MILLISECONDS / e->milliseconds);
  float milliseconds;
  /* An untimed run goes first, or the GPU's wait for the first launch would count. */
  if (launch_matters(r, e)) CX_TRY(launch(r, e, how));
  CX_TRY(time_runs(r, e, how, repeats, &milliseconds));
  if (e->steady[how] == 0 || milliseconds < e->steady[how]) e->steady[how] = milliseconds;
  if (milliseconds < e->milliseconds) e->milliseconds = milliseconds;
  return CX_OK;
}

static cx_status qualify(race *r, const cx_engine_config *config, cx_plan *wrapped, entrant *e) {
  CX_TRY(cx_build_plan_around(r->ctx, &r->conv, config, wrapped, &e->plan));
  CX_TRY(launch(r, e, PLAINLY)); /* loads its kernels */
  CX_TRY(time_runs(r, e, PLAINLY, 1, &e->milliseconds));
  /* Dropped before a capture, which takes seconds for a plan of thousands of kernels. */
  if (is_hopeless(r, e->milliseconds - SLOWEST_LAUNCH_MILLISECONDS)) return CX_OK;
  return time_steadily(r, e, has_graph(r, e) ? AS_GRAPH : PLAINLY);
}

static void note_unfused(race *r, const entrant *e) {
  const cx_engine_config *config = &e->plan->config;
  if (config->fused != CX_UNFUSED || config->detours & CX_BIAS_BY_NORMALISING) return;
  entrant *best = &r->unfused[config->detours];
  if (best->plan && best->milliseconds <= e->milliseconds) return;
  withdraw(r, best);
  *best = (entrant){.plan = cx_share_plan(e->plan), .milliseconds = e->milliseconds};
}

static void enter(race *r, const cx_engine_config *config, cx_plan *wrapped) {
  entrant e = {0};
  cx_status status = qualify(r, config, wrapped, &e);
  if (status != CX_OK) {
    if (status == CX_NO_MEMORY) r->complete = false;
    if (e.plan) r->ctx->driver->StreamSynchronize(r->ctx->stream);
    withdraw(r, &e);
    return;
  }
  note_unfused(r, &e);
  int place = r->count++;
  for (; place > 0 && e.milliseconds < r->finalists[place - 1].milliseconds; place--)
    r->finalists[place] = r->finalists[place - 1];
  r->finalists[place] = e;
  while (r->count > FINALISTS || is_hopeless(r, r->finalists[r->count - 1].milliseconds))
    withdraw(r, &r->finalists[--r->count]);
}

/* A bias costs every engine the same, so only the quickest try the other way to add it. */
static void enter_normalising(race *r) {
  if (!cx_can_normalise_bias(r->ctx, &r->conv) || !cx_deserves_long_search(&r->conv)) return;
  for (int i = 0; i < CX_COUNT(r->unfused); i++) {
    cx_plan *unfused = r->unfused[i].plan;
    if (!unfused) continue;
    cx_engine_config config = unfused->config;
    config.detours |= CX_BIAS_BY_NORMALISING;
    enter(r, &config, unfused);
  }
}

static float score(const entrant *e) {
  const cx_engine_config *config = &e->plan->config;
  return e->milliseconds * (config->fused == CX_FUSED ? 1 : UNFUSED_HANDICAP) *
         (config->detours ? DETOUR_HANDICAP : 1) *
         (config->api == CX_GRAPH_API ? 1 : LEGACY_HANDICAP);
}

static cx_status run_round(race *r, entrant *e) {
  if (!has_graph(r, e)) return time_steadily(r, e, PLAINLY);
  CX_TRY(time_steadily(r, e, AS_GRAPH));
  return is_hopeless(r, e->steady[PLAINLY]) ? CX_OK : time_steadily(r, e, PLAINLY);
}

static cx_launch quicker_launch(const race *r, const entrant *e) {
  float plainly = e->steady[PLAINLY], as_graph = e->steady[AS_GRAPH];
  if (plainly == 0 || as_graph == 0) return CX_LAUNCH_BY_SIZE;
  if (cx_is_replayed_by_size(&r->conv))
    return plainly * PLAIN_LAUNCH_HANDICAP < as_graph ? CX_LAUNCH_PLAINLY : CX_LAUNCH_BY_SIZE;
  return as_graph * GRAPH_LAUNCH_HANDICAP < plainly ? CX_LAUNCH_AS_GRAPH : CX_LAUNCH_BY_SIZE;
}

/* Rounds alternate between the finalists, so that a drifting clock favours none. */
static cx_status run_final(race *r, cx_tuning *tuning) {
  if (r->count == 0) return cx_fail(CX_UNSUPPORTED, "no plan could be timed");
  for (int round = 0; round < ROUNDS; round++)
    for (int i = 0; i < r->count; i++) CX_TRY(run_round(r, &r->finalists[i]));
  entrant *best = &r->finalists[0];
  for (int i = 1; i < r->count; i++)
    if (score(&r->finalists[i]) < score(best)) best = &r->finalists[i];
  best->plan->config.launch = (uint8_t)quicker_launch(r, best);
  *tuning = (cx_tuning){best->plan, best->milliseconds, r->complete};
  best->plan = NULL;
  return CX_OK;
}

/* The scratch result is aligned as the real one is, since that decides which plans fit. */
static cx_status prepare(race *r, void **scratch) {
  cx_view *result = cx_conv_writable_result(&r->conv);
  CX_TRY(cx_ctx_allocate(r->ctx, cx_bytes(result) + SCRATCH_SLACK, scratch));
  result->data = (char *)*scratch + (uintptr_t)result->data % SCRATCH_SLACK;
  CX_TRY(cx_gpu_zero(r->ctx, result));
  CX_TRY(CX_DRIVER(r->ctx->driver, EventCreate, &r->start, 0));
  return CX_DRIVER(r->ctx->driver, EventCreate, &r->end, 0);
}

/* The losers' excess goes back, and the lane's other plans find what they had. */
static void restore_workspace(cx_stream_context *ctx, size_t bytes) {
  if (ctx->workspace.bytes > bytes) cx_ctx_release_workspace(ctx);
  (void)cx_ctx_reserve_workspace(ctx, bytes);
  cx_ctx_vacate_workspace(ctx);
}

cx_status cx_tune(cx_stream_context *ctx, const cx_conv *conv, const cx_engine_configs *configs,
                  cx_tuning *tuning) {
  race r = {.ctx = ctx, .conv = *conv, .complete = true};
  size_t workspace_before = ctx->workspace.bytes;
  void *scratch = NULL;
  cx_status status = prepare(&r, &scratch);
  for (int i = 0; status == CX_OK && i < configs->count; i++) enter(&r, &configs->items[i], NULL);
  if (status == CX_OK) enter_normalising(&r);
  if (status == CX_OK) status = run_final(&r, tuning);

  ctx->driver->StreamSynchronize(ctx->stream);
  while (r.count > 0) withdraw(&r, &r.finalists[--r.count]);
  for (int i = 0; i < CX_COUNT(r.unfused); i++) withdraw(&r, &r.unfused[i]);
  if (r.start) ctx->driver->EventDestroy(r.start);
  if (r.end) ctx->driver->EventDestroy(r.end);
  cx_ctx_free(ctx, scratch);
  restore_workspace(ctx, workspace_before);
  return status;
}
