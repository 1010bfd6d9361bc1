#include "ops/reduce.h"

#include "cuda/transfer.h"
#include "ops/checks.h"

static const char *const input_names[] = {"the input", "the second input", "the third input"};

void cx_reduced_sizes(const cx_view *input, unsigned dimensions, int64_t *size) {
  for (int d = 0; d < input->rank; d++) size[d] = dimensions >> d & 1 ? 1 : input->size[d];
}

static cx_status check_inputs(const cx_reduction *reduction, bool indexed) {
  const cx_reduction_info *row = &cx_reductions[reduction->row];
  const cx_view *x = &reduction->inputs[0];
  if (!cx_is_real(x->type) && !row->takes_integers)
    return cx_fail(CX_BAD_INPUT, "%s takes float, double or half, got %s", row->name,
                   cx_type_name(x->type));
  if (indexed && !cx_can_give_indices(reduction->row))
    return cx_fail(CX_BAD_INPUT, "%s gives no index", row->name);
  if (!cx_is_real(x->type) && !(reduction->p > -0x1p63 && reduction->p < 0x1p63 &&
                                reduction->q > -0x1p63 && reduction->q < 0x1p63))
    return cx_fail(CX_BAD_INPUT, "p and q must fit a long, got %g and %g", reduction->p,
                   reduction->q);
  for (int i = 1; i < CX_REDUCE_INPUTS && i < row->inputs; i++) {
    const cx_view *other = &reduction->inputs[i];
    CX_TRY(cx_expect_alike(input_names[i], other, input_names[0], x));
    if (cx_elements(other) != cx_elements(x))
      return cx_fail(CX_BAD_INPUT, "%s (%s) must have as many elements as the first (%s)",
                     input_names[i], cx_shape(other).text, cx_shape(x).text);
  }
  return CX_OK;
}

/* Gives an output these sizes, from which its own may differ by dimensions of size 1. */
static cx_status fit_output(const char *name, cx_view *output, int rank, const int64_t *size) {
  cx_view fitted = cx_contiguous_view(output->data, output->type, output->device, rank, size);
  bool fits = cx_elements(&fitted) == cx_elements(output);
  for (int d = 0, own = 0; fits && d < rank; d++) {
    if (size[d] == 1) continue;
    while (output->size[own] == 1) own++;
    fits = output->size[own] == size[d];
    fitted.stride[d] = output->stride[own++];
  }
  if (!fits) return cx_expect_sizes(name, output, rank, size);
  *output = fitted;
  return cx_expect_writable(name, output);
}

static cx_status replace_with_copy(cx_stream_context *ctx, cx_view *view) {
  cx_view given = *view;
  CX_TRY(cx_scratch_like(&ctx->stream, &given, false, view));
  return ctx->backend->copy(ctx, &given, view);
}

static bool is_overwritten(const cx_reduction *reduction, const cx_view *input) {
  return cx_ranges_meet(input, &reduction->result) ||
         (reduction->indices.rank && cx_ranges_meet(input, &reduction->indices));
}

static cx_status run(cx_stream_context *ctx, cx_reduction *reduction) {
  const cx_view *x = &reduction->inputs[0];
  for (int i = 0; i < cx_reductions[reduction->row].inputs; i++) {
    cx_view *input = &reduction->inputs[i];
    bool reshapes = !cx_same_shape(input, x);
    if (is_overwritten(reduction, input) || (reshapes && !cx_is_contiguous(input)))
      CX_TRY(replace_with_copy(ctx, input));
    if (reshapes) *input = cx_contiguous_view(input->data, x->type, x->device, x->rank, x->size);
  }
  return ctx->backend->reduce(ctx, reduction);
}

cx_status cx_reduce(cx_context *context, cx_reduction *reduction, unsigned dimensions) {
  const cx_view *x = &reduction->inputs[0];
  cx_view *result = &reduction->result, *indices = &reduction->indices;
  int64_t size[CX_MAX_RANK];
  cx_reduced_sizes(x, dimensions, size);
  CX_TRY(check_inputs(reduction, indices->rank > 0));
  if (!cx_is_real(x->type) && (reduction->alpha != 1 || reduction->beta != 0))
    return cx_fail(CX_BAD_INPUT, "integers take no alpha or beta");
  cx_type type = result->type == cx_accumulator_type(x->type) ? result->type : x->type;
  CX_TRY(cx_expect_type("the result", result, type, input_names[0], x));
  CX_TRY(fit_output("the result", result, x->rank, size));
  if (indices->rank) {
    CX_TRY(cx_expect_type("the index tensor", indices, CX_LONG, input_names[0], x));
    CX_TRY(fit_output("the index tensor", indices, x->rank, size));
    if (indices->data == result->data)
      return cx_fail(CX_BAD_INPUT, "the result and the indices must be different tensors");
  }
  cx_stream_context *ctx;
  cx_scope scope;
  CX_TRY(cx_context_stream(context, x->device, &ctx));
  CX_TRY(cx_scope_begin(&scope, &ctx->stream));
  return cx_scope_end(&scope, run(ctx, reduction));
}

/* The value and its index lie side by side, so that one transfer fetches both. */
static cx_status fetch(cx_stream_context *ctx, cx_reduction *reduction, double *value,
                       int64_t *index) {
  const cx_view *x = &reduction->inputs[0];
  union {
    int64_t longs[2];
    double real;
  } fetched = {{0}};
  int64_t size[CX_MAX_RANK], count = index ? 2 : 1;
  cx_view host = cx_contiguous_view(&fetched, CX_LONG, CX_HOST, 1, &count), pair = host;
  if (x->device != CX_HOST) {
    pair.device = x->device;
    CX_TRY(cx_scratch(&ctx->stream, sizeof fetched, &pair.data));
  }
  cx_type type = cx_is_real(x->type) ? CX_DOUBLE : CX_LONG; /* as Torch gives it */
  cx_reduced_sizes(x, ~0u, size);
  reduction->result = cx_contiguous_view(pair.data, type, x->device, x->rank, size);
  reduction->indices =
      cx_contiguous_view((int64_t *)pair.data + 1, CX_LONG, x->device, index ? x->rank : 0, size);
  reduction->alpha = 1;
  reduction->beta = 0;
  CX_TRY(run(ctx, reduction));
  if (x->device != CX_HOST) CX_TRY(cx_download(&ctx->stream, &pair, &host));
  *value = type == CX_LONG ? (double)fetched.longs[0] : fetched.real;
  if (index) *index = fetched.longs[1];
  return CX_OK;
}

cx_status cx_reduce_to_number(cx_context *context, cx_reduction *reduction, double *value,
                              int64_t *index) {
  cx_stream_context *ctx;
  cx_scope scope;
  CX_TRY(check_inputs(reduction, index != NULL));
  CX_TRY(cx_context_stream(context, reduction->inputs[0].device, &ctx));
  CX_TRY(cx_scope_begin(&scope, &ctx->stream));
  return cx_scope_end(&scope, fetch(ctx, reduction, value, index));
}
