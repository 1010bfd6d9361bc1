/* Dropout between layers: a descriptor for each network, over the stream's one generator. */
#include "backends/cudnn/rnn/model.h"

/* Besides setting the descriptor, this overwrites the states, and is slow. */
static cx_status seed(cx_stream_context *ctx, const cx_rnn_model *model, uint64_t value) {
  bool drops = model->config.dropout > 0;
  return CX_CUDNN(ctx->cudnn, SetDropoutDescriptor, model->dropout, ctx->handle,
                  model->config.dropout, drops ? ctx->generator.states->data : NULL,
                  drops ? ctx->generator.bytes : 0, value);
}

cx_status cx_rnn_save_generator(cx_stream_context *ctx, cx_saved_generator *saved) {
  cx_dropout_generator *generator = &ctx->generator;
  CX_TRY(cx_scratch(&ctx->stream, generator->bytes, &saved->states));
  saved->seeding = generator->seeding;
  generator->seeding = 0; /* so that it is seeded afresh if a failure keeps it from coming back */
  return cx_memcpy(&ctx->stream, saved->states, generator->states->data, generator->bytes);
}

cx_status cx_rnn_restore_generator(cx_stream_context *ctx, const cx_saved_generator *saved) {
  cx_dropout_generator *generator = &ctx->generator;
  CX_TRY(cx_memcpy(&ctx->stream, generator->states->data, saved->states, generator->bytes));
  generator->seeding = saved->seeding;
  return CX_OK;
}

cx_status cx_rnn_create_dropout(cx_stream_context *ctx, cx_rnn_model *model) {
  cx_dropout_generator *generator = &ctx->generator;
  CX_TRY(CX_CUDNN(ctx->cudnn, CreateDropoutDescriptor, &model->dropout));
  if (model->config.dropout == 0) return seed(ctx, model, 0);
  generator->users++;
  if (!ctx->cudnn->can.rnn_dropout)
    return cx_fail(CX_UNSUPPORTED, "dropout between layers needs cuDNN 5.1 or later, not %s",
                   ctx->cudnn->path);
  if (!generator->states) {
    CX_TRY(CX_CUDNN(ctx->cudnn, DropoutGetStatesSize, ctx->handle, &generator->bytes));
    CX_TRY(cx_stream_reserve(&ctx->stream, &generator->states, generator->bytes));
  }
  if (!generator->seeding) return seed(ctx, model, 0);
  /* The masks must not depend on which networks were already cached. */
  cx_saved_generator saved;
  CX_TRY(cx_rnn_save_generator(ctx, &saved));
  CX_TRY(seed(ctx, model, 0));
  return cx_rnn_restore_generator(ctx, &saved);
}

void cx_rnn_release_dropout(cx_stream_context *ctx, cx_rnn_model *model) {
  if (!model->dropout) return;
  CX_CUDNN_DESTROY(ctx->cudnn, DestroyDropoutDescriptor, model->dropout);
  if (model->config.dropout == 0 || --ctx->generator.users > 0) return;
  cx_free(ctx->generator.states);
  ctx->generator = (cx_dropout_generator){0};
}

cx_status cx_rnn_prepare_masks(cx_stream_context *ctx, const cx_rnn_model *model,
                               const cx_rnn *rnn) {
  cx_dropout_generator *generator = &ctx->generator;
  cx_block **saved = &rnn->reserve->generator;
  CX_TRY(cx_stream_reserve(&ctx->stream, saved, generator->bytes));
  if (generator->seeding != rnn->options.seeding) CX_TRY(seed(ctx, model, rnn->options.seed));
  generator->seeding = rnn->options.seeding;
  return cx_memcpy(&ctx->stream, (*saved)->data, generator->states->data, generator->bytes);
}
