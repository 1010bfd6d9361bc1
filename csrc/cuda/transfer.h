/* Moving bytes within a stream's device, and elements between a GPU and the host. All of it needs
 * a scope. Only downloads wait, and uploads that read the caller's pinned memory in place. */
#ifndef CX_CUDA_TRANSFER_H
#define CX_CUDA_TRANSFER_H

#include "cuda/stream.h"

cx_status cx_memcpy(cx_stream *stream, void *to, const void *from, size_t bytes);
/* For a dense view. */
cx_status cx_zero(cx_stream *stream, const cx_view *view);

/* The views have one shape. The GPU's is contiguous; the host's may have any strides and type. */
cx_status cx_upload(cx_stream *stream, const cx_view *host, const cx_view *gpu);
cx_status cx_download(cx_stream *stream, const cx_view *gpu, const cx_view *host);

/* A GPU view's twin in host scratch memory, with the same strides, for work that only the CPU can
 * do. Its elements are fetched if they will be read, and the gaps between them always are. */
cx_status cx_mirror_on_host(cx_stream *stream, const cx_view *gpu, bool read, cx_view *mirror);
cx_status cx_write_back(cx_stream *stream, const cx_view *mirror, const cx_view *gpu);

#endif
