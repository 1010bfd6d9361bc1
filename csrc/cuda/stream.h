/* A queue of work on one device, with the memory that its operations borrow. It belongs to one
 * thread at a time. On the host, work runs at once. */
#ifndef CX_CUDA_STREAM_H
#define CX_CUDA_STREAM_H

#include "cuda/allocator.h"
#include "kernels/common.h"

/* How much scratch memory is in use. It is handed out and released as a stack. */
typedef struct {
  cx_block *top;
  size_t bytes;
} cx_scratch_mark;

typedef struct {
  cx_device device;
  cx_gpu gpu;
  CUstream handle; /* where work is queued */
  CUstream home;   /* the same, except during a capture */

  cx_collector *collector;
  cx_scratch_mark scratch;
  size_t scratch_peak;
  char *graph_scratch;      /* during a capture, the memory that the graph will own */
  size_t graph_scratch_end; /* the value of scratch.bytes at which that is used up */
  cx_block *staging;        /* pinned blocks that queued uploads may still be reading */
  size_t staging_bytes;
  uint64_t uploaded, downloaded; /* bytes so far, for cudnn.profile */
  cx_block *bad_index;           /* a pinned cx_bad_index, once a kernel has needed one */
  bool sought_nvrtc, lacks_nvrtc;
} cx_stream;

/* The handle is borrowed. NULL is the default stream. */
cx_status cx_stream_open(cx_stream *stream, int ordinal, CUstream handle, cx_collector *collector);
/* Never touches the handle, whose owner may have destroyed it by now. */
void cx_stream_close(cx_stream *stream);
/* How many are open on GPUs in this process. */
int cx_gpu_stream_count(void);

static inline bool cx_is_capturing(const cx_stream *stream) {
  return stream->handle != stream->home;
}

/* Memory that lasts until cx_free. */
static inline cx_status cx_stream_allocate(const cx_stream *stream, cx_memory_kind kind,
                                           size_t bytes, cx_block **block) {
  return cx_allocate(stream->device.ordinal, stream->home, kind, bytes, stream->collector, block);
}

/* Makes a block of storage, which may be NULL, at least this long. Its contents may be lost. */
cx_status cx_stream_reserve(const cx_stream *stream, cx_block **block, size_t bytes);

/* The extent of one operation: the device's context is current, and its scratch memory lasts. */
typedef struct {
  cx_stream *stream;
  cx_scratch_mark scratch;
  bool pushed;
} cx_scope;

static inline cx_status cx_scope_begin(cx_scope *scope, cx_stream *stream) {
  scope->stream = stream;
  scope->scratch = stream->scratch;
  return cx_device_enter(&stream->device, &scope->pushed);
}

/* Passes on the operation's status. If that is CX_OK, it reports a bad index that a kernel has met.
 */
cx_status cx_scope_end(const cx_scope *scope, cx_status status);
/* The same without the report, for work whose failure nobody is told of. */
void cx_scope_leave(const cx_scope *scope);

/* Everything below needs a scope. */

cx_status cx_stream_synchronize(cx_stream *stream);
/* The same for a stream that is not the current one, whose owner may have destroyed it. */
cx_status cx_stream_drain(cx_stream *stream);

/* Memory on the stream's device, aligned for any kernel. No bytes give NULL. */
cx_status cx_scratch(cx_stream *stream, size_t bytes, void **data);
/* The same as a dense view with the sizes and type of `shape`. */
cx_status cx_scratch_like(cx_stream *stream, const cx_view *shape, bool channels_last,
                          cx_view *view);
/* The same in the host's memory. */
cx_status cx_host_scratch(cx_stream *stream, size_t bytes, void **data);
/* Releases what was taken since `mark` was copied from stream->scratch. */
void cx_release_scratch(cx_stream *stream, cx_scratch_mark mark);

/* What a kernel gives to report_bad_index. `name` must be a literal, such as "gather's index". The
 * error comes at the end of a later scope: at the latest, the next one that waits. */
cx_status cx_prepare_index_check(cx_stream *stream, const char *name, int64_t limit,
                                 cx_index_check *check);

/* Pinned memory for an upload that is about to be queued. It lasts until that has run. */
cx_status cx_upload_buffer(cx_stream *stream, size_t bytes, void **data);

#endif
