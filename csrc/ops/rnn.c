/* The passes of a recurrent network, and the order that a training step needs them in. */
#include "ops/rnn.h"

#include <string.h>

#include "base/hash.h"
#include "ops/copy.h"
#include "ops/dispatch.h"

typedef struct {
  cx_rnn *rnn;
  cx_rnn_step *step;
} rnn_call;

void cx_rnn_release_step(cx_rnn_step *step) {
  cx_free(step->reserve.results);
  cx_free(step->reserve.output);
  cx_free(step->reserve.generator);
  cx_free(step->gradients);
  *step = (cx_rnn_step){0};
}

static cx_status expect_state(const cx_rnn *rnn, const char *name, const cx_view *state) {
  const int64_t size[] = {cx_rnn_pseudo_layers(&rnn->network), rnn->sequences.count,
                          rnn->network.hidden_size};
  if (state->rank == 0) return CX_OK;
  if (cx_has_sizes(state, 3, size)) return cx_expect_alike(name, state, "weight", &rnn->w);
  return cx_fail(CX_BAD_INPUT,
                 "%s must be %s (numLayers * numDirections, miniBatch, hiddenSize), but is %s",
                 name, cx_sizes_text(3, size).text, cx_shape(state).text);
}

cx_status cx_rnn_check_states(const cx_rnn *rnn) {
  CX_TRY(expect_state(rnn, "hiddenInput", &rnn->hx));
  CX_TRY(expect_state(rnn, "cellInput", &rnn->cx));
  CX_TRY(expect_state(rnn, "gradHiddenOutput", &rnn->dhy));
  return expect_state(rnn, "gradCellOutput", &rnn->dcy);
}

/* Only an LSTM has cell states. Other networks ignore those given, and give back zeros. */
static cx_status drop_unused_cells(cx_context *context, cx_rnn *rnn) {
  if (rnn->network.cell == CX_LSTM_CELL) return CX_OK;
  if (rnn->cy.rank) CX_TRY(cx_fill(context, &rnn->cy, 0));
  if (rnn->dcx.rank) CX_TRY(cx_fill(context, &rnn->dcx, 0));
  rnn->cx = rnn->cy = rnn->dcx = rnn->dcy = (cx_view){0};
  return CX_OK;
}

static uint64_t digest_lengths(const cx_rnn_sequences *sequences) {
  uint64_t digest = cx_hash(CX_HASH_START, &sequences->steps, sizeof(int));
  if (!sequences->batch_sizes) return digest;
  return cx_hash(digest, sequences->batch_sizes, (size_t)sequences->steps * sizeof(int));
}

static cx_status run_forward(cx_stream_context *ctx, void *arguments) {
  rnn_call *call = arguments;
  cx_rnn_reserve *reserve = call->rnn->reserve;
  if (reserve) {
    if (reserve->device != cx_ordinal(ctx)) cx_rnn_release_step(call->step);
    reserve->device = cx_ordinal(ctx);
  }
  return ctx->backend->rnn(ctx, call->rnn);
}

cx_status cx_rnn_forward(cx_context *context, cx_rnn *rnn, cx_rnn_step *step, bool training) {
  step->stage = CX_RNN_IDLE;
  CX_TRY(drop_unused_cells(context, rnn));
  if (!training || rnn->network.layers == 1) rnn->options.dropout = 0;
  rnn->reserve = training ? &step->reserve : NULL;
  const cx_operand operands[] = {
      {"weight", &rnn->w, CX_READ},       {"input", &rnn->x, CX_READ},
      {"hiddenInput", &rnn->hx, CX_READ}, {"cellInput", &rnn->cx, CX_READ},
      {"output", &rnn->y, CX_WRITE},      {"hiddenOutput", &rnn->hy, CX_WRITE},
      {"cellOutput", &rnn->cy, CX_WRITE}};
  CX_TRY(cx_dispatch(context, operands, CX_COUNT(operands), run_forward, &(rnn_call){rnn, step}));
  if (training)
    *step = (cx_rnn_step){.stage = CX_RNN_AFTER_FORWARD,
                          .reserve = step->reserve,
                          .gradients = step->gradients,
                          .network = rnn->network,
                          .options = rnn->options,
                          .input = rnn->x,
                          .lengths_digest = digest_lengths(&rnn->sequences)};
  return CX_OK;
}

