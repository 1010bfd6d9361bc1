/* Softmax as a kernel of our own, which needs NVRTC and no cuDNN. */
#ifndef CX_BACKENDS_CUDA_SOFTMAX_H
#define CX_BACKENDS_CUDA_SOFTMAX_H

#include "backends/backend.h"

cx_status cx_gpu_softmax(cx_stream_context *ctx, const cx_softmax *softmax);

#endif
