/* Arithmetic on counts and sizes. */
#ifndef CX_BASE_INTEGERS_H
#define CX_BASE_INTEGERS_H

#include <stdint.h>

static inline int64_t cx_min(int64_t a, int64_t b) {
  return a < b ? a : b;
}

static inline int64_t cx_max(int64_t a, int64_t b) {
  return a > b ? a : b;
}

static inline int64_t cx_divide_up(int64_t count, int64_t by) {
  return (count + by - 1) / by;
}

/* The size of the fewest, nearly equal parts of `total` that are no larger than `max`. */
static inline int64_t cx_even_share(int64_t total, int64_t max) {
  return cx_divide_up(total, cx_divide_up(total, max));
}

#endif
