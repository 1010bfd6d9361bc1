#include "backends/stream_context.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "backends/backend.h"
#include "loader/load.h"

enum { DESCRIPTOR_CAPACITY = 4096, PLAN_CAPACITY = 2048, REPLAY_CAPACITY = 1024 };

static atomic_int open_gpu_lanes;

void cx_ctx_open_cpu(cx_stream_context *ctx) {
  *ctx = (cx_stream_context){.backend = &cx_cpu_backend, .device = CX_HOST};
}

cx_status cx_ctx_open_gpu(cx_stream_context *ctx, const cx_driver *driver, const cx_cudnn *cudnn,
                          int device, CUstream stream) {
  *ctx = (cx_stream_context){.backend = &cx_gpu_backend,
                             .device = device,
                             .driver = driver,
                             .cudnn = cudnn,
                             .home_stream = stream,
                             .stream = stream,
                             .descriptors = {.capacity = DESCRIPTOR_CAPACITY, .owner = ctx},
                             .plans = {.capacity = PLAN_CAPACITY, .owner = ctx},
                             .replays = {.capacity = REPLAY_CAPACITY, .owner = ctx}};
  CX_TRY(cx_driver_describe(driver, device, &ctx->gpu));
  CX_TRY(CX_DRIVER(driver, DeviceGet, &ctx->driver_device, device));
  CX_TRY(CX_DRIVER(driver, DevicePrimaryCtxRetain, &ctx->context, ctx->driver_device));
  open_gpu_lanes++;
  return CX_OK;
}

bool cx_ctx_is_alone(const cx_stream_context *ctx) {
  return !ctx->has_company && open_gpu_lanes == 1;
}

/* cuDNN waits for the whole GPU here, which would void another thread's capture. */
static void destroy_handle(const cx_stream_context *ctx, cudnnHandle_t handle) {
  cx_process_lock();
  ctx->cudnn->Destroy(handle);
  cx_process_unlock();
}

void cx_ctx_close(cx_stream_context *ctx) {
  bool switched;
  if (ctx->device != CX_HOST) open_gpu_lanes--;
  /* If the driver has gone, as it may have at exit, so has everything that we held in it. */
  if (cx_ctx_enter(ctx, &switched) != CX_OK) return;
  (void)cx_ctx_synchronize(ctx);
  cx_ctx_release_memory(ctx);
  cx_cache_clear(&ctx->replays);
  cx_cache_clear(&ctx->plans);
  cx_cache_clear(&ctx->descriptors);
  if (ctx->handle) destroy_handle(ctx, ctx->handle);
  cx_ctx_leave(ctx, switched);
  if (ctx->device != CX_HOST) ctx->driver->DevicePrimaryCtxRelease(ctx->driver_device);
}

cx_status cx_ctx_enter(cx_stream_context *ctx, bool *switched) {
  *switched = false;
  if (ctx->device != CX_HOST) {
    CUcontext current;
    CX_TRY(cx_driver_check_fork(ctx->driver));
    CX_TRY(CX_DRIVER(ctx->driver, CtxGetCurrent, &current));
    if (current != ctx->context) {
      CX_TRY(CX_DRIVER(ctx->driver, CtxPushCurrent, ctx->context));
      *switched = true;
    }
  }
  ctx->depth++;
  return CX_OK;
}

void cx_ctx_leave(cx_stream_context *ctx, bool switched) {
  CUcontext left;
  ctx->depth--;
  /* A second try, since failing here would leave the caller on our device. */
  if (switched && ctx->driver->CtxPopCurrent(&left) != 0) ctx->driver->CtxPopCurrent(&left);
}

/* Reclaiming runs finalizers. Any work of theirs gets a workspace of its own. */
static void reclaim_around_workspace(cx_stream_context *ctx) {
  cx_memory held = ctx->workspace;
  ctx->workspace = (cx_memory){0};
  cx_ctx_vacate_workspace(ctx);
  if (held.data) ctx->memory_epoch++; /* a captured graph would still write to it */
  ctx->reclaim(ctx->owner);
  cx_ctx_release_workspace(ctx);
  ctx->workspace = held;
  ctx->workspace_in_use = true;
}

static bool worth_retrying(cx_stream_context *ctx, cx_status status) {
  if (status != CX_NO_MEMORY || !ctx->reclaim) return false;
  if (ctx->workspace_in_use)
    reclaim_around_workspace(ctx);
  else
    ctx->reclaim(ctx->owner);
  return true;
}

/* A new handle is on the default stream. */
static cx_status create_handle(cx_stream_context *ctx) {
  CX_TRY(cx_load_gpu_libraries());
  cudnnHandle_t handle;
  cx_status status = CX_CUDNN(ctx->cudnn, Create, &handle);
  /* A full GPU makes this call fail under several statuses. */
  if (status != CX_OK && worth_retrying(ctx, CX_NO_MEMORY))
    status = CX_CUDNN(ctx->cudnn, Create, &handle);
  CX_TRY(status);
  ctx->handle = handle;
  return CX_OK;
}

cx_status cx_ctx_open_handle(cx_stream_context *ctx) {
  if (ctx->device == CX_HOST) return CX_OK;
  if (!ctx->handle) CX_TRY(create_handle(ctx));
  if (ctx->handle_stream == ctx->stream) return CX_OK;
  CX_TRY(CX_CUDNN(ctx->cudnn, SetStream, ctx->handle, ctx->stream));
  ctx->handle_stream = ctx->stream;
  return CX_OK;
}

