#include "ops/layers.h"

#include "ops/dispatch.h"

static cx_status check_shapes(const cx_view *a, const cx_view *b) {
  if (a->rank > CX_MAX_BINARY_RANK)
    return cx_fail(CX_BAD_INPUT, "expected at most %d dimensions, got %s", CX_MAX_BINARY_RANK,
                   cx_shape(a).text);
  bool fits = a->rank == b->rank;
  for (int d = 0; fits && d < a->rank; d++) fits = b->size[d] == a->size[d] || b->size[d] == 1;
  if (fits) return CX_OK;
  return cx_fail(CX_BAD_INPUT,
                 "expected the second tensor to be %s, or that with some sizes 1, got %s",
                 cx_shape(a).text, cx_shape(b).text);
}

/* cuDNN works in place only on the first operand. Every operator is commutative. */
static cx_status combine(cx_stream_context *ctx, void *arguments) {
  const cx_binary_op *given = arguments;
  if (!cx_same_view(&given->b, &given->to)) return ctx->backend->binary_op(ctx, given);
  cx_binary_op swapped = {given->op, given->beta, given->b, given->alpha, given->a, given->to};
  return ctx->backend->binary_op(ctx, &swapped);
}

cx_status cx_apply_binary_op(cx_context *context, cx_binary_op *binary) {
  cx_view *a = &binary->a, *b = &binary->b, *to = &binary->to;
  CX_TRY(check_shapes(a, b));
  CX_TRY(cx_expect_sizes("the result", to, a->rank, a->size));
  for (int d = 0; d < b->rank; d++)
    if (b->stride[d] == 0) b->size[d] = 1;
  const cx_operand operands[] = {
      {"the first tensor", a, CX_READ | CX_EITHER_LAYOUT},
      {"the second tensor", b, CX_READ | (cx_same_shape(a, b) ? CX_EITHER_LAYOUT : 0)},
      {"the result", to, CX_WRITE | CX_IN_PLACE | CX_EITHER_LAYOUT},
  };
  return cx_dispatch(context, operands, CX_COUNT(operands), combine, binary);
}
