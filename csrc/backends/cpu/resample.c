/* Padding, up-sampling and their gradients, a row at a time, from a table of each axis's taps. */
#include "backends/cpu/operations.h"
#include "base/host_copy.h"

typedef struct {
  int64_t offset;
  double weight;
} tap;

/* Those of element i lie from starts[i] to before starts[i + 1]. */
typedef struct {
  tap *taps, **starts;
} tap_table;

static cx_status make_table(cx_stream *stream, const cx_resampling *resampling, int d,
                            tap_table *table) {
  const cx_axis *axis = &resampling->axes[d];
  int mode = (int)resampling->mode, backward = resampling->backward;
  int size = (int)resampling->to.size[2 + d];
  size_t most = 0;
  for (int i = 0; i < size; i++) most += (size_t)cx_taps_of(mode, backward, axis, i).count;
  void *memory;
  CX_TRY(cx_host_scratch(stream, most * sizeof(tap) + ((size_t)size + 1) * sizeof(tap *), &memory));
  tap *next = table->taps = memory;
  table->starts = (tap **)(table->taps + most);
  for (int i = 0; i < size; i++) {
    cx_taps taps = cx_taps_of(mode, backward, axis, i);
    table->starts[i] = next;
    for (int k = 0; k < taps.count; k++) {
      int at = cx_tap(mode, backward, &taps, k);
      cx_weight weight = cx_tap_weight(mode, backward, axis, i, at);
      *next = (tap){at * resampling->from.stride[2 + d], (double)weight.whole + weight.part};
      next += next->weight != 0;
    }
  }
  table->starts[size] = next;
  return CX_OK;
}

static inline double load(const cx_view *view, int64_t offset) {
  return view->type == CX_FLOAT ? ((const float *)view->data)[offset]
                                : cx_load_real(view->data, view->type, offset);
}

static void add_row(const cx_view *from, int64_t offset, double weight, const tap_table *columns,
                    int64_t width, double *sums) {
  const tap *column = columns->taps;
  for (int64_t i = 0; i < width; i++)
    for (; column < columns->starts[i + 1]; column++)
      sums[i] += weight * column->weight * load(from, offset + column->offset);
}

/* `place` has the row's sample, channel and first two axes. */
static void make_row(const cx_resampling *resampling, const tap_table *tables, const int64_t *place,
                     double *sums) {
  const cx_view *from = &resampling->from, *to = &resampling->to;
  tap *const *planes = &tables[0].starts[place[2]], *const *rows = &tables[1].starts[place[3]];
  tap *const *columns = tables[2].starts;
  int64_t width = to->size[4], base = place[0] * from->stride[0] + place[1] * from->stride[1];
  bool has_taps = planes[0] < planes[1] && rows[0] < rows[1];
  /* Adding to -0 changes no number. */
  for (int64_t i = 0; i < width; i++)
    sums[i] = has_taps && columns[i] < columns[i + 1] ? -0.0 : resampling->value;
  for (const tap *plane = planes[0]; plane < planes[1]; plane++)
    for (const tap *row = rows[0]; row < rows[1]; row++)
      add_row(from, base + plane->offset + row->offset, plane->weight * row->weight, &tables[2],
              width, sums);
  cx_view line = {to->data, to->type, CX_HOST, 1, {width}, {to->stride[4]}};
  for (int d = 0; d < 4; d++)
    line.data = (char *)line.data + (size_t)(place[d] * to->stride[d]) * cx_type_bytes(to->type);
  cx_host_copy(&(cx_view){sums, CX_DOUBLE, CX_HOST, 1, {width}, {1}}, &line);
}

cx_status cx_cpu_resample(cx_stream_context *ctx, const cx_resampling *resampling) {
  const int64_t *size = resampling->to.size;
  tap_table tables[CX_RESAMPLE_AXES];
  void *sums;
  int64_t place[4];
  for (int d = 0; d < CX_RESAMPLE_AXES; d++)
    CX_TRY(make_table(&ctx->stream, resampling, d, &tables[d]));
  CX_TRY(cx_host_scratch(&ctx->stream, (size_t)size[4] * sizeof(double), &sums));
  for (place[0] = 0; place[0] < size[0]; place[0]++)
    for (place[1] = 0; place[1] < size[1]; place[1]++)
      for (place[2] = 0; place[2] < size[2]; place[2]++)
        for (place[3] = 0; place[3] < size[3]; place[3]++)
          make_row(resampling, tables, place, sums);
  return CX_OK;
}
