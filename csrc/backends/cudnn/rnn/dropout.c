/* Dropout between layers: a descriptor for each network, over the lane's one generator. */
#include "backends/cudnn/rnn/model.h"

/* Besides setting the descriptor, this overwrites the states, and is slow. */
static cx_status seed(cx_lane *lane, const cx_rnn_model *model, uint64_t value) {
  cx_memory states = model->recipe.dropout > 0 ? lane->generator.states : (cx_memory){0};
  return CX_CUDNN(lane->cudnn, SetDropoutDescriptor, model->dropout, lane->handle,
                  model->recipe.dropout, states.data, states.bytes, value);
}

cx_status cx_rnn_borrow_generator(cx_lane *lane, void *spare, cx_generator *before) {
  cx_generator *generator = &lane->generator;
  *before = *generator;
  before->states.data = spare;
  generator->seeding = 0; /* so that it is seeded afresh if a failure keeps it from coming back */
  return cx_rnn_copy(lane, before->states.data, generator->states.data, before->states.bytes);
}

cx_status cx_rnn_return_generator(cx_lane *lane, const cx_generator *before) {
  cx_generator *generator = &lane->generator;
  CX_TRY(cx_rnn_copy(lane, generator->states.data, before->states.data, before->states.bytes));
  generator->seeding = before->seeding;
  return CX_OK;
}

cx_status cx_rnn_create_dropout(cx_lane *lane, cx_rnn_model *model) {
  CX_TRY(CX_CUDNN(lane->cudnn, CreateDropoutDescriptor, &model->dropout));
  if (model->recipe.dropout == 0) return seed(lane, model, 0);
  lane->generator.users++;
  if (!lane->cudnn->can.rnn_dropout)
    return cx_fail(CX_UNSUPPORTED, "dropout between layers needs cuDNN 5.1 or later, not %s",
                   lane->cudnn->path);
  if (!lane->generator.states.data) {
    size_t bytes;
    CX_TRY(CX_CUDNN(lane->cudnn, DropoutGetStatesSize, lane->handle, &bytes));
    CX_TRY(cx_rnn_grow(lane, &lane->generator.states, bytes));
  }
  if (!lane->generator.seeding) return seed(lane, model, 0);
  /* The masks must not depend on which networks were already cached. */
  void *spare;
  cx_generator before;
  CX_TRY(cx_lane_temporary(lane, lane->generator.states.bytes, &spare));
  CX_TRY(cx_rnn_borrow_generator(lane, spare, &before));
  CX_TRY(seed(lane, model, 0));
  return cx_rnn_return_generator(lane, &before);
}

void cx_rnn_release_dropout(cx_lane *lane, cx_rnn_model *model) {
  if (!model->dropout) return;
  lane->cudnn->DestroyDropoutDescriptor(model->dropout);
  if (model->recipe.dropout == 0 || --lane->generator.users > 0) return;
  cx_rnn_release_memory(lane, &lane->generator.states);
  lane->generator.seeding = 0;
}

cx_status cx_rnn_prepare_masks(cx_lane *lane, const cx_rnn_model *model, const cx_rnn *rnn) {
  cx_generator *generator = &lane->generator;
  const cx_memory *saved = &rnn->reserve->generator;
  if (generator->seeding != rnn->options.seeding) CX_TRY(seed(lane, model, rnn->options.seed));
  generator->seeding = rnn->options.seeding;
  return cx_rnn_copy(lane, saved->data, generator->states.data, generator->states.bytes);
}
