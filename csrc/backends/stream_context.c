#include "backends/stream_context.h"

#include "backends/backend.h"
#include "cuda/graph.h"
#include "loader/cublas.h"
#include "loader/load.h"

enum { MAX_DESCRIPTORS = 4096, MAX_PLANS = 2048, MAX_REPLAYS = 1024 };

cx_status cx_open_stream_context(cx_stream_context *ctx, int ordinal, CUstream handle,
                                 cx_collector *collector) {
  *ctx = (cx_stream_context){.backend = ordinal == CX_HOST ? &cx_cpu_backend : &cx_gpu_backend,
                             .descriptors = {.capacity = MAX_DESCRIPTORS, .owner = ctx},
                             .plans = {.capacity = MAX_PLANS, .owner = ctx},
                             .replays = {.capacity = MAX_REPLAYS, .owner = ctx}};
  return cx_stream_open(&ctx->stream, ordinal, handle, collector);
}

static void drop_caches(cx_stream_context *ctx) {
  cx_cache_clear(&ctx->replays);
  cx_cache_clear(&ctx->plans);
  cx_cache_clear(&ctx->descriptors);
}

cx_status cx_clear_caches(cx_stream_context *ctx) {
  cx_scope scope;
  CX_TRY(cx_scope_begin(&scope, &ctx->stream));
  cx_status status = cx_stream_drain(&ctx->stream);
  if (status == CX_OK) drop_caches(ctx);
  return cx_scope_end(&scope, status);
}

void cx_close_stream_context(cx_stream_context *ctx) {
  bool pushed;
  /* If the driver has gone, as it may have at exit, so has all that cuDNN held in it. */
  if (ctx->handle && cx_device_enter(&ctx->stream.device, &pushed) == CX_OK) {
    drop_caches(ctx);
    cx_process_lock(); /* cuDNN waits for the whole GPU here, which would void a capture */
    ctx->cudnn->Destroy(ctx->handle);
    cx_process_unlock();
    cx_device_leave(pushed);
  }
  if (ctx->cublas_handle && cx_device_enter(&ctx->stream.device, &pushed) == CX_OK) {
    cx_process_lock(); /* so does cuBLAS */
    ctx->cublas->Destroy(ctx->cublas_handle);
    cx_process_unlock();
    cx_device_leave(pushed);
  }
  cx_stream_close(&ctx->stream);
}

cx_status cx_find_cudnn(cx_stream_context *ctx) {
  cx_runtime runtime;
  if (ctx->cudnn) return CX_OK;
  CX_TRY(cx_load(&runtime));
  ctx->cudnn = runtime.cudnn;
  return ctx->cudnn ? CX_OK : cx_fail(CX_FAILED, "CUDNNX_DEVICE is cpu, so there is no cuDNN");
}

/* A new handle is on the default stream. */
static cx_status create_handle(cx_stream_context *ctx) {
  CX_TRY(cx_find_cudnn(ctx));
  CX_TRY(cx_load_gpu_libraries());
  cudnnHandle_t handle;
  if (CX_CUDNN(ctx->cudnn, Create, &handle) != CX_OK) {
    /* A full GPU makes this call fail under several statuses. */
    cx_reclaim_memory(cx_ordinal(ctx), ctx->stream.collector);
    CX_TRY(CX_CUDNN(ctx->cudnn, Create, &handle));
  }
  ctx->handle = handle;
  return CX_OK;
}

static cx_status follow_stream(cx_stream_context *ctx) {
  if (!ctx->handle || ctx->handle_stream == ctx->stream.handle) return CX_OK;
  CX_TRY(CX_CUDNN(ctx->cudnn, SetStream, ctx->handle, ctx->stream.handle));
  ctx->handle_stream = ctx->stream.handle;
  return CX_OK;
}

cx_status cx_open_cudnn(cx_stream_context *ctx) {
  if (!ctx->handle) CX_TRY(create_handle(ctx));
  return follow_stream(ctx);
}

cx_status cx_find_cublas(cx_stream_context *ctx) {
  if (ctx->cublas) return CX_OK;
  return cx_cublas_open(cx_cuda->version, ctx->stream.gpu.capability, &ctx->cublas);
}

cx_status cx_open_cublas(cx_stream_context *ctx) {
  if (ctx->cublas_handle) return CX_OK;
  CX_TRY(cx_find_cublas(ctx));
  cublasHandle_t handle;
  if (CX_CUBLAS(ctx->cublas, Create, &handle) != CX_OK) {
    cx_reclaim_memory(cx_ordinal(ctx), ctx->stream.collector);
    CX_TRY(CX_CUBLAS(ctx->cublas, Create, &handle));
  }
  ctx->cublas_handle = handle;
  return CX_OK;
}

bool cx_can_capture(const cx_stream_context *ctx) {
  return cx_ordinal(ctx) != CX_HOST && cx_driver_has_graphs() && !cx_is_capturing(&ctx->stream) &&
         (!ctx->handle || ctx->cudnn->can.stream_capture);
}

cx_status cx_capture(cx_stream_context *ctx, void *scratch, size_t bytes, cx_work work,
                     void *arguments, CUgraphExec *graph) {
  cx_stream *stream = &ctx->stream;
  cx_failure failure = {0};
  CX_TRY(cx_use_capture_stream(stream));
  cx_note_failure(&failure, follow_stream(ctx));
  if (failure.status == CX_OK) cx_note_failure(&failure, cx_begin_capture(stream, scratch, bytes));
  if (failure.status == CX_OK) {
    cx_note_failure(&failure, work(ctx, arguments));
    cx_note_failure(&failure, cx_end_capture(stream, failure.status == CX_OK ? graph : NULL));
  }
  CUstream captured = stream->handle;
  stream->handle = stream->home;
  /* At once, since the caller or the raw layer goes on to use the handle. */
  if (follow_stream(ctx) != CX_OK) (void)follow_stream(ctx);
  cx_cuda->StreamDestroy(captured);
  return cx_report_failure(&failure);
}
