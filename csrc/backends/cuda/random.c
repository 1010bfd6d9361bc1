#include "backends/cuda/random.h"

#include <math.h>

#include "base/host_copy.h"
#include "cuda/jit.h"

static const cx_kernel kernel = {"kernels/random.cu", "draw", 2};

enum { REALS = 1 << CX_FLOAT | 1 << CX_DOUBLE | 1 << CX_HALF, LONGS = 1 << CX_LONG };
enum { ALL = (1 << CX_TYPE_COUNT) - 1 };

const char *const cx_distribution_names[] = {
#define CX_DISTRIBUTION(name, ...) #name,
#include "kernels/random_rows.h"
    NULL};

static const struct {
  unsigned types;
  cx_random_source source;
} rows[] = {
#define CX_DISTRIBUTION(name, results, source, ...) {results, CX_FROM_##source},
#include "kernels/random_rows.h"
};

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

cx_status cx_gpu_draw(cx_stream_context *ctx, const cx_draw *draw) {
  cx_type type = draw->to.type;
  if (!(rows[draw->distribution].types >> type & 1))
    return cx_fail(CX_BAD_INPUT, "it cannot fill a %s tensor", cx_type_name(type));
  cx_random random = {.to = draw->to.data,
                      .count = cx_elements(&draw->to),
                      .seed = draw->seed,
                      .call = draw->call,
                      .a = draw->first,
                      .b = draw->second};
  set_parameters(draw, &random);
  int64_t draws = CX_DRAWS_IN_DOUBLE(rows[draw->distribution].source, type) ? 2 : 4;
  int64_t blocks = (random.count - 1) / (draws * CX_RANDOM_UNROLL * CX_RANDOM_THREADS) + 1;
  cx_grid grid = {.blocks = {(unsigned)blocks}, .threads = {CX_RANDOM_THREADS}};
  cx_variant variant = {&kernel, {draw->distribution, type}};
  return cx_launch(&ctx->stream, &variant, &grid, &random, sizeof random);
}

void cx_list_random_kernels(cx_variants *list) {
  for (int row = 0; row < CX_DISTRIBUTION_COUNT; row++)
    for (int type = 0; type < CX_TYPE_COUNT; type++)
      if (rows[row].types >> type & 1) cx_add_variant(list, (cx_variant){&kernel, {row, type}});
}
