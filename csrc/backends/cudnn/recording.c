#include "backends/cudnn/recording.h"

bool cx_can_record(const cx_lane *lane) {
  return lane->device != CX_HOST && lane->cudnn->can.stream_capture &&
         lane->driver->GraphInstantiateWithFlags;
}

void cx_recording_clear(cx_recording *recording) {
  /* The driver lets launches that are under way finish. */
  if (recording->launcher) recording->driver->GraphExecDestroy(recording->launcher);
  *recording = (cx_recording){0};
}

void cx_recording_rehearse(cx_recording *recording, const cx_lane *lane) {
  cx_recording_clear(recording);
  recording->lane = lane;
  recording->memory_epoch = lane->memory_epoch;
  recording->driver = lane->driver;
}

bool cx_recording_is_current(const cx_recording *recording, const cx_lane *lane) {
  return recording->lane == lane && recording->memory_epoch == lane->memory_epoch;
}

static cx_status use_stream(cx_lane *lane, cx_stream stream) {
  lane->stream = stream;
  return cx_lane_open_handle(lane);
}

static cx_status give_stream_back(cx_lane *lane) {
  cx_stream borrowed = lane->stream;
  cx_status status = use_stream(lane, lane->home_stream);
  if (status != CX_OK) status = cx_lane_open_handle(lane); /* the caller may go on to use it */
  lane->driver->StreamDestroy(borrowed);
  return status;
}

/* The default stream cannot be captured, so the lane borrows a new one. The two flags leave other
 * threads free to use the GPU meanwhile. */
cx_status cx_recording_begin(cx_lane *lane) {
  enum { NON_BLOCKING = 1, RELAXED_CAPTURE = 2 };
  cx_stream borrowed;
  CX_TRY(cx_lane_open_handle(lane));
  CX_TRY(CX_DRIVER(lane->driver, StreamCreate, &borrowed, NON_BLOCKING));
  cx_status status = use_stream(lane, borrowed);
  cx_process_lock(); /* until the capture ends: no other thread may destroy a handle meanwhile */
  if (status == CX_OK)
    status = CX_DRIVER(lane->driver, StreamBeginCapture, borrowed, RELAXED_CAPTURE);
  if (status != CX_OK) cx_process_unlock();
  if (status != CX_OK) CX_TRY(give_stream_back(lane));
  return status;
}

cx_status cx_recording_end(cx_recording *recording, cx_lane *lane, bool keep) {
  const cx_driver *driver = lane->driver;
  cx_gpu_graph graph = NULL;
  cx_graph_launcher launcher = NULL;
  cx_status status = CX_DRIVER(driver, StreamEndCapture, lane->stream, &graph);
  cx_process_unlock();
  cx_status restored = give_stream_back(lane);
  if (status == CX_OK) status = restored;
  if (status == CX_OK && !cx_recording_is_current(recording, lane))
    status = cx_fail(CX_FAILED, "memory moved during the capture");
  if (status == CX_OK && keep)
    status = CX_DRIVER(driver, GraphInstantiateWithFlags, &launcher, graph, 0);
  if (graph) driver->GraphDestroy(graph);
  if (status == CX_OK) recording->launcher = launcher;
  return status;
}

cx_status cx_recording_launch(const cx_recording *recording, cx_lane *lane) {
  return CX_DRIVER(lane->driver, GraphLaunch, recording->launcher, lane->stream);
}
