/* Splits a layer's work by batch. */
#include "backends/cudnn/layers.h"

/* Several of cuDNN's kernels give each sample a row of a launch grid, which has 65535. */
enum { GRID_SAMPLES = 65534, OLD_SAMPLES = 1024 };

int64_t cx_chunk_samples(const cx_stream_context *ctx, const cx_view *view) {
  int64_t samples = cx_samples_at_once(view);
  int64_t max = ctx->cudnn->can.long_batches ? GRID_SAMPLES : OLD_SAMPLES;
  return samples < max ? samples : max;
}

static void *sample_address(const cx_view *view, const cx_view *stand_in, int64_t sample) {
  if (view->rank == 0) view = stand_in;
  if (view->rank == 0) return NULL;
  return (char *)view->data + (size_t)(sample * view->stride[0]) * cx_type_bytes(view->type);
}

static cx_status describe_samples(cx_stream_context *ctx, const cx_view *view, int64_t samples,
                                  cx_tensor_desc *descriptor) {
  cx_view chunk = cx_narrow(view, 0, 0, samples);
  return cx_describe_tensor(ctx, &chunk, descriptor);
}

cx_status cx_for_each_chunk(cx_stream_context *ctx, const cx_layer_io *io, cx_chunk_work work,
                            void *settings) {
  const cx_view *input = cx_io_input(io), *output = cx_io_output(io);
  int64_t batch = input->size[0];
  int64_t max = cx_chunk_samples(ctx, cx_elements(output) > cx_elements(input) ? output : input);
  cx_chunk chunk = {.one = cx_scalar_for(input->type, 1), .zero = cx_scalar_for(input->type, 0)};
  for (int64_t first = 0, left = (batch + max - 1) / max; left > 0; left--) {
    chunk.samples = (batch - first) / left;
    if (left > 1 && chunk.samples < max)
      chunk.samples += chunk.samples % 2; /* keeps half aligned */
    chunk.x = sample_address(&io->x, &io->dx, first);
    chunk.y = sample_address(&io->y, &io->dy, first);
    chunk.dy = sample_address(&io->dy, &io->dy, first);
    chunk.dx = sample_address(&io->dx, &io->dx, first);
    CX_TRY(describe_samples(ctx, input, chunk.samples, &chunk.input));
    chunk.output = chunk.input;
    if (!cx_same_shape(input, output))
      CX_TRY(describe_samples(ctx, output, chunk.samples, &chunk.output));
    CX_TRY(work(ctx, &chunk, settings));
    first += chunk.samples;
  }
  return CX_OK;
}

cx_view cx_row_at(const cx_view *view, int64_t first) {
  if (view->rank == 0) return *view;
  int64_t left = cx_elements(view) - first;
  const int64_t size[] = {1, 1, 1, left < CX_LONGEST_ROW ? left : CX_LONGEST_ROW};
  char *start = (char *)view->data + (size_t)first * cx_type_bytes(view->type);
  return cx_contiguous_view(start, view->type, view->device, CX_COUNT(size), size);
}
