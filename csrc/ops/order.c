#include "ops/order.h"

#include "ops/dispatch.h"

static cx_status run_sort(cx_stream_context *ctx, void *sort) {
  return ctx->backend->sort(ctx, sort);
}

cx_status cx_sort_along(cx_context *context, cx_sort *sort, int dimension) {
  const cx_operand operands[] = {{"the tensor", &sort->input, CX_READ},
                                 {"the result", &sort->values, CX_WRITE},
                                 {"the index tensor", &sort->indices, CX_WRITE}};
  if (sort->values.data == sort->indices.data)
    return cx_fail(CX_BAD_INPUT, "the result overlaps the index tensor");
  for (int i = 0; i < CX_COUNT(operands); i++)
    cx_move_dimension(operands[i].view, dimension, sort->input.rank - 1);
  return cx_dispatch_kernels(context, operands, CX_COUNT(operands), run_sort, sort);
}

static cx_status run_scan(cx_stream_context *ctx, void *scan) {
  return ctx->backend->scan(ctx, scan);
}

cx_status cx_scan_along(cx_context *context, cx_scan *scan) {
  const cx_operand operands[] = {{"the tensor", &scan->from, CX_READ},
                                 {"the result", &scan->to, CX_WRITE | CX_IN_PLACE}};
  return cx_dispatch_kernels(context, operands, CX_COUNT(operands), run_scan, scan);
}
