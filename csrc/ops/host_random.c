#include "ops/host_random.h"

#include <math.h>

#include "base/host_copy.h"

/* SplitMix64, in [0, 1). */
static double draw(uint64_t *state) {
  uint64_t bits = *state += UINT64_C(0x9E3779B97F4A7C15);
  bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
  bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
  return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

/* Marsaglia's polar method. */
static void draw_normal_pair(uint64_t *state, double *pair) {
  double square;
  do {
    pair[0] = 2 * draw(state) - 1;
    pair[1] = 2 * draw(state) - 1;
    square = pair[0] * pair[0] + pair[1] * pair[1];
  } while (square >= 1 || square == 0);
  double scale = sqrt(-2 * log(square) / square);
  pair[0] *= scale;
  pair[1] *= scale;
}

void cx_host_uniform(uint64_t *state, const cx_view *view, double low, double high) {
  for (int64_t i = 0, count = cx_elements(view); i < count; i++)
    cx_store_real(view->data, view->type, i, low + (high - low) * draw(state));
}

void cx_host_normal(uint64_t *state, const cx_view *view) {
  double pair[2] = {0, 0};
  for (int64_t i = 0, count = cx_elements(view); i < count; i++) {
    if (i % 2 == 0) draw_normal_pair(state, pair);
    cx_store_real(view->data, view->type, i, pair[i % 2]);
  }
}
