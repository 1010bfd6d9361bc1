/* Pooling, one row of the output at a time: the rows under its windows are merged in long runs
 * that vectorise, which leaves a one-dimensional problem. Two dimensions are three with T = 1. */
#include <string.h>

#include "backends/cpu/kernel.h"
#include "backends/cpu/operations.h"
#include "backends/cpu/scratch.h"

enum { T, H, W };

/* One window along one dimension. */
typedef struct {
  int64_t first, end; /* within the input */
  double share;       /* one over what it counts towards a mean */
} span;

typedef struct {
  const cx_pooling *pooling;
  int64_t planes, input[3], output[3];
  span *spans[3];
  void *row;
  int64_t *origins;
} pool_plan;

/* The rows of the input that one row of the output covers. */
typedef struct {
  span t, h;
  int64_t plane_start, output_start;
} row_band;

static CX_INLINE int64_t row_start(const pool_plan *plan, const row_band *band, int64_t t,
                                   int64_t h) {
  return band->plane_start + (t * plan->input[H] + h) * plan->input[W];
}

#define CX_TEMPLATE "backends/cpu/pool.inc"
#include "backends/cpu/for_reals.h"

static void fill_spans(const pool_plan *plan, int axis) {
  const cx_pooling *pooling = plan->pooling;
  int d = axis - (3 - pooling->spatial);
  if (d < 0) {
    plan->spans[axis][0] = (span){0, 1, 1};
    return;
  }
  for (int64_t i = 0, length = plan->input[axis]; i < plan->output[axis]; i++) {
    int64_t start = i * pooling->stride[d] - pooling->pad[d];
    int64_t stop = cx_min(start + pooling->window[d], length + pooling->pad[d]);
    int64_t first = cx_max(start, 0), end = cx_min(stop, length);
    int64_t counted = pooling->kind == CX_POOL_MEAN ? end - first : stop - start;
    plan->spans[axis][i] = (span){first, end, 1.0 / (double)counted};
  }
}

static cx_status make_plan(cx_stream_context *ctx, const cx_view *input, const cx_view *output,
                           pool_plan *plan) {
  void *spans, *origins;
  plan->planes = input->size[0] * input->size[1];
  for (int axis = T; axis <= W; axis++) {
    int d = input->rank - 3 + axis;
    plan->input[axis] = d < 2 ? 1 : input->size[d];
    plan->output[axis] = d < 2 ? 1 : output->size[d];
  }
  const cx_buffer parts[] = {
      {&spans, plan->output[T] + plan->output[H] + plan->output[W], sizeof(span)},
      {&origins, plan->input[W], sizeof(int64_t)},
      {&plan->row, plan->input[W], cx_type_bytes(input->type)}};
  CX_TRY(cx_scratch_buffers(ctx, parts, CX_COUNT(parts)));
  plan->origins = origins;
  for (int axis = T; axis <= W; axis++) {
    plan->spans[axis] = axis == T ? spans : plan->spans[axis - 1] + plan->output[axis - 1];
    fill_spans(plan, axis);
  }
  return CX_OK;
}

cx_status cx_cpu_pool(cx_stream_context *ctx, const cx_pooling *pooling) {
  const cx_layer_io *io = &pooling->io;
  const cx_view *input = cx_io_input(io);
  pool_plan plan = {.pooling = pooling};
  CX_TRY(make_plan(ctx, input, cx_io_output(io), &plan));
  if (cx_is_backward(io)) memset(io->dx.data, 0, cx_bytes(&io->dx));
  CX_FOR_TYPE(input->type, pool_rows)(&plan);
  return CX_OK;
}
