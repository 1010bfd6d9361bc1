/* Random numbers on a GPU. */
#ifndef CX_BACKENDS_CUDA_RANDOM_H
#define CX_BACKENDS_CUDA_RANDOM_H

#include "cuda/stream.h"
#include "kernels/random.h"

/* Ends with NULL. */
extern const char *const cx_distribution_names[];

cx_status cx_launch_random(cx_stream *stream, cx_distribution distribution, cx_type type,
                           const cx_random *random);

#endif
