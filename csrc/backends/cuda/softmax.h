/* Softmax as a kernel of our own, which needs NVRTC and no cuDNN. */
#ifndef CX_BACKENDS_CUDA_SOFTMAX_H
#define CX_BACKENDS_CUDA_SOFTMAX_H

#include "backends/layers.h"
#include "cuda/stream.h"

cx_status cx_launch_softmax(cx_stream *stream, const cx_softmax *softmax);

#endif
