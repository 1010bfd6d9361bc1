#ifndef CX_BACKENDS_CUDA_NN_POOL_H
#define CX_BACKENDS_CUDA_NN_POOL_H

#include "backends/backend.h"

cx_status cx_gpu_nn_pool(cx_stream_context *ctx, const cx_nn_pooling *pooling);

#endif
