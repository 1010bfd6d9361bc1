#include "backends/cudnn/conv/replay.h"

#include <stdlib.h>

/* A capture costs about as much as this many launches. */
enum { USES_BEFORE_CAPTURE = 16 };
/* Unless it is depthwise, cuDNN may launch kernels for each group: too many to capture. */
enum { MAX_GROUPS = 32 };
static const size_t MAX_BYTES = (size_t)32 << 20;

/* A dropped plan or buffer changes the lane's memory_epoch, so an address here cannot go stale. */
typedef struct {
  const void *plan, *x, *w, *y, *bias, *residual;
  double alpha, beta;
  int64_t temporaries_in_use;
} replay_key;

typedef struct {
  cx_recording recording;
  int uses;
} replay;

/* A thread that waits for the whole GPU fails during any capture, and nobody asked for this one. */
bool cx_can_replay(const cx_stream_context *ctx, const cx_conv *conv) {
  if (conv->geometry.groups > MAX_GROUPS && conv->w.size[1] > 1) return false;
  return cx_can_record(ctx) && cx_ctx_is_alone(ctx) && !cx_ctx_is_capturing(ctx);
}

bool cx_is_replayed_by_size(const cx_conv *conv) {
  return cx_bytes(&conv->x) + cx_bytes(&conv->w) + cx_bytes(&conv->y) <= MAX_BYTES;
}

static bool wants_replay(const cx_conv *conv, const cx_plan *plan) {
  if (plan->config.launch == CX_LAUNCH_BY_SIZE) return cx_is_replayed_by_size(conv);
  return plan->config.launch == CX_LAUNCH_AS_GRAPH;
}

void cx_record_plan(cx_stream_context *ctx, const cx_conv *conv, cx_plan *plan,
                    cx_recording *recording) {
  cx_recording_rehearse(recording, ctx);
  if (cx_recording_begin(ctx) != CX_OK) return;
  bool ran = cx_run_plan(ctx, conv, plan) == CX_OK;
  (void)cx_recording_end(recording, ctx, ran);
}

static void release_replay(void *ctx, void *value) {
  (void)ctx;
  cx_recording_clear(&((replay *)value)->recording);
  free(value);
}

const cx_recording *cx_find_replay(cx_stream_context *ctx, const cx_conv *conv, cx_plan *plan) {
  if (!cx_can_replay(ctx, conv) || !wants_replay(conv, plan)) return NULL;
  replay_key key = {plan,
                    conv->x.data,
                    conv->w.data,
                    conv->y.data,
                    conv->bias.rank ? conv->bias.data : NULL,
                    conv->residual.rank ? conv->residual.data : NULL,
                    conv->alpha,
                    conv->beta,
                    ctx->temporaries.used};
  replay *found = cx_cache_find(&ctx->replays, &key, sizeof key);
  if (!found) {
    found = calloc(1, sizeof *found);
    if (!found || cx_cache_add(&ctx->replays, &key, sizeof key, found, release_replay) != CX_OK)
      return NULL;
  }
  if (!cx_recording_is_current(&found->recording, ctx)) {
    cx_recording_rehearse(&found->recording, ctx);
    found->uses = 0;
  }
  if (found->uses < USES_BEFORE_CAPTURE && ++found->uses == USES_BEFORE_CAPTURE)
    cx_record_plan(ctx, conv, plan, &found->recording);
  return found->recording.launcher ? &found->recording : NULL;
}
