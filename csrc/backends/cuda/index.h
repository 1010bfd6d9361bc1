/* Reads and writes through indices on the GPU. */
#ifndef CX_BACKENDS_CUDA_INDEX_H
#define CX_BACKENDS_CUDA_INDEX_H

#include "backends/backend.h"

cx_status cx_gpu_index(cx_stream_context *ctx, const cx_indexing *indexing);

#endif
