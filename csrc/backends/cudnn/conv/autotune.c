#include "backends/cudnn/conv/autotune.h"

#include "backends/cudnn/conv/replay.h"
#include "cuda/graph.h"

enum { FINALISTS = 6, ROUNDS = 3, MAX_REPEATS = 16, MAX_ALIGNMENT = 256 };
enum { MAX_EXCESS_BYTES = 32 << 20 };
static const float ROUND_MILLISECONDS = 0.4f; /* long enough to drown the events' own cost */
static const float SLOWEST_LAUNCH_MILLISECONDS = 0.3f;
static const float HOPELESS_RATIO = 1.3f, TIMER_NOISE_MILLISECONDS = 0.01f;
/* Within the timer's noise, prefer one pass to two, and graphs to the legacy calls, which on
 * cuDNN 9 cost the host several times as much. */
static const float UNFUSED_HANDICAP = 1.01f, LEGACY_HANDICAP = 1.04f;

typedef struct {
  cx_plan *plan;
  float milliseconds; /* its best */
} candidate;

typedef struct {
  cx_stream_context *ctx;
  cx_conv conv; /* with a scratch result */
  CUevent start, end;
  bool complete;
  int count;
  candidate finalists[FINALISTS + 1]; /* quickest first */
} tuner;

static cx_status launch(tuner *t, candidate *c, CUgraphExec graph) {
  if (graph) return cx_graph_launch(&t->ctx->stream, graph);
  CX_TRY(cx_start_plan(t->ctx, &t->conv, c->plan));
  return cx_finish_plan(t->ctx, &t->conv, c->plan);
}

/* Runs go back to back, so a plan that is slow to launch is charged for that. */
static cx_status time_runs(tuner *t, candidate *c, CUgraphExec graph, int repeats) {
  float milliseconds;
  CX_TRY(CX_CUDA(EventRecord, t->start, t->ctx->stream.handle));
  for (int i = 0; i < repeats; i++) CX_TRY(launch(t, c, graph));
  CX_TRY(CX_CUDA(EventRecord, t->end, t->ctx->stream.handle));
  CX_TRY(CX_CUDA(EventSynchronize, t->end));
  CX_TRY(CX_CUDA(EventElapsedTime, &milliseconds, t->start, t->end));
  milliseconds /= (float)repeats;
  if (c->milliseconds == 0 || milliseconds < c->milliseconds) c->milliseconds = milliseconds;
  return CX_OK;
}

/* Times the candidate as it will be launched: as a CUDA graph, if it will be replayed. */
static cx_status time_round(tuner *t, candidate *c) {
  cx_stream *stream = &t->ctx->stream;
  cx_scratch_mark mark = stream->scratch;
  CUgraphExec graph = NULL;
  void *scratch;
  if (cx_should_replay(t->ctx, &t->conv)) {
    CX_TRY(cx_scratch(stream, c->plan->scratch_bytes, &scratch));
    graph = cx_capture_plan(t->ctx, &t->conv, c->plan, scratch);
    if (!graph) cx_release_scratch(stream, mark);
  }
  bool brief = c->milliseconds * MAX_REPEATS < ROUND_MILLISECONDS;
  int repeats = brief ? MAX_REPEATS : 1 + (int)(ROUND_MILLISECONDS / c->milliseconds);
  /* An untimed run goes first, or the GPU's wait for the first launch would count. */
  bool launch_matters = graph || c->milliseconds < SLOWEST_LAUNCH_MILLISECONDS;
  cx_status status = launch_matters ? launch(t, c, graph) : CX_OK;
  if (status == CX_OK) status = time_runs(t, c, graph, repeats);
  cx_graph_destroy(graph);
  cx_release_scratch(stream, mark);
  return status;
}

static bool is_hopeless(const tuner *t, float milliseconds) {
  return t->count > 0 &&
         milliseconds > HOPELESS_RATIO * t->finalists[0].milliseconds + TIMER_NOISE_MILLISECONDS;
}

