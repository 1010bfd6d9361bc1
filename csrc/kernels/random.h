/* The parameters of random.cu. */
#ifndef CX_KERNELS_RANDOM_H
#define CX_KERNELS_RANDOM_H

#include "kernels/common.h"

typedef enum {
#define CX_DISTRIBUTION(name, ...) CX_DRAW_##name,
#include "kernels/random_rows.h"
  CX_DISTRIBUTION_COUNT
} cx_distribution;

typedef enum { CX_FROM_UNIFORM, CX_FROM_NORMAL, CX_FROM_BITS32, CX_FROM_BITS64 } cx_random_source;

enum { CX_RANDOM_THREADS = 128, CX_RANDOM_UNROLL = 2 };

/* One counter gives 128 bits: two draws in double, and otherwise four. */
#define CX_DRAWS_IN_DOUBLE(source, type)                                                           \
  ((source) == CX_FROM_BITS64 ||                                                                   \
   ((source) != CX_FROM_BITS32 && ((type) == CX_DOUBLE || (type) == CX_LONG)))

typedef struct {
  void *to; /* dense */
  int64_t count;
  uint64_t seed, call; /* Philox's key, and the upper half of its counter */
  double a, b, c;
  int64_t least;
  uint64_t range;
  const double *sums; /* multinomial's running sums of weights, `classes` in each row */
  int64_t classes, samples;
} cx_random;

#endif
