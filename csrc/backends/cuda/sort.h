/* Sorting on the GPU. */
#ifndef CX_BACKENDS_CUDA_SORT_H
#define CX_BACKENDS_CUDA_SORT_H

#include "backends/backend.h"

cx_status cx_gpu_sort(cx_stream_context *ctx, const cx_sort *sort);

#endif
