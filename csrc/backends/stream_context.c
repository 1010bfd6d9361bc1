#include "backends/stream_context.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "backends/backend.h"
#include "loader/load.h"

enum { DESCRIPTOR_CAPACITY = 4096, PLAN_CAPACITY = 2048, REPLAY_CAPACITY = 1024 };

static atomic_int open_gpu_lanes;

void cx_lane_open_cpu(cx_lane *lane) {
  *lane = (cx_lane){.engine = &cx_cpu_engine, .device = CX_HOST};
}

cx_status cx_lane_open_gpu(cx_lane *lane, const cx_driver *driver, const cx_cudnn *cudnn,
                           int device, cx_stream stream) {
  *lane = (cx_lane){.engine = &cx_gpu_engine,
                    .device = device,
                    .driver = driver,
                    .cudnn = cudnn,
                    .home_stream = stream,
                    .stream = stream,
                    .descriptors = {.capacity = DESCRIPTOR_CAPACITY, .owner = lane},
                    .plans = {.capacity = PLAN_CAPACITY, .owner = lane},
                    .replays = {.capacity = REPLAY_CAPACITY, .owner = lane}};
  CX_TRY(cx_driver_describe(driver, device, &lane->gpu));
  CX_TRY(CX_DRIVER(driver, DeviceGet, &lane->driver_device, device));
  CX_TRY(CX_DRIVER(driver, DevicePrimaryCtxRetain, &lane->context, lane->driver_device));
  open_gpu_lanes++;
  return CX_OK;
}

bool cx_lane_is_alone(const cx_lane *lane) {
  return !lane->has_company && open_gpu_lanes == 1;
}

/* cuDNN waits for the whole GPU here, which would void another thread's capture. */
static void destroy_handle(const cx_lane *lane, cx_handle handle) {
  cx_process_lock();
  lane->cudnn->Destroy(handle);
  cx_process_unlock();
}

void cx_lane_close(cx_lane *lane) {
  bool switched;
  if (lane->device != CX_HOST) open_gpu_lanes--;
  /* If the driver has gone, as it may have at exit, so has everything that we held in it. */
  if (cx_lane_enter(lane, &switched) != CX_OK) return;
  (void)cx_lane_synchronize(lane);
  cx_lane_release_memory(lane);
  cx_cache_clear(&lane->replays);
  cx_cache_clear(&lane->plans);
  cx_cache_clear(&lane->descriptors);
  if (lane->handle) destroy_handle(lane, lane->handle);
  cx_lane_leave(lane, switched);
  if (lane->device != CX_HOST) lane->driver->DevicePrimaryCtxRelease(lane->driver_device);
}

cx_status cx_lane_enter(cx_lane *lane, bool *switched) {
  *switched = false;
  if (lane->device != CX_HOST) {
    cx_gpu_context current;
    CX_TRY(cx_driver_check_fork(lane->driver));
    CX_TRY(CX_DRIVER(lane->driver, CtxGetCurrent, &current));
    if (current != lane->context) {
      CX_TRY(CX_DRIVER(lane->driver, CtxPushCurrent, lane->context));
      *switched = true;
    }
  }
  lane->depth++;
  return CX_OK;
}

void cx_lane_leave(cx_lane *lane, bool switched) {
  cx_gpu_context left;
  lane->depth--;
  /* A second try, since failing here would leave the caller on our device. */
  if (switched && lane->driver->CtxPopCurrent(&left) != 0) lane->driver->CtxPopCurrent(&left);
}

/* Reclaiming runs finalizers. Any work of theirs gets a workspace of its own. */
static void reclaim_around_workspace(cx_lane *lane) {
  cx_memory held = lane->workspace;
  lane->workspace = (cx_memory){0};
  cx_lane_vacate_workspace(lane);
  if (held.data) lane->memory_epoch++; /* a captured graph would still write to it */
  lane->reclaim(lane->owner);
  cx_lane_release_workspace(lane);
  lane->workspace = held;
  lane->workspace_in_use = true;
}

static bool worth_retrying(cx_lane *lane, cx_status status) {
  if (status != CX_NO_MEMORY || !lane->reclaim) return false;
  if (lane->workspace_in_use)
    reclaim_around_workspace(lane);
  else
    lane->reclaim(lane->owner);
  return true;
}

/* A new handle is on the default stream. */
static cx_status create_handle(cx_lane *lane) {
  CX_TRY(cx_load_gpu_libraries());
  cx_handle handle;
  cx_status status = CX_CUDNN(lane->cudnn, Create, &handle);
  /* A full GPU makes this call fail under several statuses. */
  if (status != CX_OK && worth_retrying(lane, CX_NO_MEMORY))
    status = CX_CUDNN(lane->cudnn, Create, &handle);
  CX_TRY(status);
  lane->handle = handle;
  return CX_OK;
}

cx_status cx_lane_open_handle(cx_lane *lane) {
  if (lane->device == CX_HOST) return CX_OK;
  if (!lane->handle) CX_TRY(create_handle(lane));
  if (lane->handle_stream == lane->stream) return CX_OK;
  CX_TRY(CX_CUDNN(lane->cudnn, SetStream, lane->handle, lane->stream));
  lane->handle_stream = lane->stream;
  return CX_OK;
}

