#include "backends/cudnn/layers.h"

typedef struct {
  cx_enum mode;
  int spatial;
  int window[CX_MAX_SPATIAL], stride[CX_MAX_SPATIAL], pad[CX_MAX_SPATIAL];
} pooling_key;

static cx_status create_pooling(cx_stream_context *ctx, const void *key, void **descriptor) {
  const pooling_key *wanted = key;
  CX_TRY(CX_CUDNN(ctx->cudnn, CreatePoolingDescriptor, (cx_pooling_desc *)descriptor));
  return CX_CUDNN(ctx->cudnn, SetPoolingNdDescriptor, *descriptor, wanted->mode,
                  CX_CUDNN_PROPAGATE_NAN, wanted->spatial, wanted->window, wanted->pad,
                  wanted->stride);
}

static void release_pooling(void *ctx, void *descriptor) {
  CX_CUDNN_DESTROY(((cx_stream_context *)ctx)->cudnn, DestroyPoolingDescriptor, descriptor);
}

static cx_status pool_chunk(cx_stream_context *ctx, const cx_chunk *chunk, void *descriptor) {
  if (!chunk->dy)
    return CX_CUDNN(ctx->cudnn, PoolingForward, ctx->handle, descriptor, &chunk->one, chunk->input,
                    chunk->x, &chunk->zero, chunk->output, chunk->y);
  return CX_CUDNN(ctx->cudnn, PoolingBackward, ctx->handle, descriptor, &chunk->one, chunk->output,
                  chunk->y, chunk->output, chunk->dy, chunk->input, chunk->x, &chunk->zero,
                  chunk->input, chunk->dx);
}

static cx_status pool_in_mode(cx_stream_context *ctx, const cx_pooling *pooling, cx_enum mode) {
  static const cx_descriptor_kind kind = {sizeof(pooling_key), create_pooling, release_pooling};
  pooling_key key = {.mode = mode, .spatial = pooling->spatial};
  for (int d = 0; d < pooling->spatial; d++) {
    key.window[d] = pooling->window[d];
    key.stride[d] = pooling->stride[d];
    key.pad[d] = pooling->pad[d];
  }
  void *descriptor;
  CX_TRY(cx_describe(ctx, &kind, &key, &descriptor));
  return cx_for_each_chunk(ctx, &pooling->io, pool_chunk, descriptor);
}

/* cuDNN has no mean that counts the padding but not what overhangs it, so the padding is made
 * part of the input. */
static cx_status pool_padded_copy(cx_stream_context *ctx, const cx_pooling *pooling) {
  bool backward = cx_is_backward(&pooling->io);
  const cx_view *input = cx_io_input(&pooling->io);
  cx_pooling plain = *pooling;
  cx_view *padded = backward ? &plain.io.dx : &plain.io.x;
  cx_view shape = *input;
  for (int d = 0; d < plain.spatial; d++) {
    shape.size[2 + d] += 2 * (int64_t)plain.pad[d];
    plain.pad[d] = 0;
  }
  CX_TRY(cx_scratch_like(&ctx->stream, &shape, !cx_is_contiguous(input), padded));
  cx_view inside = *padded;
  for (int d = 0; d < plain.spatial; d++)
    inside = cx_narrow(&inside, 2 + d, pooling->pad[d], input->size[2 + d]);

  if (!backward) {
    CX_TRY(cx_zero(&ctx->stream, padded));
    CX_TRY(cx_gpu_axpby(ctx, 1, input, 0, &inside));
  }
  CX_TRY(pool_in_mode(ctx, &plain, CX_CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING));
  return backward ? cx_gpu_axpby(ctx, 1, &inside, 0, input) : CX_OK;
}

static cx_status pool_mean_with_padding(cx_stream_context *ctx, const cx_pooling *pooling) {
  const cx_layer_io *io = &pooling->io;
  const cx_view *input = cx_io_input(io), *output = cx_io_output(io);
  bool padded = false, overhangs = false;
  for (int d = 0; d < pooling->spatial; d++) {
    int64_t reach = (output->size[2 + d] - 1) * pooling->stride[d] + pooling->window[d];
    padded |= pooling->pad[d] > 0;
    overhangs |= reach > input->size[2 + d] + 2 * (int64_t)pooling->pad[d];
  }
  if (overhangs && padded) return pool_padded_copy(ctx, pooling);
  return pool_in_mode(ctx, pooling,
                      overhangs ? CX_CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING
                                : CX_CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING);
}

/* Only the gradients of overlapping windows are added in an order that can vary. */
static bool windows_overlap(const cx_pooling *pooling) {
  for (int d = 0; d < pooling->spatial; d++)
    if (pooling->stride[d] < pooling->window[d]) return true;
  return false;
}

/* cuDNN finds the maxima by their values. The forward pass's own are no use for that, as a later
 * layer may have worked on them in place. */
static cx_status route_maxima(cx_stream_context *ctx, const cx_pooling *pooling, cx_enum mode) {
  cx_pooling forward = *pooling, backward = *pooling;
  CX_TRY(cx_scratch_like(&ctx->stream, &pooling->io.dy, false, &backward.io.y));
  forward.io = (cx_layer_io){.x = pooling->io.x, .y = backward.io.y};
  CX_TRY(pool_in_mode(ctx, &forward, mode));
  return pool_in_mode(ctx, &backward, mode);
}

cx_status cx_cudnn_pool(cx_stream_context *ctx, const cx_pooling *pooling) {
  if (pooling->kind == CX_POOL_MEAN_WITH_PADDING) return pool_mean_with_padding(ctx, pooling);
  if (pooling->kind == CX_POOL_MEAN)
    return pool_in_mode(ctx, pooling, CX_CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING);
  if (!cx_is_backward(&pooling->io)) return pool_in_mode(ctx, pooling, CX_CUDNN_POOLING_MAX);
  if (!pooling->deterministic || !windows_overlap(pooling))
    return route_maxima(ctx, pooling, CX_CUDNN_POOLING_MAX);
  if (!ctx->cudnn->can.deterministic_pooling)
    return cx_fail(CX_UNSUPPORTED, "cudnn.deterministic is set, but the gradient of overlapping "
                                   "max pooling is deterministic only from cuDNN 6");
  return route_maxima(ctx, pooling, CX_CUDNN_POOLING_MAX_DETERMINISTIC);
}
