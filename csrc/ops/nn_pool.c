#include "ops/nn_pool.h"

#include "ops/dispatch.h"

static cx_status count_windows(cx_nn_pool_axis *axis, bool round_up, bool padded,
                               const cx_view *x) {
  int64_t span = (int64_t)(axis->window - 1) * axis->dilation + 1;
  int64_t length = axis->inputs + 2 * (int64_t)axis->pad;
  int64_t room = length - span + (round_up ? axis->stride - 1 : 0);
  if (axis->pad > axis->window / 2)
    return cx_fail(CX_BAD_INPUT, "the padding, %d, must be at most half of the window, %d",
                   axis->pad, axis->window);
  if (length + (round_up ? axis->stride : 0) > INT32_MAX)
    return cx_fail(CX_BAD_INPUT, "the padding or the stride is too large: the limit is 2^31");
  int64_t count = room < 0 ? 0 : room / axis->stride + 1;
  if (padded && (count - 1) * axis->stride >= axis->inputs + axis->pad) count--;
  axis->outputs = (int)count;
  if (count > 0) return CX_OK;
  return cx_fail(CX_BAD_INPUT, "a window of %lld does not fit an input of %s, padded by %d",
                 (long long)span, cx_shape(x).text, axis->pad);
}

static cx_status complete_axis(cx_nn_pooling *pooling, cx_nn_pool_axis *axis, const cx_view *x) {
  bool padded = pooling->axes[0].pad || pooling->axes[1].pad || pooling->axes[2].pad;
  if (pooling->mode <= CX_NN_POOL_VOLUMETRIC)
    return count_windows(axis, pooling->round_up, padded, x);
  if (pooling->mode != CX_NN_POOL_FRACTIONAL || axis->outputs <= axis->inputs - axis->window)
    return CX_OK;
  return cx_fail(CX_BAD_INPUT, "an input of %s is too small for %d windows of %d", cx_shape(x).text,
                 axis->outputs, axis->window);
}

cx_status cx_nn_pool_sizes(cx_nn_pooling *pooling, const cx_view *x, cx_view *output,
                           cx_view *indices) {
  int first = cx_nn_pool_first_axis(pooling->mode);
  int rank = CX_NN_POOL_AXES - first + (pooling->mode != CX_NN_POOL_TEMPORAL);
  if (x->rank != rank && x->rank != rank + 1)
    return cx_fail(CX_BAD_INPUT, "expected an input of %d or %d dimensions, got %s", rank, rank + 1,
                   cx_shape(x).text);
  *output = *x;
  int64_t inputs = 1, outputs = 1;
  for (int d = first; d < CX_NN_POOL_AXES; d++) {
    int64_t *side = &output->size[x->rank - CX_NN_POOL_AXES + d];
    inputs *= *side;
    if (inputs <= INT32_MAX) {
      pooling->axes[d].inputs = (int)*side;
      CX_TRY(complete_axis(pooling, &pooling->axes[d], x));
      outputs *= *side = pooling->axes[d].outputs;
    }
    if (inputs > INT32_MAX || outputs > INT32_MAX)
      return cx_fail(CX_BAD_INPUT, "a plane must have fewer than 2^31 elements");
  }
  *indices = pooling->mode == CX_NN_UNPOOL ? *x : *output;
  if (pooling->mode == CX_NN_POOL_ADAPTIVE_MEAN) indices->rank = 0;
  if (pooling->mode == CX_NN_POOL_ADAPTIVE) {
    cx_unsqueeze(indices, 0);
    indices->size[0] = 2;
  }
  return CX_OK;
}

static cx_status run(cx_stream_context *ctx, void *pooling) {
  return ctx->backend->nn_pool(ctx, pooling);
}

cx_status cx_nn_pool(cx_context *context, cx_nn_pooling *pooling) {
  cx_view *input = &pooling->input, *output = &pooling->output;
  bool backward = pooling->backward, indexed = backward || pooling->mode == CX_NN_UNPOOL;
  const cx_operand operands[] = {
      {backward ? "gradOutput" : "the input", backward ? output : input, CX_READ},
      {backward ? "gradInput" : "the output", backward ? input : output, CX_WRITE},
      {"the indices", &pooling->indices, indexed ? CX_READ : CX_WRITE},
      {"randomSamples", &pooling->samples, CX_READ}};
  const cx_view *model = operands[0].view;
  if (model->device == CX_HOST) return cx_fail(CX_BAD_INPUT, "expected tensors on a GPU");
  for (int i = 1; i < CX_COUNT(operands); i++) {
    const cx_operand *each = &operands[i];
    cx_type type = each->view == &pooling->indices ? CX_LONG : model->type;
    if (each->view->rank == 0) continue;
    CX_TRY(cx_expect_type(each->name, each->view, type, operands[0].name, model));
  }
  if (pooling->samples.rank) {
    int64_t samples = input->rank == 4 ? input->size[0] : 1, planes = input->size[input->rank - 3];
    CX_TRY(cx_expect_sizes("randomSamples", &pooling->samples, 3, (int64_t[]){samples, planes, 2}));
  }
  return cx_dispatch_kernels(context, operands, CX_COUNT(operands), run, pooling);
}