cx_status cx_ctx_synchronize(cx_stream_context *ctx) {
  if (ctx->device == CX_HOST) return CX_OK;
  CX_TRY(CX_DRIVER(ctx->driver, StreamSynchronize, ctx->home_stream));
  ctx->pinned_in_flight = 0;
  return CX_OK;
}

static cx_status allocate_once(cx_stream_context *ctx, size_t bytes, bool pinned, void **data) {
  cx_status status = CX_OK;
  *data = NULL;
  if (ctx->device == CX_HOST) {
    *data = malloc(bytes);
    if (!*data) status = cx_fail(CX_NO_MEMORY, "out of host memory");
  } else if (pinned) {
    status = CX_DRIVER(ctx->driver, MemAllocHost, data, bytes);
  } else {
    CUdeviceptr address = 0;
    status = CX_DRIVER(ctx->driver, MemAlloc, &address, bytes);
    *data = (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
  }
  if (status == CX_OK) return CX_OK;
  *data = NULL;
  return cx_fail(status, "cannot allocate %zu bytes%s on %s: %s", bytes,
                 pinned ? " of staging memory for work" : "", cx_device_text(ctx->device).text,
                 cx_message());
}

static cx_status allocate(cx_stream_context *ctx, size_t bytes, bool pinned, void **data) {
  cx_status status = allocate_once(ctx, bytes, pinned, data);
  return worth_retrying(ctx, status) ? allocate_once(ctx, bytes, pinned, data) : status;
}

cx_status cx_ctx_allocate(cx_stream_context *ctx, size_t bytes, void **data) {
  return allocate(ctx, bytes, false, data);
}

void cx_ctx_free(cx_stream_context *ctx, void *data) {
  if (ctx->device == CX_HOST)
    free(data);
  else if (data)
    ctx->driver->MemFree((uintptr_t)data);
}

static void release_buffer(cx_stream_context *ctx, cx_memory *buffer, bool pinned) {
  if (!buffer->data) return;
  /* Queued work may still use it. An error here is reported by the next call. */
  if (ctx->device != CX_HOST) ctx->driver->StreamSynchronize(ctx->home_stream);
  if (pinned && ctx->device != CX_HOST)
    ctx->driver->MemFreeHost(buffer->data);
  else
    cx_ctx_free(ctx, buffer->data);
  *buffer = (cx_memory){0};
  ctx->memory_epoch++;
}

static cx_status grow_buffer(cx_stream_context *ctx, cx_memory *buffer, size_t bytes, bool pinned) {
  if (bytes <= buffer->bytes) return CX_OK;
  release_buffer(ctx, buffer, pinned);
  void *data;
  CX_TRY(allocate(ctx, bytes, pinned, &data));
  release_buffer(ctx, buffer, pinned); /* a finalizer may have used the lane meanwhile */
  *buffer = (cx_memory){data, bytes};
  return CX_OK;
}

cx_status cx_ctx_reserve_workspace(cx_stream_context *ctx, size_t bytes) {
  ctx->workspace_in_use = true;
  return grow_buffer(ctx, &ctx->workspace, bytes, false);
}

static cx_status take_buffer(cx_stream_context *ctx, cx_memory_stack *stack, size_t bytes,
                             void **data) {
  if (stack->used == CX_MAX_TEMPORARIES)
    return cx_fail(CX_FAILED, "an operation needed over %d temporaries", CX_MAX_TEMPORARIES);
  cx_memory *buffer = &stack->buffers[stack->used++];
  cx_status status = grow_buffer(ctx, buffer, bytes, stack == &ctx->pinned);
  if (status != CX_OK) stack->used--;
  *data = buffer->data;
  return status;
}

cx_status cx_ctx_temporary(cx_stream_context *ctx, size_t bytes, void **data) {
  return take_buffer(ctx, &ctx->temporaries, bytes, data);
}

cx_status cx_ctx_temporary_like(cx_stream_context *ctx, const cx_view *shape, bool channels_last,
                                cx_view *view) {
  *view = cx_contiguous_view(NULL, shape->type, ctx->device, shape->rank, shape->size);
  if (channels_last) cx_set_channels_last_strides(view);
  return cx_ctx_temporary(ctx, cx_bytes(view), &view->data);
}

cx_status cx_ctx_pinned(cx_stream_context *ctx, size_t bytes, void **data) {
  /* A graph would read the buffer at each launch, when it holds something else. */
  if (cx_ctx_is_capturing(ctx))
    return cx_fail(CX_UNSUPPORTED, "a transfer from the host cannot be recorded");
  if (ctx->pinned.used < ctx->pinned_in_flight) CX_TRY(cx_ctx_synchronize(ctx));
  CX_TRY(take_buffer(ctx, &ctx->pinned, bytes, data));
  ctx->pinned_in_flight = ctx->pinned.used;
  return CX_OK;
}

void cx_ctx_release_workspace(cx_stream_context *ctx) {
  release_buffer(ctx, &ctx->workspace, false);
}

void cx_ctx_release_spare_buffers(cx_stream_context *ctx) {
  for (int i = ctx->temporaries.used; i < CX_MAX_TEMPORARIES; i++)
    release_buffer(ctx, &ctx->temporaries.buffers[i], false);
  for (int i = ctx->pinned.used; i < CX_MAX_TEMPORARIES; i++)
    release_buffer(ctx, &ctx->pinned.buffers[i], true);
}

void cx_ctx_release_memory(cx_stream_context *ctx) {
  cx_ctx_release_workspace(ctx);
  cx_ctx_release_spare_buffers(ctx);
}
