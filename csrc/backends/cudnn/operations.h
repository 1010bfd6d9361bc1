/* The GPU's entries in the table of operations that span both of cuDNN's APIs. */
#ifndef CX_BACKENDS_CUDNN_OPERATIONS_H
#define CX_BACKENDS_CUDNN_OPERATIONS_H

#include "backends/backend.h"

cx_status cx_gpu_axpby(cx_stream_context *ctx, double alpha, const cx_view *from, double beta,
                       const cx_view *to);
/* For a dense view. */
cx_status cx_gpu_zero(cx_stream_context *ctx, const cx_view *view);
cx_status cx_cudnn_convolve(cx_stream_context *ctx, const cx_conv *conv);

/* Fills each operand that `moved` reads, and keeps elsewhere than `conv` does. */
cx_status cx_gpu_copy_operands(cx_stream_context *ctx, const cx_conv *conv, const cx_conv *moved);

#endif
