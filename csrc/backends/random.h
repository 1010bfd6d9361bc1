/* Random numbers. */
#ifndef CX_BACKENDS_RANDOM_H
#define CX_BACKENDS_RANDOM_H

#include "base/view.h"
#include "kernels/random.h"

typedef struct {
  cx_distribution distribution;
  uint64_t seed, call; /* no two calls for one seed may have the same number */
  /* Torch's two parameters, checked by the caller. For `random` they are the bounds. */
  double first, second;
  cx_view to, sums; /* multinomial's: a row of running sums for each row of samples */
} cx_draw;

#endif
