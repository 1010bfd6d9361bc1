#include "cuda/transfer.h"

#include <string.h>

#include "base/host_copy.h"

/* Uploads go in small chunks, so that packing one overlaps with sending the one before. */
enum { UPLOAD_CHUNK_BYTES = 4 << 20, DOWNLOAD_CHUNK_BYTES = 64 << 20 };
/* Below this, packing takes less time than waiting for the GPU. */
enum { MIN_DIRECT_BYTES = 64 << 10 };

cx_status cx_memcpy(cx_stream *stream, void *to, const void *from, size_t bytes) {
  if (stream->device.ordinal != CX_HOST)
    return CX_CUDA(MemcpyDtoDAsync, (uintptr_t)to, (uintptr_t)from, bytes, stream->handle);
  memcpy(to, from, bytes);
  return CX_OK;
}

cx_status cx_zero(cx_stream *stream, const cx_view *view) {
  if (stream->device.ordinal != CX_HOST)
    return CX_CUDA(MemsetD8Async, (uintptr_t)view->data, 0, cx_bytes(view), stream->handle);
  memset(view->data, 0, cx_bytes(view));
  return CX_OK;
}

static cx_status upload_chunk(cx_stream *stream, const cx_view *host, const cx_view *gpu) {
  cx_view packed = *gpu;
  CX_TRY(cx_upload_buffer(stream, cx_bytes(gpu), &packed.data));
  cx_host_copy(host, &packed);
  return CX_CUDA(MemcpyHtoDAsync, (uintptr_t)gpu->data, packed.data, cx_bytes(gpu), stream->handle);
}

static cx_status download_chunk(cx_stream *stream, const cx_view *host, const cx_view *gpu) {
  cx_block *buffer;
  CX_TRY(cx_stream_allocate(stream, CX_STAGING, cx_bytes(gpu), &buffer));
  cx_view packed = *gpu;
  packed.data = buffer->data;
  cx_status status =
      CX_CUDA(MemcpyDtoHAsync, packed.data, (uintptr_t)gpu->data, cx_bytes(gpu), stream->handle);
  if (status == CX_OK) status = cx_stream_synchronize(stream);
  if (status == CX_OK)
    cx_host_copy(&packed, host);
  else
    cx_cuda->StreamSynchronize(stream->home); /* the copy may still be queued */
  cx_free(buffer);
  return status;
}

/* Splits dimension d, and those after it if one slice is still too large. */
static cx_status move_chunks(cx_stream *stream, bool upward, const cx_view *host,
                             const cx_view *gpu, int d) {
  size_t max = upward ? UPLOAD_CHUNK_BYTES : DOWNLOAD_CHUNK_BYTES, bytes = cx_bytes(gpu);
  /* A graph would read or write the pinned buffer at each launch, when it holds something else. */
  if (cx_is_capturing(stream))
    return cx_fail(CX_UNSUPPORTED, "a transfer to or from the host cannot be captured");
  if (bytes <= max) return (upward ? upload_chunk : download_chunk)(stream, host, gpu);
  int64_t size = gpu->size[d], piece = (int64_t)(max / (bytes / (size_t)size));
  if (piece == 0) piece = 1;
  for (int64_t first = 0; first < size; first += piece) {
    int64_t length = size - first < piece ? size - first : piece;
    cx_view near = cx_narrow(host, d, first, length), far = cx_narrow(gpu, d, first, length);
    CX_TRY(move_chunks(stream, upward, &near, &far, d + 1));
  }
  return CX_OK;
}

/* The driver is asked, since it also knows the memory that other libraries have pinned. */
static bool can_go_directly(const cx_stream *stream, const cx_view *host, const cx_view *gpu) {
  unsigned flags;
  return cx_bytes(gpu) >= MIN_DIRECT_BYTES && host->type == gpu->type && cx_is_contiguous(host) &&
         !cx_is_capturing(stream) && cx_cuda->MemHostGetFlags(&flags, host->data) == 0;
}

cx_status cx_upload(cx_stream *stream, const cx_view *host, const cx_view *gpu) {
  stream->uploaded += cx_bytes(gpu);
  if (!can_go_directly(stream, host, gpu)) return move_chunks(stream, true, host, gpu, 0);
  CX_TRY(CX_CUDA(MemcpyHtoDAsync, (uintptr_t)gpu->data, host->data, cx_bytes(gpu), stream->handle));
  cx_status status = cx_stream_synchronize(stream); /* the caller may then change its tensor */
  if (status != CX_OK) cx_cuda->StreamSynchronize(stream->home); /* the copy may still be queued */
  return status;
}

cx_status cx_download(cx_stream *stream, const cx_view *gpu, const cx_view *host) {
  stream->downloaded += cx_bytes(gpu);
  return move_chunks(stream, false, host, gpu, 0);
}

static cx_view whole_span(const cx_view *view) {
  int64_t span = cx_span(view);
  return cx_contiguous_view(view->data, view->type, view->device, 1, &span);
}

cx_status cx_mirror_on_host(cx_stream *stream, const cx_view *gpu, bool read, cx_view *mirror) {
  cx_view far = whole_span(gpu);
  *mirror = *gpu;
  mirror->device = CX_HOST;
  CX_TRY(cx_host_scratch(stream, cx_bytes(&far), &mirror->data));
  cx_view near = whole_span(mirror);
  return read || cx_elements(&far) != cx_elements(gpu) ? cx_download(stream, &far, &near) : CX_OK;
}

cx_status cx_write_back(cx_stream *stream, const cx_view *mirror, const cx_view *gpu) {
  cx_view near = whole_span(mirror), far = whole_span(gpu);
  return cx_upload(stream, &near, &far);
}
