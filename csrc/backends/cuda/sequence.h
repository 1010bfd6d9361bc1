/* Evenly spaced numbers on a GPU. */
#ifndef CX_BACKENDS_CUDA_SEQUENCE_H
#define CX_BACKENDS_CUDA_SEQUENCE_H

#include "cuda/stream.h"

/* Fills a dense view with first + i * span / steps. */
cx_status cx_gpu_sequence(cx_stream *stream, const cx_view *to, double first, double span,
                          double steps);

#endif