static cx_status qualify(tuner *t, const cx_engine_config *config, candidate *c) {
  CX_TRY(cx_build_plan(t->ctx, &t->conv, config, &c->plan));
  CX_TRY(launch(t, c, NULL)); /* loads its kernels */
  CX_TRY(time_runs(t, c, NULL, 1));
  /* Dropped before a capture, which takes seconds for a plan of thousands of kernels. */
  return is_hopeless(t, c->milliseconds - SLOWEST_LAUNCH_MILLISECONDS) ? CX_OK : time_round(t, c);
}

static void try_config(tuner *t, const cx_engine_config *config) {
  candidate c = {0};
  cx_status status = qualify(t, config, &c);
  if (status != CX_OK) {
    if (status == CX_NO_MEMORY) t->complete = false;
    if (c.plan) (void)cx_stream_synchronize(&t->ctx->stream);
    cx_destroy_plan(c.plan);
    return;
  }
  int place = t->count++;
  for (; place > 0 && c.milliseconds < t->finalists[place - 1].milliseconds; place--)
    t->finalists[place] = t->finalists[place - 1];
  t->finalists[place] = c;
  while (t->count > FINALISTS || is_hopeless(t, t->finalists[t->count - 1].milliseconds))
    cx_destroy_plan(t->finalists[--t->count].plan);
}

static float score(const candidate *c) {
  const cx_engine_config *config = &c->plan->config;
  return c->milliseconds * (config->fused ? 1 : UNFUSED_HANDICAP) *
         (config->api == CX_LEGACY_API ? LEGACY_HANDICAP : 1);
}

/* Rounds alternate between the finalists, so that a drifting clock favours none. */
static cx_status pick_finalist(tuner *t, cx_tuning *tuning) {
  if (t->count == 0) return cx_fail(CX_UNSUPPORTED, "no plan could be timed");
  for (int round = 0; round < ROUNDS; round++)
    for (int i = 0; i < t->count; i++) CX_TRY(time_round(t, &t->finalists[i]));
  candidate *best = &t->finalists[0];
  for (int i = 1; i < t->count; i++)
    if (score(&t->finalists[i]) < score(best)) best = &t->finalists[i];
  *tuning = (cx_tuning){best->plan, best->milliseconds, t->complete};
  best->plan = NULL;
  return CX_OK;
}

/* The scratch result is aligned as the real one is, since that decides which plans fit. */
static cx_status prepare(tuner *t) {
  cx_view *result = cx_conv_writable_result(&t->conv);
  void *scratch;
  CX_TRY(cx_scratch(&t->ctx->stream, cx_bytes(result) + MAX_ALIGNMENT, &scratch));
  result->data = (char *)scratch + (uintptr_t)result->data % MAX_ALIGNMENT;
  CX_TRY(cx_zero(&t->ctx->stream, result));
  CX_TRY(CX_CUDA(EventCreate, &t->start, 0));
  return CX_CUDA(EventCreate, &t->end, 0);
}

cx_status cx_autotune(cx_stream_context *ctx, const cx_conv *conv, const cx_engine_configs *configs,
                      cx_tuning *tuning) {
  tuner t = {.ctx = ctx, .conv = *conv, .complete = true};
  cx_stream *stream = &ctx->stream;
  cx_scratch_mark mark = stream->scratch;
  size_t peak = stream->scratch_peak;
  cx_status status = prepare(&t);
  for (int i = 0; status == CX_OK && i < configs->count; i++) try_config(&t, &configs->items[i]);
  if (status == CX_OK) status = pick_finalist(&t, tuning);

  cx_cuda->StreamSynchronize(stream->handle);
  while (t.count > 0) cx_destroy_plan(t.finalists[--t.count].plan);
  if (t.start) cx_cuda->EventDestroy(t.start);
  if (t.end) cx_cuda->EventDestroy(t.end);
  /* The other plans' workspaces are not needed again, by a CUDA graph or by the cache. */
  cx_release_scratch(stream, mark);
  if (stream->scratch_peak > peak + MAX_EXCESS_BYTES) cx_empty_cache(cx_ordinal(ctx));
  stream->scratch_peak = peak;
  return status;
}
