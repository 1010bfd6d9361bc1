/* The layers of kernels/samples_rows.h. They need NVRTC, and have no form for the CPU. */
#ifndef CX_BACKENDS_CUDA_SAMPLES_H
#define CX_BACKENDS_CUDA_SAMPLES_H

#include "cuda/stream.h"
#include "kernels/samples.h"

typedef struct {
  cx_sample_row row;
  cx_view operands[CX_SAMPLE_OPERANDS]; /* those that it lacks have rank 0 */
  cx_sample_parameters parameters;      /* but for `data` and `check` */
} cx_sample_layer;

cx_status cx_launch_sample_layer(cx_stream *stream, const cx_sample_layer *layer);

#endif
