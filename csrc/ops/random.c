#include "ops/random.h"

#include <math.h>

#include "base/host_copy.h"
#include "ops/dispatch.h"

/* The largest number of a real type that is less than `bound`. */
static double largest_below(cx_type type, double bound) {
  uint64_t stored;
  if (type == CX_DOUBLE) return nextafter(bound, -INFINITY);
  double unit = ldexp(1, type == CX_HALF ? -24 : -149);
  for (double step = fmax(ldexp(fabs(bound), -26), unit);; step *= 1.5) {
    cx_store_real(&stored, type, 0, bound - step);
    double rounded = cx_load_real(&stored, type, 0);
    if (rounded < bound) return rounded;
  }
}

static void set_parameters(const cx_draw *draw, cx_random *random) {
  double first = draw->first, second = draw->second;
  switch (draw->distribution) {
  case CX_DRAW_uniform: /* rounding must not reach the upper bound */
    random->b = second / 2 - first / 2;
    random->c = first < second ? fmax(first, largest_below(draw->to.type, second)) : first;
    break;
  case CX_DRAW_geometric:
    random->a = log(first);
    break;
  case CX_DRAW_bernoulli:
    random->range = (uint64_t)(first * 0x1p32);
    break;
  case CX_DRAW_random:
    random->least = (int64_t)first;
    random->range = (uint64_t)(int64_t)second - (uint64_t)random->least + 1;
    break;
  case CX_DRAW_multinomial:
    random->sums = draw->sums.data;
    random->classes = draw->sums.size[1];
    random->samples = random->count / draw->sums.size[0];
    break;
  default:
    break;
  }
}

static cx_status launch(cx_stream_context *ctx, void *arguments) {
  const cx_draw *draw = arguments;
  cx_random random = {.to = draw->to.data,
                      .count = cx_elements(&draw->to),
                      .seed = draw->seed,
                      .call = draw->call,
                      .a = draw->first,
                      .b = draw->second};
  set_parameters(draw, &random);
  return cx_launch_random(&ctx->stream, draw->distribution, draw->to.type, &random);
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
  return cx_dispatch_kernels(context, operands, CX_COUNT(operands), launch, draw);
}