cx_status cx_rnn_check_step(const cx_rnn *rnn, const cx_rnn_step *step) {
  const cx_view *x = &rnn->x, *seen = &step->input;
  if (step->stage == CX_RNN_IDLE)
    return cx_fail(CX_BAD_INPUT, "backward needs a forward pass in training mode before it; call "
                                 "training(), then forward()");
  if (memcmp(&rnn->network, &step->network, sizeof step->network) != 0)
    return cx_fail(CX_BAD_INPUT, "the network's sizes or modes changed since its forward pass");
  if (!cx_same_shape(x, seen) || x->type != seen->type || x->device != seen->device)
    return cx_fail(CX_BAD_INPUT,
                   "backward's input (steps first) is %s %s on %s, but forward's was %s %s on %s",
                   cx_shape(x).text, cx_type_name(x->type), cx_device_text(x->device).text,
                   cx_shape(seen).text, cx_type_name(seen->type),
                   cx_device_text(seen->device).text);
  if (digest_lengths(&rnn->sequences) != step->lengths_digest)
    return cx_fail(CX_BAD_INPUT, "backward's batch sizes differ from those given to forward");
  return CX_OK;
}

/* Runs an earlier pass again for its effect on the reserve alone. */
static cx_status repeat(cx_stream_context *ctx, const cx_rnn *rnn, cx_pass pass) {
  cx_rnn again = *rnn;
  again.pass = pass;
  again.repeated = true;
  CX_TRY(pass == CX_FORWARD ? cx_scratch_like(&ctx->stream, &rnn->y, false, &again.y)
                            : cx_scratch_like(&ctx->stream, &rnn->x, false, &again.dx));
  return ctx->backend->rnn(ctx, &again);
}

static bool needs_data_pass(const cx_rnn *rnn, const cx_rnn_step *step) {
  return rnn->pass == CX_BACKWARD_DATA || step->stage != CX_RNN_AFTER_DATA;
}

/* The output that goes with x, as a view with no data. */
static cx_view output_shape(const cx_rnn *rnn) {
  cx_view output = rnn->x;
  output.data = NULL;
  output.size[output.rank - 1] = cx_rnn_output_size(&rnn->network);
  cx_set_contiguous_strides(&output);
  return output;
}

static cx_status run_backward(cx_stream_context *ctx, void *arguments) {
  rnn_call *call = arguments;
  cx_rnn *rnn = call->rnn;
  cx_rnn_step *step = call->step;
  int forward_device = step->reserve.device;
  if (forward_device != cx_ordinal(ctx))
    return cx_fail(CX_BAD_INPUT, "forward ran on %s, so backward cannot run on %s",
                   cx_device_text(forward_device).text, cx_device_text(cx_ordinal(ctx)).text);
  rnn->y = output_shape(rnn);
  if (needs_data_pass(rnn, step)) {
    if (step->stage != CX_RNN_AFTER_FORWARD) CX_TRY(repeat(ctx, rnn, CX_FORWARD));
    step->stage = CX_RNN_SPENT;
    if (rnn->pass == CX_BACKWARD_FILTER) CX_TRY(repeat(ctx, rnn, CX_BACKWARD_DATA));
  }
  CX_TRY(ctx->backend->rnn(ctx, rnn));
  step->stage = rnn->pass == CX_BACKWARD_DATA ? CX_RNN_AFTER_DATA : CX_RNN_SPENT;
  return CX_OK;
}

