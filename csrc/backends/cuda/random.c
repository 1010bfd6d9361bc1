#include "backends/cuda/random.h"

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

cx_status cx_launch_random(cx_stream *stream, cx_distribution distribution, cx_type type,
                           const cx_random *random) {
  if (!(rows[distribution].types >> type & 1))
    return cx_fail(CX_BAD_INPUT, "it cannot fill a %s tensor", cx_type_name(type));
  int64_t draws = CX_DRAWS_IN_DOUBLE(rows[distribution].source, type) ? 2 : 4;
  int64_t blocks = (random->count - 1) / (draws * CX_RANDOM_UNROLL * CX_RANDOM_THREADS) + 1;
  cx_grid grid = {.blocks = {(unsigned)blocks}, .threads = {CX_RANDOM_THREADS}};
  cx_variant variant = {&kernel, {distribution, type}};
  return cx_launch(stream, &variant, &grid, random, sizeof *random);
}

void cx_list_random_kernels(cx_variants *list) {
  for (int row = 0; row < CX_DISTRIBUTION_COUNT; row++)
    for (int type = 0; type < CX_TYPE_COUNT; type++)
      if (rows[row].types >> type & 1) cx_add_variant(list, (cx_variant){&kernel, {row, type}});
}
