#ifndef CX_BACKENDS_CUDA_SAMPLES_H
#define CX_BACKENDS_CUDA_SAMPLES_H

#include "backends/backend.h"

cx_status cx_gpu_sample_layer(cx_stream_context *ctx, const cx_sample_layer *layer);

#endif
