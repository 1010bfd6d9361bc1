#include "backends/cuda/resample.h"

#include "backends/cpu/operations.h"
#include "backends/cuda/fallback.h"

static const cx_kernel kernel = {"kernels/resample.cu", "resample", 5};

static bool has_packets_of_channels(const cx_view *view, int width) {
  for (int d = 0; d < view->rank; d++)
    if (d != 1 && view->size[d] > 1 && view->stride[d] % width != 0) return false;
  return view->stride[1] == 1 && view->size[1] % width == 0 && (uintptr_t)view->data % 16 == 0;
}

static cx_status launch(cx_stream *stream, const cx_resampling *resampling) {
  const cx_view *from = &resampling->from, *to = &resampling->to;
  bool large = (cx_span(from) | cx_span(to)) > INT32_MAX;
  bool channels_last = to->stride[1] < to->stride[CX_RESAMPLE_RANK - 1];
  int width = 16 / (int)cx_type_bytes(to->type);
  bool packed = !large && channels_last && has_packets_of_channels(from, width) &&
                has_packets_of_channels(to, width);
  int64_t channels = to->size[1];
  int64_t groups = (channels - 1) / (packed ? width : CX_RESAMPLE_CHANNELS) + 1;
  cx_resample_parameters a = {.from = from->data,
                              .to = to->data,
                              .inner_channels = cx_divisor_of(channels_last ? groups : 1),
                              .outer_channels = cx_divisor_of(channels_last ? 1 : groups),
                              .count = cx_elements(to) / channels * groups,
                              .channels = channels,
                              .channel_step = groups,
                              .value = resampling->value};
  for (int d = 0; d < CX_RESAMPLE_RANK; d++) {
    a.from_stride[d] = from->stride[d];
    a.to_stride[d] = to->stride[d];
  }
  for (int axis = 0; axis < CX_RESAMPLE_AXES; axis++) {
    a.axes[axis] = resampling->axes[axis];
    a.sides[axis] = cx_divisor_of(to->size[2 + axis]);
  }
  cx_variant variant = {
      &kernel, {(int)resampling->mode, resampling->backward, (int)to->type, packed, large}};
  cx_grid grid = {.blocks = {(unsigned)((a.count - 1) / CX_RESAMPLE_THREADS + 1)},
                  .threads = {CX_RESAMPLE_THREADS}};
  return cx_launch(stream, &variant, &grid, &a, sizeof a);
}

static cx_status run_on_host(cx_stream_context *ctx, void *resampling) {
  return cx_cpu_resample(ctx, resampling);
}

cx_status cx_gpu_resample(cx_stream_context *ctx, const cx_resampling *resampling) {
  cx_status status = launch(&ctx->stream, resampling);
  if (!cx_falls_back(&ctx->stream, status)) return status;
  cx_resampling twin = *resampling;
  const cx_mirrored views[] = {{&twin.from, .read = true}, {&twin.to, .written = true}};
  return cx_run_on_host(ctx, views, CX_COUNT(views), run_on_host, &twin);
}

void cx_list_resample_kernels(cx_variants *list) {
  for (int mode = 0; mode < CX_RESAMPLE_MODES; mode++)
    for (int backward = 0; backward <= 1; backward++)
      for (int type = CX_FLOAT; type <= CX_HALF; type++)
        for (int way = 0; way < 3; way++)
          cx_add_variant(list, (cx_variant){&kernel, {mode, backward, type, way == 1, way == 2}});
}
