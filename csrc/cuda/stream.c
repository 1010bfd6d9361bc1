#include "cuda/stream.h"

#include <stdatomic.h>
#include <stdio.h>

#include "cuda/jit.h"

enum { SCRATCH_ALIGNMENT = 256 };
/* The host may be this far ahead of the GPU. Each upload counts as a megabyte at least. */
enum { MAX_STAGING_BYTES = 64 << 20, MIN_UPLOAD_BYTES = 1 << 20 };

static atomic_int gpu_streams;

cx_status cx_stream_open(cx_stream *stream, int ordinal, CUstream handle, cx_collector *collector) {
  *stream = (cx_stream){.handle = handle, .home = handle, .collector = collector};
  CX_TRY(cx_device_open(&stream->device, ordinal));
  bool on_gpu = ordinal != CX_HOST;
  cx_status status = on_gpu ? cx_driver_describe(cx_cuda, ordinal, &stream->gpu) : CX_OK;
  if (status == CX_OK) status = cx_allocator_attach(ordinal, handle);
  if (status != CX_OK) {
    cx_device_close(&stream->device);
    return status;
  }
  gpu_streams += on_gpu;
  if (on_gpu) cx_retain_kernels(&stream->device);
  return CX_OK;
}

static bool has_bad_index(const cx_stream *stream) {
  return stream->bad_index && ((volatile cx_bad_index *)stream->bad_index->data)->name;
}

/* The stream must be idle. */
static cx_status take_bad_index(cx_stream *stream) {
  cx_bad_index *record = stream->bad_index->data, found = *record;
  record->name = NULL;
  return cx_fail(CX_BAD_INPUT,
                 "%s must be a whole number from 1 to %lld, got %.17g (the GPU found this after "
                 "that call had returned)",
                 found.name, (long long)found.limit, found.value);
}

cx_status cx_prepare_index_check(cx_stream *stream, const char *name, int64_t limit,
                                 cx_index_check *check) {
  if (!stream->bad_index) {
    CX_TRY(cx_stream_allocate(stream, CX_STAGING, sizeof(cx_bad_index), &stream->bad_index));
    *(cx_bad_index *)stream->bad_index->data = (cx_bad_index){0};
  }
  /* With unified addressing, a GPU reaches pinned memory at the host's own address. */
  *check = (cx_index_check){stream->bad_index->data, name, limit};
  return CX_OK;
}

static void release_staging(cx_stream *stream) {
  for (cx_block *next; stream->staging; stream->staging = next) {
    next = stream->staging->link;
    cx_free(stream->staging);
  }
  stream->staging_bytes = 0;
}

void cx_stream_close(cx_stream *stream) {
  /* If the driver has gone, as it may have at exit, so has the pinned memory. */
  if (cx_device_synchronize(&stream->device) == CX_OK && has_bad_index(stream)) {
    (void)take_bad_index(stream);
    (void)fprintf(stderr, "cudnnx: %s\n", cx_message());
  }
  cx_free(stream->bad_index);
  release_staging(stream);
  if (stream->device.ordinal != CX_HOST) cx_release_kernels(&stream->device);
  gpu_streams -= stream->device.ordinal != CX_HOST;
  cx_allocator_detach(stream->device.ordinal);
  cx_device_close(&stream->device);
}

int cx_gpu_stream_count(void) {
  return gpu_streams;
}

cx_status cx_stream_reserve(const cx_stream *stream, cx_block **block, size_t bytes) {
  if (*block && (*block)->bytes >= bytes) return CX_OK;
  cx_free(*block);
  *block = NULL;
  return cx_stream_allocate(stream, CX_STORAGE, bytes ? bytes : 1, block);
}

/* A library reports a fault in earlier work as its own failure. The driver knows better. */
static void add_drivers_view(cx_stream *stream) {
  char first[2048];
  (void)snprintf(first, sizeof first, "%s", cx_message());
  if (cx_stream_synchronize(stream) != CX_OK) cx_set_message("%s. Then %s", first, cx_message());
}

