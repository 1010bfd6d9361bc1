#include "backends/cudnn/layers.h"

typedef struct {
  double size, alpha, beta, k;
} lrn_key;

static cx_status create_lrn(cx_stream_context *ctx, const void *key, void **descriptor) {
  const lrn_key *wanted = key;
  CX_TRY(CX_CUDNN(ctx->cudnn, CreateLRNDescriptor, (cx_lrn_desc *)descriptor));
  return CX_CUDNN(ctx->cudnn, SetLRNDescriptor, *descriptor, (unsigned)wanted->size, wanted->alpha,
                  wanted->beta, wanted->k);
}

static void release_lrn(void *ctx, void *descriptor) {
  CX_CUDNN_DESTROY(((cx_stream_context *)ctx)->cudnn, DestroyLRNDescriptor, descriptor);
}

static cx_status lrn_chunk(cx_stream_context *ctx, const cx_chunk *chunk, void *descriptor) {
  const cx_enum mode = CX_CUDNN_LRN_CROSS_CHANNEL_DIM1;
  if (!chunk->dy)
    return CX_CUDNN(ctx->cudnn, LRNCrossChannelForward, ctx->handle, descriptor, mode, &chunk->one,
                    chunk->input, chunk->x, &chunk->zero, chunk->output, chunk->y);
  return CX_CUDNN(ctx->cudnn, LRNCrossChannelBackward, ctx->handle, descriptor, mode, &chunk->one,
                  chunk->output, chunk->y, chunk->output, chunk->dy, chunk->input, chunk->x,
                  &chunk->zero, chunk->input, chunk->dx);
}

cx_status cx_cudnn_lrn(cx_stream_context *ctx, const cx_lrn *lrn) {
  static const cx_descriptor_kind kind = {sizeof(lrn_key), create_lrn, release_lrn};
  lrn_key key = {lrn->size, lrn->alpha, lrn->beta, lrn->k};
  void *descriptor;
  CX_TRY(cx_describe(ctx, &kind, &key, &descriptor));
  return cx_for_each_chunk(ctx, &lrn->io, lrn_chunk, descriptor);
}
