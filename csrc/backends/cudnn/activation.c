#include <math.h>

#include "backends/cudnn/layers.h"
#include "base/half.h"

static cx_status activate_chunk(cx_stream_context *ctx, const cx_chunk *chunk, void *descriptor) {
  if (!chunk->dy)
    return CX_CUDNN(ctx->cudnn, ActivationForward, ctx->handle, descriptor, &chunk->one,
                    chunk->input, chunk->x, &chunk->zero, chunk->output, chunk->y);
  return CX_CUDNN(ctx->cudnn, ActivationBackward, ctx->handle, descriptor, &chunk->one,
                  chunk->output, chunk->y, chunk->output, chunk->dy, chunk->input, chunk->x,
                  &chunk->zero, chunk->input, chunk->dx);
}

/* cuDNN passes the gradient of a value that equals the ceiling, as every clipped one does in
 * place. So its backward pass is given the number just below. */
static double ceiling_for(const cx_activation *activation) {
  double ceiling = activation->ceiling;
  cx_type type = activation->io.x.type;
  if (!cx_is_backward(&activation->io) || ceiling == 0) return ceiling;
  if (type == CX_HALF) return cx_half_to_float((uint16_t)(cx_half_from_double(ceiling) - 1));
  return type == CX_FLOAT ? nextafterf((float)ceiling, 0) : nextafter(ceiling, 0);
}

cx_status cx_cudnn_activate(cx_stream_context *ctx, const cx_activation *activation) {
  static const cx_enum modes[] = {[CX_SIGMOID] = CX_CUDNN_ACTIVATION_SIGMOID,
                                  [CX_RELU] = CX_CUDNN_ACTIVATION_RELU,
                                  [CX_TANH] = CX_CUDNN_ACTIVATION_TANH,
                                  [CX_CLIPPED_RELU] = CX_CUDNN_ACTIVATION_CLIPPED_RELU};
  const cx_layer_io *io = &activation->io;
  cx_activation_desc descriptor;
  CX_TRY(
      cx_describe_activation(ctx, modes[activation->kind], ceiling_for(activation), &descriptor));
  /* A later layer may have changed the output in place, and a rectifier can use its input instead.
   */
  bool rectifies = activation->kind == CX_RELU || activation->kind == CX_CLIPPED_RELU;
  const cx_view *y = rectifies && cx_is_backward(io) ? &io->x : &io->y;
  for (int64_t first = 0; first < io->x.size[0]; first += CX_LONGEST_ROW) {
    cx_layer_io row = {cx_row_at(&io->x, first), cx_row_at(y, first), cx_row_at(&io->dy, first),
                       cx_row_at(&io->dx, first)};
    CX_TRY(cx_for_each_chunk(ctx, &row, activate_chunk, descriptor));
  }
  return CX_OK;
}
