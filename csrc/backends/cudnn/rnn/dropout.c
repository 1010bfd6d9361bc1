/* Dropout between layers: a descriptor for each network, over the lane's one generator. */
#include "backends/cudnn/rnn/model.h"

/* Besides setting the descriptor, this overwrites the states, and is slow. */
static cx_status seed(cx_stream_context *ctx, const cx_rnn_model *model, uint64_t value) {
  cx_memory states = model->config.dropout > 0 ? ctx->generator.states : (cx_memory){0};
  return CX_CUDNN(ctx->cudnn, SetDropoutDescriptor, model->dropout, ctx->handle,
                  model->config.dropout, states.data, states.bytes, value);
}

cx_status cx_rnn_borrow_generator(cx_stream_context *ctx, void *spare, cx_generator *before) {
  cx_generator *generator = &ctx->generator;
  *before = *generator;
  before->states.data = spare;
  generator->seeding = 0; /* so that it is seeded afresh if a failure keeps it from coming back */
  return cx_rnn_copy(ctx, before->states.data, generator->states.data, before->states.bytes);
}

cx_status cx_rnn_return_generator(cx_stream_context *ctx, const cx_generator *before) {
  cx_generator *generator = &ctx->generator;
  CX_TRY(cx_rnn_copy(ctx, generator->states.data, before->states.data, before->states.bytes));
  generator->seeding = before->seeding;
  return CX_OK;
}

cx_status cx_rnn_create_dropout(cx_stream_context *ctx, cx_rnn_model *model) {
  CX_TRY(CX_CUDNN(ctx->cudnn, CreateDropoutDescriptor, &model->dropout));
  if (model->config.dropout == 0) return seed(ctx, model, 0);
  ctx->generator.users++;
  if (!ctx->cudnn->can.rnn_dropout)
    return cx_fail(CX_UNSUPPORTED, "dropout between layers needs cuDNN 5.1 or later, not %s",
                   ctx->cudnn->path);
  if (!ctx->generator.states.data) {
    size_t bytes;
    CX_TRY(CX_CUDNN(ctx->cudnn, DropoutGetStatesSize, ctx->handle, &bytes));
    CX_TRY(cx_rnn_grow(ctx, &ctx->generator.states, bytes));
  }
  if (!ctx->generator.seeding) return seed(ctx, model, 0);
  /* The masks must not depend on which networks were already cached. */
  void *spare;
  cx_generator before;
  CX_TRY(cx_ctx_temporary(ctx, ctx->generator.states.bytes, &spare));
  CX_TRY(cx_rnn_borrow_generator(ctx, spare, &before));
  CX_TRY(seed(ctx, model, 0));
  return cx_rnn_return_generator(ctx, &before);
}

void cx_rnn_release_dropout(cx_stream_context *ctx, cx_rnn_model *model) {
  if (!model->dropout) return;
  ctx->cudnn->DestroyDropoutDescriptor(model->dropout);
  if (model->config.dropout == 0 || --ctx->generator.users > 0) return;
  cx_rnn_release_memory(ctx, &ctx->generator.states);
  ctx->generator.seeding = 0;
}

cx_status cx_rnn_prepare_masks(cx_stream_context *ctx, const cx_rnn_model *model,
                               const cx_rnn *rnn) {
  cx_generator *generator = &ctx->generator;
  const cx_memory *saved = &rnn->reserve->generator;
  if (generator->seeding != rnn->options.seeding) CX_TRY(seed(ctx, model, rnn->options.seed));
  generator->seeding = rnn->options.seeding;
  return cx_rnn_copy(ctx, saved->data, generator->states.data, generator->states.bytes);
}
