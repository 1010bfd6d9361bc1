/* Evenly spaced numbers on a GPU. */
#ifndef CX_BACKENDS_CUDA_SEQUENCE_H
#define CX_BACKENDS_CUDA_SEQUENCE_H

#include "cuda/stream.h"
#include "kernels/sequence.h"

cx_status cx_launch_sequence(cx_stream *stream, cx_type type, const cx_sequence *sequence);

#endif
