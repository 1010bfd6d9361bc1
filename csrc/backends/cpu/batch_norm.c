#include <math.h>

#include "backends/cpu/operations.h"

/* One channel: `samples` runs of `places` elements, `step` apart. */
typedef struct {
  int64_t index, samples, places, step;
  double count;
} channel;

typedef struct {
  double plain, product;
} sums;

static double inverse_deviation(double variance, double epsilon) {
  return variance + epsilon == 0 ? 0 : 1 / sqrt(variance + epsilon);
}

#define CX_TEMPLATE "backends/cpu/batch_norm.inc"
#include "backends/cpu/for_reals.h"

cx_status cx_cpu_batch_norm(cx_stream_context *ctx, const cx_batch_norm *norm) {
  (void)ctx;
  const cx_view *x = &norm->io.x;
  int64_t places = cx_plane_elements(x);
  channel c = {0, x->size[0], places, x->size[1] * places, (double)(x->size[0] * places)};
  for (; c.index < x->size[1]; c.index++)
    if (cx_is_backward(&norm->io))
      CX_FOR_TYPE(x->type, normalise_backward)(norm, c);
    else
      CX_FOR_TYPE(x->type, normalise_forward)(norm, c);
  return CX_OK;
}
