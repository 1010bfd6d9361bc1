#ifndef CX_BACKENDS_CUDA_SLEEP_H
#define CX_BACKENDS_CUDA_SLEEP_H

#include "cuda/stream.h"

/* Queues work that lasts this many of the GPU's clock cycles. Needs a scope. */
cx_status cx_sleep(cx_stream *stream, int64_t cycles);

#endif
