/* Launches kernels/depthwise.cu: any pass of a convolution with a group for each input channel. */
#ifndef CX_BACKENDS_CUDA_DEPTHWISE_H
#define CX_BACKENDS_CUDA_DEPTHWISE_H

#include "backends/conv.h"
#include "cuda/jit.h"
#include "kernels/depthwise.h"

/* What the shapes and the type decide. */
typedef struct {
  cx_variant variant;
  cx_grid grid;
  cx_depthwise_args args;
} cx_depthwise;

bool cx_depthwise_takes(const cx_conv *conv);
/* Also loads the kernels. */
cx_status cx_prepare_depthwise(cx_stream *stream, const cx_conv *conv, cx_depthwise *launch,
                               size_t *workspace_bytes);
/* The addresses, scales and epilogue may differ from those that it was prepared with. */
cx_status cx_launch_depthwise(cx_stream *stream, const cx_conv *conv, cx_depthwise *launch,
                              void *workspace);

#endif
