#include "cuda/event.h"

#include "base/os.h"

enum { CU_EVENT_DISABLE_TIMING = 2, CUDA_ERROR_NOT_READY = 600 };

static cx_status refuse_capture(const cx_stream *stream) {
  if (!cx_is_capturing(stream)) return CX_OK;
  return cx_fail(CX_UNSUPPORTED, "work that spans streams cannot be captured");
}

cx_status cx_event_record(cx_event *event, const cx_stream *stream) {
  bool pushed = false;
  CUevent handle = NULL;
  event->handle = NULL;
  CX_TRY(refuse_capture(stream));
  CX_TRY(cx_device_open(&event->device, stream->device.ordinal));
  cx_status status = cx_device_enter(&event->device, &pushed);
  if (status == CX_OK) status = CX_CUDA(EventCreate, &handle, CU_EVENT_DISABLE_TIMING);
  if (status == CX_OK) event->handle = handle;
  if (status == CX_OK) status = CX_CUDA(EventRecord, handle, stream->handle);
  cx_device_leave(pushed);
  if (!event->handle) cx_device_close(&event->device);
  if (status != CX_OK) cx_event_destroy(event);
  return status;
}

void cx_event_destroy(cx_event *event) {
  if (!event->handle) return;
  if (cx_cuda->forks == cx_fork_count()) cx_cuda->EventDestroy(event->handle);
  cx_device_close(&event->device);
  event->handle = NULL;
}

/* These two hold the process lock, since they would void another thread's capture. */

bool cx_event_is_reached(const cx_event *event) {
  cx_process_lock();
  bool reached = cx_cuda->EventQuery(event->handle) != CUDA_ERROR_NOT_READY;
  cx_process_unlock();
  return reached;
}

void cx_event_synchronize(const cx_event *event) {
  cx_process_lock();
  cx_cuda->EventSynchronize(event->handle);
  cx_process_unlock();
}

cx_status cx_stream_wait_event(const cx_stream *stream, const cx_event *event) {
  bool pushed;
  CX_TRY(refuse_capture(stream));
  CX_TRY(cx_device_enter(&stream->device, &pushed));
  cx_status status = CX_CUDA(StreamWaitEvent, stream->handle, event->handle, 0);
  cx_device_leave(pushed);
  return status;
}

cx_status cx_stream_wait_stream(const cx_stream *stream, const cx_stream *other) {
  cx_event event;
  CX_TRY(cx_event_record(&event, other));
  cx_status status = cx_stream_wait_event(stream, &event);
  cx_event_destroy(&event);
  return status;
}
