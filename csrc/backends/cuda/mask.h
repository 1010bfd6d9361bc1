/* What a mask chooses, on the GPU. */
#ifndef CX_BACKENDS_CUDA_MASK_H
#define CX_BACKENDS_CUDA_MASK_H

#include "backends/backend.h"

cx_status cx_gpu_mask(cx_stream_context *ctx, const cx_masking *masking);

#endif
