/* to = alpha * from + beta * to, one line of the innermost dimension at a time. */
#include <string.h>

#include "backends/cpu/operations.h"
#include "base/half.h"

typedef struct {
  const void *from;
  void *to;
  cx_type from_type, to_type;
  int64_t count, from_step, to_step;
  double alpha, beta;
} axpby_line;

typedef void (*line_kernel)(const axpby_line *line);

#define CX_TEMPLATE "backends/cpu/axpby.inc"
#include "backends/cpu/for_reals.h"

static double load(const void *data, cx_type type, int64_t index) {
  if (type == CX_FLOAT) return ((const float *)data)[index];
  if (type == CX_DOUBLE) return ((const double *)data)[index];
  return cx_half_to_float(((const uint16_t *)data)[index]);
}

static void store(void *data, cx_type type, int64_t index, double value) {
  if (type == CX_FLOAT)
    ((float *)data)[index] = (float)value;
  else if (type == CX_DOUBLE)
    ((double *)data)[index] = value;
  else
    ((uint16_t *)data)[index] = cx_half_from_double(value);
}

static void axpby_any_types(const axpby_line *given) {
  axpby_line line = *given;
  for (int64_t i = 0; i < line.count; i++) {
    double value = line.alpha * load(line.from, line.from_type, i * line.from_step);
    if (line.beta != 0) value += line.beta * load(line.to, line.to_type, i * line.to_step);
    store(line.to, line.to_type, i * line.to_step, value);
  }
}

static void copy_bytes(const axpby_line *line) {
  memmove(line->to, line->from, (size_t)line->count * cx_type_bytes(line->to_type));
}

static void copy_floats_to_halves(const axpby_line *line) {
  cx_halves_from_floats(line->to, line->from, (size_t)line->count);
}

static void copy_halves_to_floats(const axpby_line *line) {
  cx_halves_to_floats(line->to, line->from, (size_t)line->count);
}

static line_kernel choose_kernel(const axpby_line *line) {
  cx_type from = line->from_type, to = line->to_type;
  if (line->alpha == 1 && line->beta == 0 && line->from_step == 1 && line->to_step == 1) {
    if (from == to) return copy_bytes;
    if (from == CX_FLOAT && to == CX_HALF) return copy_floats_to_halves;
    if (from == CX_HALF && to == CX_FLOAT) return copy_halves_to_floats;
  }
  return from == to && to != CX_HALF ? CX_FOR_TYPE(to, axpby_reals) : axpby_any_types;
}

static void axpby_from_dimension(int d, const cx_view *from, const cx_view *to, axpby_line line,
                                 line_kernel kernel) {
  if (d == to->rank - 1) {
    kernel(&line);
    return;
  }
  const char *source = line.from;
  char *target = line.to;
  for (int64_t i = 0; i < to->size[d]; i++) {
    line.from = source + (size_t)(i * from->stride[d]) * cx_type_bytes(from->type);
    line.to = target + (size_t)(i * to->stride[d]) * cx_type_bytes(to->type);
    axpby_from_dimension(d + 1, from, to, line, kernel);
  }
}

cx_status cx_cpu_axpby(cx_stream_context *ctx, double alpha, const cx_view *from, double beta,
                       const cx_view *to) {
  (void)ctx;
  if (cx_elements(to) == 0) return CX_OK;
  cx_view source = *from, target = *to;
  /* So that writes go up through memory, and two channels-last views merge into one line. */
  cx_sort_dimensions(&source, &target);
  cx_merge_dimensions(&source, &target);
  int last = target.rank - 1;
  axpby_line line = {.from = source.data,
                     .to = target.data,
                     .from_type = source.type,
                     .to_type = target.type,
                     .count = target.size[last],
                     .from_step = source.stride[last],
                     .to_step = target.stride[last],
                     .alpha = alpha,
                     .beta = beta};
  axpby_from_dimension(0, &source, &target, line, choose_kernel(&line));
  return CX_OK;
}