void cx_scope_leave(const cx_scope *scope) {
  cx_release_scratch(scope->stream, scope->scratch);
  cx_device_leave(scope->pushed);
}

cx_status cx_scope_end(const cx_scope *scope, cx_status status) {
  cx_stream *stream = scope->stream;
  if (status == CX_FAILED) add_drivers_view(stream);
  if (status == CX_OK && has_bad_index(stream) && !cx_is_capturing(stream)) {
    status = cx_stream_synchronize(stream); /* the kernel may still be writing the record */
    if (status == CX_OK) status = take_bad_index(stream);
  }
  cx_scope_leave(scope);
  return status;
}

cx_status cx_stream_synchronize(cx_stream *stream) {
  if (stream->device.ordinal == CX_HOST) return CX_OK;
  CX_TRY(CX_CUDA(StreamSynchronize, stream->home));
  release_staging(stream);
  return CX_OK;
}

cx_status cx_stream_drain(cx_stream *stream) {
  if (!stream->home) return cx_stream_synchronize(stream);
  CX_TRY(cx_device_synchronize(&stream->device));
  release_staging(stream);
  return CX_OK;
}

static cx_status push_scratch(cx_stream *stream, int ordinal, size_t bytes, void **data) {
  cx_block *block;
  CUstream handle = ordinal == CX_HOST ? NULL : stream->home;
  CX_TRY(cx_allocate(ordinal, handle, CX_SCRATCH, bytes, stream->collector, &block));
  block->link = stream->scratch.top;
  stream->scratch.top = block;
  *data = block->data;
  return CX_OK;
}

cx_status cx_scratch(cx_stream *stream, size_t bytes, void **data) {
  *data = NULL;
  if (bytes == 0) return CX_OK;
  size_t start = stream->scratch.bytes;
  size_t end = start + (bytes + SCRATCH_ALIGNMENT - 1) / SCRATCH_ALIGNMENT * SCRATCH_ALIGNMENT;
  if (!cx_is_capturing(stream))
    CX_TRY(push_scratch(stream, stream->device.ordinal, bytes, data));
  else if (end <= stream->graph_scratch_end)
    *data = stream->graph_scratch + (stream->graph_scratch_end - end);
  else
    return cx_fail(CX_UNSUPPORTED, "the work needs more memory than it did before the capture");
  stream->scratch.bytes = end;
  if (end > stream->scratch_peak) stream->scratch_peak = end;
  return CX_OK;
}

cx_status cx_scratch_like(cx_stream *stream, const cx_view *shape, bool channels_last,
                          cx_view *view) {
  *view = cx_contiguous_view(NULL, shape->type, stream->device.ordinal, shape->rank, shape->size);
  if (channels_last) cx_set_channels_last_strides(view);
  return cx_scratch(stream, cx_bytes(view), &view->data);
}

cx_status cx_host_scratch(cx_stream *stream, size_t bytes, void **data) {
  return push_scratch(stream, CX_HOST, bytes, data);
}

void cx_release_scratch(cx_stream *stream, cx_scratch_mark mark) {
  for (cx_block *block = stream->scratch.top, *below; block != mark.top; block = below) {
    below = block->link;
    cx_free(block);
  }
  stream->scratch = mark;
}

cx_status cx_upload_buffer(cx_stream *stream, size_t bytes, void **data) {
  size_t counted = bytes > MIN_UPLOAD_BYTES ? bytes : MIN_UPLOAD_BYTES;
  if (stream->staging_bytes + counted > MAX_STAGING_BYTES) CX_TRY(cx_stream_synchronize(stream));
  cx_block *block;
  cx_status status = cx_stream_allocate(stream, CX_STAGING, bytes, &block);
  if (status == CX_NO_MEMORY && stream->staging && cx_stream_synchronize(stream) == CX_OK)
    status = cx_stream_allocate(stream, CX_STAGING, bytes, &block);
  CX_TRY(status);
  block->link = stream->staging;
  stream->staging = block;
  stream->staging_bytes += counted;
  *data = block->data;
  return CX_OK;
}
