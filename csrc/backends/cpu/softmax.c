#include "backends/cpu/exponential.h"
#include "backends/cpu/operations.h"
#include "backends/cpu/scratch.h"

/* A sample, seen as rows of `width` values that are worked on side by side. A column is one place;
 * where there is only one place, its classes are dealt over several columns. */
typedef struct {
  int64_t count, width;
  bool one_place, log;
  void *shift, *factor; /* a real for each column */
  double *total;        /* the same in double, as there may be many classes */
} sample_layout;

enum { DEALT_COLUMNS = 64 };

static CX_INLINE int64_t row_length(const sample_layout *sample, int64_t start) {
  return cx_min(sample->width, sample->count - start);
}

static CX_INLINE void clear_totals(const sample_layout *sample) {
  memset(sample->total, 0, (size_t)sample->width * sizeof *sample->total);
}

/* Leaves each place's total in its first column, and returns the number of places. */
static CX_INLINE int64_t gather_totals(const sample_layout *sample) {
  if (!sample->one_place) return sample->width;
  double total = 0;
  for (int64_t i = 0; i < sample->width; i++) total += sample->total[i];
  sample->total[0] = total;
  return 1;
}

#define CX_TEMPLATE "backends/cpu/softmax.inc"
#include "backends/cpu/for_reals.h"

cx_status cx_cpu_softmax(cx_stream_context *ctx, const cx_softmax *softmax) {
  const cx_view *y = &softmax->io.y;
  sample_layout sample = {
      .count = y->size[1] * y->size[2], .one_place = y->size[2] == 1, .log = softmax->log};
  sample.width = sample.one_place ? cx_min(sample.count, DEALT_COLUMNS) : y->size[2];
  void *total;
  const cx_buffer parts[] = {{&sample.shift, sample.width, cx_type_bytes(y->type)},
                             {&sample.factor, sample.width, cx_type_bytes(y->type)},
                             {&total, sample.width, sizeof(double)}};
  CX_TRY(cx_scratch_buffers(ctx, parts, CX_COUNT(parts)));
  sample.total = total;
  for (int64_t first = 0; first < y->size[0] * sample.count; first += sample.count)
    if (cx_is_backward(&softmax->io))
      CX_FOR_TYPE(y->type, softmax_backward)(&sample, &softmax->io, first);
    else
      CX_FOR_TYPE(y->type, softmax_forward)(&sample, &softmax->io, first);
  return CX_OK;
}
