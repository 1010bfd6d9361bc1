#include "backends/cudnn/layers.h"

typedef struct {
  cx_enum algorithm, mode;
} softmax_settings;

static cx_status softmax_chunk(cx_stream_context *ctx, const cx_chunk *chunk, void *settings) {
  const softmax_settings *how = settings;
  if (!chunk->dy)
    return CX_CUDNN(ctx->cudnn, SoftmaxForward, ctx->handle, how->algorithm, how->mode, &chunk->one,
                    chunk->input, chunk->x, &chunk->zero, chunk->output, chunk->y);
  return CX_CUDNN(ctx->cudnn, SoftmaxBackward, ctx->handle, how->algorithm, how->mode, &chunk->one,
                  chunk->output, chunk->y, chunk->output, chunk->dy, &chunk->zero, chunk->input,
                  chunk->dx);
}

cx_status cx_cudnn_softmax(cx_stream_context *ctx, const cx_softmax *softmax) {
  bool one_place = softmax->io.y.size[2] == 1;
  softmax_settings settings = {softmax->log ? CX_CUDNN_SOFTMAX_LOG : CX_CUDNN_SOFTMAX_ACCURATE,
                               one_place ? CX_CUDNN_SOFTMAX_MODE_INSTANCE
                                         : CX_CUDNN_SOFTMAX_MODE_CHANNEL};
  return cx_for_each_chunk(ctx, &softmax->io, softmax_chunk, &settings);
}