/* Copies dy, dhy and dcy to a new block on the host. An absent one counts as zeros. */
static cx_status copy_gradients(cx_context *context, const cx_rnn *rnn, cx_block **block) {
  const cx_view *views[] = {&rnn->dy, &rnn->dhy, &rnn->dcy};
  size_t state_bytes = cx_type_bytes(rnn->dy.type) * (size_t)cx_rnn_pseudo_layers(&rnn->network) *
                       (size_t)rnn->sequences.count * (size_t)rnn->network.hidden_size;
  cx_stream_context *host;
  CX_TRY(cx_context_stream(context, CX_HOST, &host));
  CX_TRY(
      cx_stream_allocate(&host->stream, CX_STORAGE, cx_bytes(&rnn->dy) + 2 * state_bytes, block));
  char *next = memset((*block)->data, 0, (*block)->bytes);
  for (int i = 0; i < CX_COUNT(views); i++) {
    cx_view copy = cx_contiguous_view(next, rnn->dy.type, CX_HOST, views[i]->rank, views[i]->size);
    if (copy.rank) CX_TRY(cx_copy(context, views[i], &copy));
    next += i == 0 ? cx_bytes(&copy) : state_bytes;
  }
  return CX_OK;
}

/* After the data pass, since that may have written over them: dhx can be the same tensor as dhy. */
static cx_status keep_gradients(cx_context *context, const cx_rnn *rnn, cx_rnn_step *step) {
  cx_status status = copy_gradients(context, rnn, &step->gradients);
  if (status != CX_OK) step->stage = CX_RNN_SPENT;
  return status;
}

/* The filter pass reads what the data pass left in the reserve, and not dy. So the data pass must
 * be run again if the gradients have changed since. */
static cx_status compare_gradients(cx_context *context, const cx_rnn *rnn, cx_rnn_step *step,
                                   bool promised) {
  cx_block *before = step->gradients, *now = NULL;
  bool is_filter_pass = rnn->pass == CX_BACKWARD_FILTER, same = promised && !before;
  cx_status status = CX_OK;
  step->gradients = NULL;
  if (is_filter_pass && !promised && before) {
    status = copy_gradients(context, rnn, &now);
    same = status == CX_OK && before->bytes == now->bytes &&
           memcmp(before->data, now->data, now->bytes) == 0;
  }
  if (step->stage == CX_RNN_AFTER_DATA && !(is_filter_pass && same)) step->stage = CX_RNN_SPENT;
  cx_free(now);
  cx_free(before);
  return status;
}

cx_status cx_rnn_backward(cx_context *context, cx_rnn *rnn, cx_rnn_step *step,
                          bool same_gradients) {
  cx_view output = output_shape(rnn);
  CX_TRY(cx_expect_sizes("gradOutput (steps first)", &rnn->dy, output.rank, output.size));
  if (rnn->pass == CX_BACKWARD_FILTER) {
    CX_TRY(cx_expect_sizes("gradWeight", &rnn->dw, 1, rnn->w.size));
    if (rnn->scale == 0) return CX_OK;
  }
  CX_TRY(drop_unused_cells(context, rnn));
  CX_TRY(compare_gradients(context, rnn, step, same_gradients));
  /* Staging what the filter pass does not read would only cost time. */
  if (!needs_data_pass(rnn, step)) rnn->w = rnn->cx = rnn->dy = rnn->dhy = rnn->dcy = (cx_view){0};
  rnn->options = step->options;
  rnn->reserve = &step->reserve;
  const cx_operand operands[] = {{"input", &rnn->x, CX_READ},
                                 {"weight", &rnn->w, CX_READ},
                                 {"hiddenInput", &rnn->hx, CX_READ},
                                 {"cellInput", &rnn->cx, CX_READ},
                                 {"gradOutput", &rnn->dy, CX_READ},
                                 {"gradHiddenOutput", &rnn->dhy, CX_READ},
                                 {"gradCellOutput", &rnn->dcy, CX_READ},
                                 {"gradInput", &rnn->dx, CX_WRITE},
                                 {"gradHiddenInput", &rnn->dhx, CX_WRITE},
                                 {"gradCellInput", &rnn->dcx, CX_WRITE},
                                 {"gradWeight", &rnn->dw, CX_UPDATE}};
  CX_TRY(cx_dispatch(context, operands, CX_COUNT(operands), run_backward, &(rnn_call){rnn, step}));
  bool will_compare = rnn->pass == CX_BACKWARD_DATA && !same_gradients;
  return will_compare ? keep_gradients(context, rnn, step) : CX_OK;
}
