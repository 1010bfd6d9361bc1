/* Joining tensors on the GPU. */
#ifndef CX_BACKENDS_CUDA_CAT_H
#define CX_BACKENDS_CUDA_CAT_H

#include "backends/backend.h"

cx_status cx_gpu_cat(cx_stream_context *ctx, const cx_cat *cat);

#endif
