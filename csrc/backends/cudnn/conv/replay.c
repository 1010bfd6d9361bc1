#include "backends/cudnn/conv/replay.h"

#include <stdlib.h>

#include "cuda/graph.h"

/* A capture costs about as much as this many launches. */
enum { USES_BEFORE_CAPTURE = 16 };
/* Unless it is depthwise, cuDNN may launch kernels for each group: too many to capture. */
enum { MAX_GROUPS = 32 };
enum { MAX_BYTES = 32 << 20 };

/* The scratch memory is taken for each launch and is part of the key, so a graph holds none. */
typedef struct {
  const void *plan, *x, *w, *y, *bias, *residual, *scratch;
  double alpha, beta;
} replay_key;

typedef struct {
  CUgraphExec graph;
  int uses;
} replay;

/* During a capture, any other thread that waits for the whole GPU gets an error. The user asked
 * for no capture here, so there is none where such a thread may exist. */
bool cx_should_replay(const cx_stream_context *ctx, const cx_conv *conv) {
  if (ctx->shared_with_cutorch || cx_gpu_stream_count() > 1 || !cx_can_capture(ctx)) return false;
  if (conv->geometry.groups > MAX_GROUPS && conv->w.size[1] > 1) return false;
  return cx_bytes(&conv->x) + cx_bytes(&conv->w) + cx_bytes(&conv->y) <= MAX_BYTES;
}

typedef struct {
  const cx_conv *conv;
  cx_plan *plan;
} planned_conv;

static cx_status run_plan(cx_stream_context *ctx, void *arguments) {
  const planned_conv *planned = arguments;
  CX_TRY(cx_start_plan(ctx, planned->conv, planned->plan));
  return cx_finish_plan(ctx, planned->conv, planned->plan);
}

CUgraphExec cx_capture_plan(cx_stream_context *ctx, const cx_conv *conv, cx_plan *plan,
                            void *scratch) {
  CUgraphExec graph = NULL;
  (void)cx_capture(ctx, scratch, plan->scratch_bytes, run_plan, &(planned_conv){conv, plan},
                   &graph);
  return graph;
}

static void release_replay(void *ctx, void *value) {
  (void)ctx;
  cx_graph_destroy(((replay *)value)->graph);
  free(value);
}

CUgraphExec cx_find_replay(cx_stream_context *ctx, const cx_conv *conv, cx_plan *plan) {
  void *scratch;
  if (!cx_should_replay(ctx, conv)) return NULL;
  if (cx_scratch(&ctx->stream, plan->scratch_bytes, &scratch) != CX_OK) return NULL;
  replay_key key = {plan,
                    conv->x.data,
                    conv->w.data,
                    conv->y.data,
                    conv->bias.rank ? conv->bias.data : NULL,
                    conv->residual.rank ? conv->residual.data : NULL,
                    scratch,
                    conv->alpha,
                    conv->beta};
  replay *found = cx_cache_find(&ctx->replays, &key, sizeof key);
  if (!found) {
    found = calloc(1, sizeof *found);
    if (!found || cx_cache_add(&ctx->replays, &key, sizeof key, found, release_replay) != CX_OK)
      return NULL;
  }
  if (found->uses < USES_BEFORE_CAPTURE && ++found->uses == USES_BEFORE_CAPTURE)
    found->graph = cx_capture_plan(ctx, conv, plan, scratch);
  return found->graph;
}
