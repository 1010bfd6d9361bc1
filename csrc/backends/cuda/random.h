/* Random numbers on a GPU. */
#ifndef CX_BACKENDS_CUDA_RANDOM_H
#define CX_BACKENDS_CUDA_RANDOM_H

#include "backends/backend.h"

/* Ends with NULL. */
extern const char *const cx_distribution_names[];

cx_status cx_gpu_draw(cx_stream_context *ctx, const cx_draw *draw);

#endif
