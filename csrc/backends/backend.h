/* The table of operations that the CPU and the GPU each fill.
 * Arguments arrive checked and on the lane's device. Unless an entry says otherwise they are
 * contiguous, of one type, and apart in memory. The CPU engine is never given half.
 * Where there is a beta, zero means that the result's old contents are not read. */
#ifndef CX_BACKENDS_BACKEND_H
#define CX_BACKENDS_BACKEND_H

#include "backends/binary_op.h"
#include "backends/conv.h"
#include "backends/layers.h"
#include "backends/rnn.h"
#include "backends/stream_context.h"

typedef struct cx_backend {
  /* to = alpha * from + beta * to, over one shape. Any strides and, on the CPU too, any type;
   * `to` does not overlap itself. */
  cx_status (*axpby)(cx_stream_context *ctx, double alpha, const cx_view *from, double beta,
                     const cx_view *to);
  cx_status (*convolve)(cx_stream_context *ctx, const cx_conv *conv);
  /* bias[c] = alpha * (the sum of channel c of y) + beta * bias[c]. y has rank 4 or 5. */
  cx_status (*bias_gradient)(cx_stream_context *ctx, double alpha, const cx_view *y, double beta,
                             const cx_view *bias);

  cx_status (*binary_op)(cx_stream_context *ctx, const cx_binary_op *binary);
  cx_status (*activate)(cx_stream_context *ctx, const cx_activation *activation);
  cx_status (*pool)(cx_stream_context *ctx, const cx_pooling *pooling);
  cx_status (*softmax)(cx_stream_context *ctx, const cx_softmax *softmax);
  cx_status (*lrn)(cx_stream_context *ctx, const cx_lrn *lrn);
  cx_status (*batch_norm)(cx_stream_context *ctx, const cx_batch_norm *norm);
  cx_status (*nll_loss)(cx_stream_context *ctx, const cx_nll_terms *nll);
  cx_status (*rnn)(cx_stream_context *ctx, cx_rnn *rnn);
} cx_backend;

extern const cx_backend cx_cpu_backend;
extern const cx_backend cx_gpu_backend;

#endif
