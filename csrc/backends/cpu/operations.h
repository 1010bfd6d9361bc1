/* The CPU's entries in the backend table, where each is described. */
#ifndef CX_BACKENDS_CPU_OPERATIONS_H
#define CX_BACKENDS_CPU_OPERATIONS_H

#include "backends/backend.h"

cx_status cx_cpu_copy(cx_stream_context *ctx, const cx_view *from, const cx_view *to);
cx_status cx_cpu_map(cx_stream_context *ctx, const cx_map *map);

static inline cx_status cx_cpu_axpby(cx_stream_context *ctx, double alpha, const cx_view *from,
                                     double beta, const cx_view *to) {
  cx_map map = cx_axpby_map(alpha, from, beta, to);
  return cx_cpu_map(ctx, &map);
}

cx_status cx_cpu_matmul(cx_stream_context *ctx, const cx_matmul *matmul);
cx_status cx_cpu_reduce(cx_stream_context *ctx, const cx_reduction *reduction);
cx_status cx_cpu_resample(cx_stream_context *ctx, const cx_resampling *resampling);
cx_status cx_cpu_nll_loss(cx_stream_context *ctx, const cx_nll_loss *nll);

cx_status cx_cpu_convolve(cx_stream_context *ctx, const cx_conv *conv);
cx_status cx_cpu_bias_gradient(cx_stream_context *ctx, double alpha, const cx_view *y, double beta,
                               const cx_view *bias);

cx_status cx_cpu_activate(cx_stream_context *ctx, const cx_activation *activation);
cx_status cx_cpu_pool(cx_stream_context *ctx, const cx_pooling *pooling);
cx_status cx_cpu_softmax(cx_stream_context *ctx, const cx_softmax *softmax);
cx_status cx_cpu_lrn(cx_stream_context *ctx, const cx_lrn *lrn);
cx_status cx_cpu_batch_norm(cx_stream_context *ctx, const cx_batch_norm *norm);
cx_status cx_cpu_rnn(cx_stream_context *ctx, cx_rnn *rnn);

#endif
