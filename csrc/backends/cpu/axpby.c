/* Copies, fills and to = alpha * from + beta * to. */
#include "backends/cpu/operations.h"
#include "base/host_copy.h"

typedef struct {
  double alpha, beta;
} scales;

#define CX_TEMPLATE "backends/cpu/axpby.inc"
#include "backends/cpu/for_reals.h"

static void axpby_halves(const cx_line *line, const void *argument) {
  const scales *by = argument;
  for (int64_t i = 0; i < line->count; i++) {
    double value = by->alpha * cx_load_real(line->from, CX_HALF, i * line->from_step);
    if (by->beta != 0) value += by->beta * cx_load_real(line->to, CX_HALF, i * line->to_step);
    cx_store_real(line->to, CX_HALF, i * line->to_step, value);
  }
}

cx_status cx_cpu_axpby(cx_stream_context *ctx, double alpha, const cx_view *from, double beta,
                       const cx_view *to) {
  (void)ctx;
  cx_line_work work = to->type == CX_HALF ? axpby_halves : CX_FOR_TYPE(to->type, axpby_reals);
  cx_for_each_line(from, to, work, &(scales){alpha, beta});
  return CX_OK;
}

cx_status cx_cpu_copy(cx_stream_context *ctx, const cx_view *from, const cx_view *to) {
  (void)ctx;
  cx_host_copy(from, to);
  return CX_OK;
}

cx_status cx_cpu_fill(cx_stream_context *ctx, const cx_view *to, double value) {
  union {
    double real;
    int64_t integer;
  } element;
  cx_store_real(&element, to->type, 0, value);
  cx_view repeated = cx_repeated_view(&element, to);
  return cx_cpu_copy(ctx, &repeated, to);
}
