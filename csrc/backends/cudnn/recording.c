#include "backends/cudnn/recording.h"

bool cx_can_record(const cx_stream_context *ctx) {
  return ctx->device != CX_HOST && ctx->cudnn->can.stream_capture &&
         ctx->driver->GraphInstantiateWithFlags;
}

void cx_recording_clear(cx_recording *recording) {
  /* The driver lets launches that are under way finish. */
  if (recording->launcher) recording->driver->GraphExecDestroy(recording->launcher);
  *recording = (cx_recording){0};
}

void cx_recording_rehearse(cx_recording *recording, const cx_stream_context *ctx) {
  cx_recording_clear(recording);
  recording->ctx = ctx;
  recording->memory_epoch = ctx->memory_epoch;
  recording->driver = ctx->driver;
}

bool cx_recording_is_current(const cx_recording *recording, const cx_stream_context *ctx) {
  return recording->ctx == ctx && recording->memory_epoch == ctx->memory_epoch;
}

static cx_status use_stream(cx_stream_context *ctx, CUstream stream) {
  ctx->stream = stream;
  return cx_ctx_open_handle(ctx);
}

static cx_status give_stream_back(cx_stream_context *ctx) {
  CUstream borrowed = ctx->stream;
  cx_status status = use_stream(ctx, ctx->home_stream);
  if (status != CX_OK) status = cx_ctx_open_handle(ctx); /* the caller may go on to use it */
  ctx->driver->StreamDestroy(borrowed);
  return status;
}

/* The default stream cannot be captured, so the lane borrows a new one. The two flags leave other
 * threads free to use the GPU meanwhile. */
cx_status cx_recording_begin(cx_stream_context *ctx) {
  enum { NON_BLOCKING = 1, RELAXED_CAPTURE = 2 };
  CUstream borrowed;
  CX_TRY(cx_ctx_open_handle(ctx));
  CX_TRY(CX_DRIVER(ctx->driver, StreamCreate, &borrowed, NON_BLOCKING));
  cx_status status = use_stream(ctx, borrowed);
  cx_process_lock(); /* until the capture ends: no other thread may destroy a handle meanwhile */
  if (status == CX_OK)
    status = CX_DRIVER(ctx->driver, StreamBeginCapture, borrowed, RELAXED_CAPTURE);
  if (status != CX_OK) cx_process_unlock();
  if (status != CX_OK) CX_TRY(give_stream_back(ctx));
  return status;
}

cx_status cx_recording_end(cx_recording *recording, cx_stream_context *ctx, bool keep) {
  const cx_driver *driver = ctx->driver;
  CUgraph graph = NULL;
  CUgraphExec launcher = NULL;
  cx_status status = CX_DRIVER(driver, StreamEndCapture, ctx->stream, &graph);
  cx_process_unlock();
  cx_status restored = give_stream_back(ctx);
  if (status == CX_OK) status = restored;
  if (status == CX_OK && !cx_recording_is_current(recording, ctx))
    status = cx_fail(CX_FAILED, "memory moved during the capture");
  if (status == CX_OK && keep)
    status = CX_DRIVER(driver, GraphInstantiateWithFlags, &launcher, graph, 0);
  if (graph) driver->GraphDestroy(graph);
  if (status == CX_OK) recording->launcher = launcher;
  return status;
}

cx_status cx_recording_launch(const cx_recording *recording, cx_stream_context *ctx) {
  return CX_DRIVER(ctx->driver, GraphLaunch, recording->launcher, ctx->stream);
}
