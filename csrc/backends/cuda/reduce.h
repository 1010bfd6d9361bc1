/* Reductions on a GPU. */
#ifndef CX_BACKENDS_CUDA_REDUCE_H
#define CX_BACKENDS_CUDA_REDUCE_H

#include "backends/backend.h"

/* Fails as cx_launch does. */
cx_status cx_launch_reduction(cx_stream *stream, const cx_reduction *reduction);
/* The backend's entry: the same, or else the CPU engine. */
cx_status cx_gpu_reduce(cx_stream_context *ctx, const cx_reduction *reduction);

#endif
