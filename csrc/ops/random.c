#include "ops/random.h"

#include "ops/dispatch.h"

static cx_status run(cx_stream_context *ctx, void *draw) {
  return ctx->backend->draw(ctx, draw);
}

cx_status cx_draw_random(cx_context *context, cx_draw *draw) {
  const cx_view *to = &draw->to, *sums = &draw->sums;
  const cx_operand operands[] = {{"the result", &draw->to, CX_WRITE},
                                 {"the sums", &draw->sums, CX_READ}};
  if (to->rank == 0) return CX_OK;
  if (to->device == CX_HOST) return cx_fail(CX_BAD_INPUT, "the result must be on a GPU");
  if (cx_context_is_capturing(context))
    return cx_fail(CX_UNSUPPORTED, "a CUDA graph would repeat the same random numbers");
  if (draw->distribution == CX_DRAW_multinomial &&
      (sums->rank != 2 || sums->type != CX_DOUBLE || cx_elements(to) % sums->size[0]))
    return cx_fail(CX_BAD_INPUT, "expected a row of sums in double for each row of samples");
  return cx_dispatch_kernels(context, operands, CX_COUNT(operands), run, draw);
}