cx_status cx_lane_synchronize(cx_lane *lane) {
  if (lane->device == CX_HOST) return CX_OK;
  CX_TRY(CX_DRIVER(lane->driver, StreamSynchronize, lane->home_stream));
  lane->pinned_in_flight = 0;
  return CX_OK;
}

static cx_status allocate_once(cx_lane *lane, size_t bytes, bool pinned, void **data) {
  cx_status status = CX_OK;
  *data = NULL;
  if (lane->device == CX_HOST) {
    *data = malloc(bytes);
    if (!*data) status = cx_fail(CX_NO_MEMORY, "out of host memory");
  } else if (pinned) {
    status = CX_DRIVER(lane->driver, MemAllocHost, data, bytes);
  } else {
    cx_address address = 0;
    status = CX_DRIVER(lane->driver, MemAlloc, &address, bytes);
    *data = (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
  }
  if (status == CX_OK) return CX_OK;
  *data = NULL;
  return cx_fail(status, "cannot allocate %zu bytes%s on %s: %s", bytes,
                 pinned ? " of staging memory for work" : "", cx_device_text(lane->device).text,
                 cx_message());
}

static cx_status allocate(cx_lane *lane, size_t bytes, bool pinned, void **data) {
  cx_status status = allocate_once(lane, bytes, pinned, data);
  return worth_retrying(lane, status) ? allocate_once(lane, bytes, pinned, data) : status;
}

cx_status cx_lane_allocate(cx_lane *lane, size_t bytes, void **data) {
  return allocate(lane, bytes, false, data);
}

void cx_lane_free(cx_lane *lane, void *data) {
  if (lane->device == CX_HOST)
    free(data);
  else if (data)
    lane->driver->MemFree((uintptr_t)data);
}

static void release_buffer(cx_lane *lane, cx_memory *buffer, bool pinned) {
  if (!buffer->data) return;
  /* Queued work may still use it. An error here is reported by the next call. */
  if (lane->device != CX_HOST) lane->driver->StreamSynchronize(lane->home_stream);
  if (pinned && lane->device != CX_HOST)
    lane->driver->MemFreeHost(buffer->data);
  else
    cx_lane_free(lane, buffer->data);
  *buffer = (cx_memory){0};
  lane->memory_epoch++;
}

static cx_status grow_buffer(cx_lane *lane, cx_memory *buffer, size_t bytes, bool pinned) {
  if (bytes <= buffer->bytes) return CX_OK;
  release_buffer(lane, buffer, pinned);
  void *data;
  CX_TRY(allocate(lane, bytes, pinned, &data));
  release_buffer(lane, buffer, pinned); /* a finalizer may have used the lane meanwhile */
  *buffer = (cx_memory){data, bytes};
  return CX_OK;
}

cx_status cx_lane_reserve_workspace(cx_lane *lane, size_t bytes) {
  lane->workspace_in_use = true;
  return grow_buffer(lane, &lane->workspace, bytes, false);
}

static cx_status take_buffer(cx_lane *lane, cx_memory_stack *stack, size_t bytes, void **data) {
  if (stack->used == CX_MAX_TEMPORARIES)
    return cx_fail(CX_FAILED, "an operation needed over %d temporaries", CX_MAX_TEMPORARIES);
  cx_memory *buffer = &stack->buffers[stack->used++];
  cx_status status = grow_buffer(lane, buffer, bytes, stack == &lane->pinned);
  if (status != CX_OK) stack->used--;
  *data = buffer->data;
  return status;
}

cx_status cx_lane_temporary(cx_lane *lane, size_t bytes, void **data) {
  return take_buffer(lane, &lane->temporaries, bytes, data);
}

cx_status cx_lane_temporary_like(cx_lane *lane, const cx_view *shape, bool channels_last,
                                 cx_view *view) {
  *view = cx_contiguous_view(NULL, shape->type, lane->device, shape->rank, shape->size);
  if (channels_last) cx_set_channels_last_strides(view);
  return cx_lane_temporary(lane, cx_bytes(view), &view->data);
}

cx_status cx_lane_pinned(cx_lane *lane, size_t bytes, void **data) {
  /* A graph would read the buffer at each launch, when it holds something else. */
  if (cx_lane_is_capturing(lane))
    return cx_fail(CX_UNSUPPORTED, "a transfer from the host cannot be recorded");
  if (lane->pinned.used < lane->pinned_in_flight) CX_TRY(cx_lane_synchronize(lane));
  CX_TRY(take_buffer(lane, &lane->pinned, bytes, data));
  lane->pinned_in_flight = lane->pinned.used;
  return CX_OK;
}

void cx_lane_release_workspace(cx_lane *lane) {
  release_buffer(lane, &lane->workspace, false);
}

void cx_lane_release_spare_buffers(cx_lane *lane) {
  for (int i = lane->temporaries.used; i < CX_MAX_TEMPORARIES; i++)
    release_buffer(lane, &lane->temporaries.buffers[i], false);
  for (int i = lane->pinned.used; i < CX_MAX_TEMPORARIES; i++)
    release_buffer(lane, &lane->pinned.buffers[i], true);
}

void cx_lane_release_memory(cx_lane *lane) {
  cx_lane_release_workspace(lane);
  cx_lane_release_spare_buffers(lane);
}
