/* Padding and up-sampling on a GPU. */
#ifndef CX_BACKENDS_CUDA_RESAMPLE_H
#define CX_BACKENDS_CUDA_RESAMPLE_H

#include "backends/backend.h"

cx_status cx_gpu_resample(cx_stream_context *ctx, const cx_resampling *resampling);

#endif
