#include "cuda/graph.h"

#include "base/os.h"

/* These two leave other threads free to use the GPU during a capture. */
enum { CU_STREAM_NON_BLOCKING = 1, CU_STREAM_CAPTURE_MODE_RELAXED = 2 };

size_t cx_begin_measuring(cx_stream *stream) {
  size_t outer_peak = stream->scratch_peak;
  stream->scratch_peak = stream->scratch.bytes;
  return outer_peak;
}

size_t cx_end_measuring(cx_stream *stream, size_t begun) {
  size_t bytes = stream->scratch_peak - stream->scratch.bytes;
  if (begun > stream->scratch_peak) stream->scratch_peak = begun;
  return bytes;
}

cx_status cx_use_capture_stream(cx_stream *stream) {
  CUstream created;
  CX_TRY(CX_CUDA(StreamCreate, &created, CU_STREAM_NON_BLOCKING));
  stream->handle = created;
  return CX_OK;
}

cx_status cx_begin_capture(cx_stream *stream, void *scratch, size_t bytes) {
  stream->graph_scratch = scratch;
  stream->graph_scratch_end = stream->scratch.bytes + bytes;
  cx_process_lock(); /* until the capture ends, so that none of our threads waits for the GPU */
  cx_status status = CX_CUDA(StreamBeginCapture, stream->handle, CU_STREAM_CAPTURE_MODE_RELAXED);
  if (status != CX_OK) cx_process_unlock();
  return status;
}

cx_status cx_end_capture(cx_stream *stream, CUgraphExec *graph) {
  CUgraph captured = NULL;
  CUgraphExec executable = NULL;
  cx_status status = CX_CUDA(StreamEndCapture, stream->handle, &captured);
  cx_process_unlock();
  if (status == CX_OK && graph)
    status = CX_CUDA(GraphInstantiateWithFlags, &executable, captured, 0);
  if (captured) cx_cuda->GraphDestroy(captured);
  if (status == CX_OK && graph) *graph = executable;
  return status;
}

void cx_graph_destroy(CUgraphExec graph) {
  if (graph && cx_cuda->forks == cx_fork_count()) cx_cuda->GraphExecDestroy(graph);
}
