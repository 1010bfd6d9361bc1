/* Fills a GPU's tensor with random numbers, in its row-major order whatever its strides. */
#ifndef CX_OPS_RANDOM_H
#define CX_OPS_RANDOM_H

#include "backends/cuda/random.h"
#include "ops/context.h"

typedef struct {
  cx_distribution distribution;
  uint64_t seed, call; /* no two calls for one seed may have the same number */
  /* Torch's two parameters, checked by the caller. For `random` they are the bounds. */
  double first, second;
  cx_view to, sums; /* multinomial's: a row of running sums for each row of samples */
} cx_draw;

cx_status cx_draw_random(cx_context *context, cx_draw *draw);

#endif
