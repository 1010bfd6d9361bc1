/* Splitting a layer's work by batch. */
#include "backends/cudnn/layers.h"

/* Several of cuDNN's kernels give each sample a row of a launch grid, which has 65535. */
enum { GRID_SAMPLES = 65534, OLD_SAMPLES = 1024 };

int64_t cx_part_samples(const cx_lane *lane, const cx_view *view) {
  int64_t samples = cx_samples_at_once(view);
  int64_t most = lane->cudnn->can.long_batches ? GRID_SAMPLES : OLD_SAMPLES;
  return samples < most ? samples : most;
}

static void *sample_address(const cx_view *view, const cx_view *stand_in, int64_t sample) {
  if (view->rank == 0) view = stand_in;
  if (view->rank == 0) return NULL;
  return (char *)view->data + (size_t)(sample * view->stride[0]) * cx_type_bytes(view->type);
}

static cx_status describe_samples(cx_lane *lane, const cx_view *view, int64_t samples,
                                  cx_tensor_desc *descriptor) {
  cx_view part = cx_narrow(view, 0, 0, samples);
  return cx_describe_tensor(lane, &part, descriptor);
}

cx_status cx_for_each_part(cx_lane *lane, const cx_flow *flow, cx_part_work work, void *settings) {
  const cx_view *input = cx_flow_input(flow), *output = cx_flow_output(flow);
  int64_t batch = input->size[0];
  int64_t most = cx_part_samples(lane, cx_elements(output) > cx_elements(input) ? output : input);
  cx_flow_part part = {.one = cx_scalar_for(input->type, 1), .zero = cx_scalar_for(input->type, 0)};
  for (int64_t first = 0, left = (batch + most - 1) / most; left > 0; left--) {
    part.samples = (batch - first) / left;
    if (left > 1 && part.samples < most) part.samples += part.samples % 2; /* keeps half aligned */
    part.x = sample_address(&flow->x, &flow->dx, first);
    part.y = sample_address(&flow->y, &flow->dy, first);
    part.dy = sample_address(&flow->dy, &flow->dy, first);
    part.dx = sample_address(&flow->dx, &flow->dx, first);
    CX_TRY(describe_samples(lane, input, part.samples, &part.input));
    part.output = part.input;
    if (!cx_same_shape(input, output))
      CX_TRY(describe_samples(lane, output, part.samples, &part.output));
    CX_TRY(work(lane, &part, settings));
    first += part.samples;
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
