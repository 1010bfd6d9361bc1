/* Maps on the GPU. Without NVRTC they go through the CPU engine. */
#ifndef CX_BACKENDS_CUDA_MAP_H
#define CX_BACKENDS_CUDA_MAP_H

#include "backends/backend.h"

cx_status cx_gpu_map(cx_stream_context *ctx, const cx_map *map);

/* to = alpha * from + beta * to. The two may be the very same view. */
static inline cx_status cx_gpu_axpby(cx_stream_context *ctx, double alpha, const cx_view *from,
                                     double beta, const cx_view *to) {
  if (alpha == 1 && beta == 0) return ctx->backend->copy(ctx, from, to);
  cx_map map = cx_axpby_map(alpha, from, beta, to);
  return cx_gpu_map(ctx, &map);
}

#endif
