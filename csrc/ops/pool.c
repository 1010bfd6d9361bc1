#include <float.h>

#include "ops/copy.h"
#include "ops/layer_io.h"
#include "ops/layers.h"

#define LOWEST_HALF (-65504.0)

static cx_text numbers_text(int count, const int *numbers) {
  int64_t wide[CX_MAX_SPATIAL];
  for (int d = 0; d < count; d++) wide[d] = numbers[d];
  return cx_sizes_text(count, wide);
}

/* How many windows start before the end of the input. */
static int64_t occupied_windows(const cx_pooling *pooling, int d, int64_t length) {
  return (length + pooling->pad[d] - 1) / pooling->stride[d] + 1;
}

cx_status cx_pool_output_sizes(const cx_pooling *pooling, cx_rounding rounding, int64_t *size) {
  const cx_view *x = &pooling->io.x;
  int spatial = pooling->spatial, first = x->rank - spatial;
  CX_TRY(cx_expect_batch_or_sample(x, spatial + 2));
  bool padded = false;
  for (int d = 0; d < spatial; d++) {
    if (pooling->pad[d] >= pooling->window[d])
      return cx_fail(CX_BAD_INPUT, "the padding, %s, must be smaller than the window, %s",
                     numbers_text(spatial, pooling->pad).text,
                     numbers_text(spatial, pooling->window).text);
    padded |= pooling->pad[d] > 0;
  }
  for (int d = 0; d < first; d++) size[d] = x->size[d];
  for (int d = 0; d < spatial; d++) {
    int64_t length = x->size[first + d];
    int64_t room = length + 2 * (int64_t)pooling->pad[d] - pooling->window[d];
    if (rounding != CX_ROUND_DOWN) room += pooling->stride[d] - 1;
    if (room < 0)
      return cx_fail(CX_BAD_INPUT,
                     "expected an input that holds a %s window once padded by %s, got %s",
                     numbers_text(spatial, pooling->window).text,
                     numbers_text(spatial, pooling->pad).text, cx_shape(x).text);
    int64_t windows = room / pooling->stride[d] + 1;
    bool drops = rounding == CX_ROUND_UP_AS_NN && padded;
    size[first + d] = windows - (drops && windows > occupied_windows(pooling, d, length));
  }
  return CX_OK;
}

/* Leaves the backend only windows that hold an element, and none longer than the padded input. */
static void trim_windows(cx_pooling *pooling) {
  cx_layer_io *io = &pooling->io;
  for (int d = 0; d < pooling->spatial; d++) {
    int64_t length = io->x.size[2 + d], padded = length + 2 * (int64_t)pooling->pad[d];
    int64_t occupied = occupied_windows(pooling, d, length);
    if (io->y.size[2 + d] > occupied) io->y.size[2 + d] = occupied;
    if (io->dy.size[2 + d] > occupied) io->dy.size[2 + d] = occupied;
    if (pooling->window[d] > padded) pooling->window[d] = (int)padded;
  }
}

static cx_status fill_empty_windows(cx_context *context, const cx_pooling *trimmed,
                                    const cx_view *y) {
  static const double lowest[] = {
      [CX_FLOAT] = -FLT_MAX, [CX_DOUBLE] = -DBL_MAX, [CX_HALF] = LOWEST_HALF};
  for (int d = 2; d < y->rank; d++) {
    int64_t occupied = trimmed->io.y.size[d];
    if (occupied == y->size[d]) continue;
    cx_view empty = cx_narrow(y, d, occupied, y->size[d] - occupied);
    CX_TRY(cx_fill(context, &empty, trimmed->kind == CX_POOL_MAX ? lowest[y->type] : 0));
  }
  return CX_OK;
}

static cx_status pool(cx_stream_context *ctx, void *pooling) {
  return ctx->backend->pool(ctx, pooling);
}

cx_status cx_pool(cx_context *context, cx_pooling *pooling, const int64_t *size) {
  cx_layer_io *io = &pooling->io;
  bool backward = cx_is_backward(io), needs_values = !backward || pooling->kind == CX_POOL_MAX;

  if (backward) io->y = (cx_view){0};
  CX_TRY(cx_check_io(io, size));
  cx_batch_io(io, pooling->spatial + 2);
  cx_view whole_y = io->y;
  trim_windows(pooling);
  if (!needs_values) io->x = (cx_view){0};
  CX_TRY(cx_dispatch_io(context, io, CX_EITHER_LAYOUT, pool, pooling));
  return backward ? CX_OK : fill_empty_windows(context, pooling, &whole_y);
}
