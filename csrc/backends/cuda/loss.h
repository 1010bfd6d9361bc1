/* The criteria on a GPU. */
#ifndef CX_BACKENDS_CUDA_LOSS_H
#define CX_BACKENDS_CUDA_LOSS_H

#include "backends/backend.h"

cx_status cx_gpu_nll_loss(cx_stream_context *ctx, const cx_nll_loss *nll);

#endif
