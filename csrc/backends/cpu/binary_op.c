#include "backends/cpu/operations.h"

#define CX_TEMPLATE "backends/cpu/binary_op.inc"
#include "backends/cpu/for_reals.h"

cx_status cx_cpu_binary_op(cx_stream_context *ctx, const cx_binary_op *binary) {
  (void)ctx;
  cx_view a = binary->a, b = binary->b;
  for (int d = 0; d < a.rank; d++)
    if (b.size[d] == 1) b.stride[d] = 0;
  cx_merge_dimensions(&a, &b);
  int last = a.rank - 1;
  for (int64_t line = 0, lines = cx_elements(&a) / a.size[last]; line < lines; line++) {
    int64_t b_first = 0, rest = line;
    for (int d = last - 1; d >= 0; rest /= a.size[d--]) b_first += rest % a.size[d] * b.stride[d];
    CX_FOR_TYPE(a.type, combine_line)
    (binary, line * a.size[last], b_first, b.stride[last] == 0, a.size[last]);
  }
  return CX_OK;
}
