/* The GPU's entries in the backend table, where each is described. */
#ifndef CX_BACKENDS_CUDNN_OPERATIONS_H
#define CX_BACKENDS_CUDNN_OPERATIONS_H

#include "backends/cuda/map.h"
#include "cuda/transfer.h"

cx_status cx_gpu_copy(cx_stream_context *ctx, const cx_view *from, const cx_view *to);

cx_status cx_cudnn_convolve(cx_stream_context *ctx, const cx_conv *conv);
cx_status cx_cudnn_bias_gradient(cx_stream_context *ctx, double alpha, const cx_view *y,
                                 double beta, const cx_view *bias);
cx_status cx_cudnn_activate(cx_stream_context *ctx, const cx_activation *activation);
cx_status cx_cudnn_pool(cx_stream_context *ctx, const cx_pooling *pooling);
cx_status cx_cudnn_softmax(cx_stream_context *ctx, const cx_softmax *softmax);
cx_status cx_cudnn_lrn(cx_stream_context *ctx, const cx_lrn *lrn);
cx_status cx_cudnn_batch_norm(cx_stream_context *ctx, const cx_batch_norm *norm);
cx_status cx_cudnn_rnn(cx_stream_context *ctx, cx_rnn *rnn);

/* Applies a convolution's bias, residual and ReLU to its result. */
cx_status cx_cudnn_epilogue(cx_stream_context *ctx, const cx_conv *conv);
/* The bias as 1, C, 1, ..., in the rank and layout of the result. */
cx_view cx_bias_view(const cx_conv *conv);

#endif
