/* The table of operations that the CPU and the GPU each fill.
 * They run inside a scope, on arguments that are checked and on the stream's device. Unless an
 * entry says otherwise those are contiguous, of one real type, and apart in memory. The CPU's
 * layers are never given half. Where there is a beta, zero means that the result is not read. */
#ifndef CX_BACKENDS_BACKEND_H
#define CX_BACKENDS_BACKEND_H

#include "backends/conv.h"
#include "backends/index.h"
#include "backends/layers.h"
#include "backends/map.h"
#include "backends/matmul.h"
#include "backends/nn_pool.h"
#include "backends/order.h"
#include "backends/random.h"
#include "backends/reduce.h"
#include "backends/resample.h"
#include "backends/rnn.h"
#include "backends/samples.h"
#include "backends/stream_context.h"

typedef struct cx_backend {
  /* These two take any strides and types, and no result overlaps itself. */
  cx_status (*copy)(cx_stream_context *ctx, const cx_view *from, const cx_view *to);
  cx_status (*map)(cx_stream_context *ctx, const cx_map *map);

  /* These need no cuDNN. Each one's structure says what it takes, and only matmul is never given
   * half on the CPU. */
  cx_status (*matmul)(cx_stream_context *ctx, const cx_matmul *matmul);
  cx_status (*reduce)(cx_stream_context *ctx, const cx_reduction *reduction);
  cx_status (*resample)(cx_stream_context *ctx, const cx_resampling *resampling);
  cx_status (*nll_loss)(cx_stream_context *ctx, const cx_nll_loss *nll);

  /* Only a GPU has these, and they need NVRTC. */
  cx_status (*own_softmax)(cx_stream_context *ctx, const cx_softmax *softmax);
  cx_status (*sample_layer)(cx_stream_context *ctx, const cx_sample_layer *layer);
  cx_status (*nn_pool)(cx_stream_context *ctx, const cx_nn_pooling *pooling);
  cx_status (*sort)(cx_stream_context *ctx, const cx_sort *sort);
  cx_status (*scan)(cx_stream_context *ctx, const cx_scan *scan);
  cx_status (*draw)(cx_stream_context *ctx, const cx_draw *draw);
  cx_status (*index)(cx_stream_context *ctx, const cx_indexing *indexing);
  cx_status (*mask)(cx_stream_context *ctx, const cx_masking *masking);
  cx_status (*cat)(cx_stream_context *ctx, const cx_cat *cat);

  /* Tensor cores want channels last, and transpose anything else on every call. NULL for never. */
  bool (*prefers_channels_last)(cx_stream_context *ctx, cx_type type, int rank,
                                const cx_settings *settings);
  /* Comes before each entry below, and tells whether they take channels-last. May be NULL. */
  cx_status (*prepare)(cx_stream_context *ctx, bool *takes_channels_last);

  cx_status (*convolve)(cx_stream_context *ctx, const cx_conv *conv);
  /* bias[c] = alpha * (the sum of channel c of y) + beta * bias[c]. y has rank 4 or 5. */
  cx_status (*bias_gradient)(cx_stream_context *ctx, double alpha, const cx_view *y, double beta,
                             const cx_view *bias);
  cx_status (*activate)(cx_stream_context *ctx, const cx_activation *activation);
  cx_status (*pool)(cx_stream_context *ctx, const cx_pooling *pooling);
  cx_status (*softmax)(cx_stream_context *ctx, const cx_softmax *softmax);
  cx_status (*lrn)(cx_stream_context *ctx, const cx_lrn *lrn);
  cx_status (*batch_norm)(cx_stream_context *ctx, const cx_batch_norm *norm);
  cx_status (*rnn)(cx_stream_context *ctx, cx_rnn *rnn);
} cx_backend;

extern const cx_backend cx_cpu_backend, cx_gpu_backend;

#endif
