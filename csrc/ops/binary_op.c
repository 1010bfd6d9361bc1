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

static cx_status run_binary_op(cx_stream_context *ctx, void *arguments) {
  static const cx_row rows[] = {[CX_ADD] = CX_ROW_axpby,
                                [CX_MULTIPLY] = CX_ROW_scaled_product,
                                [CX_MINIMUM] = CX_ROW_scaled_min,
                                [CX_MAXIMUM] = CX_ROW_scaled_max};
  const cx_binary_op *binary = arguments;
  cx_view b = cx_expand(&binary->b, &binary->a);
  cx_map map = {rows[binary->op],
                binary->to.type,
                {&binary->to, &binary->a, &b},
                {{binary->alpha}, {binary->beta}},
                NULL};
  return ctx->backend->map(ctx, &map);
}

cx_status cx_apply_binary_op(cx_context *context, cx_binary_op *binary) {
  cx_view *a = &binary->a, *b = &binary->b, *to = &binary->to;
  CX_TRY(check_shapes(a, b));
  CX_TRY(cx_expect_sizes("the result", to, a->rank, a->size));
  for (int d = 0; d < b->rank; d++)
    if (b->stride[d] == 0) b->size[d] = 1;
  const cx_operand operands[] = {
      {"the first tensor", a, CX_READ | CX_ANY_STRIDES},
      {"the second tensor", b, CX_READ | CX_ANY_STRIDES},
      {"the result", to, CX_WRITE | CX_IN_PLACE | CX_ANY_STRIDES},
  };
  return cx_dispatch(context, operands, CX_COUNT(operands), run_binary_op, binary);
}
