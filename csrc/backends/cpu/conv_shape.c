#include "backends/cpu/conv_shape.h"

#include "backends/cpu/kernel.h"

static cx_conv_axis axis_of(const cx_conv *conv, int d) {
  const cx_conv_geometry *geometry = &conv->geometry;
  return (cx_conv_axis){.in = conv->x.size[d + 2],
                        .out = conv->y.size[d + 2],
                        .kernel = conv->w.size[d + 2],
                        .stride = geometry->stride[d],
                        .pad = geometry->pad[d],
                        .dilation = geometry->dilation[d]};
}

cx_conv_shape cx_conv_shape_of(const cx_conv *conv) {
  const cx_conv_axis unit = {.in = 1, .out = 1, .kernel = 1, .stride = 1, .dilation = 1};
  cx_conv_shape shape = {.batch = conv->x.size[0],
                         .groups = conv->geometry.groups,
                         .in_channels = conv->w.size[1],
                         .out_channels = conv->w.size[0] / conv->geometry.groups,
                         .depth = unit,
                         .height = unit,
                         .width = unit};
  for (int d = 0; d < conv->x.rank - 2; d++) {
    cx_conv_axis axis = axis_of(conv, d);
    /* An axis that does nothing is dropped, so that runs lie along one that has length. */
    if (axis.in == 1 && axis.pad == 0) continue;
    shape.depth = shape.height;
    shape.height = shape.width;
    shape.width = axis;
  }
  shape.in_plane = shape.depth.in * shape.height.in * shape.width.in;
  shape.out_plane = shape.depth.out * shape.height.out * shape.width.out;
  shape.taps = shape.depth.kernel * shape.height.kernel * shape.width.kernel;
  return shape;
}

int64_t cx_conv_max_runs(const cx_conv_shape *shape, int64_t count) {
  return cx_min(count, count / shape->width.out + 2) * shape->taps;
}

static int64_t input_index(const cx_conv_axis *axis, int64_t out, int64_t tap) {
  return out * axis->stride - axis->pad + tap * axis->dilation;
}

/* `line` starts at the input line's first element, the row's first tap, and output `left`. */
static cx_conv_run *list_row_of_taps(const cx_conv_axis *width, cx_conv_run line, int64_t left,
                                     cx_conv_run *runs) {
  for (int64_t tap = 0; tap < width->kernel; tap++) {
    int64_t in = input_index(width, left, tap);
    int64_t beyond = input_index(width, left + line.count - 1, tap) - (width->in - 1);
    int64_t skipped = in < 0 ? cx_divide_up(-in, width->stride) : 0;
    int64_t count = line.count - skipped - (beyond > 0 ? cx_divide_up(beyond, width->stride) : 0);
    if (count <= 0) continue;
    *runs++ = (cx_conv_run){.tap = line.tap + tap,
                            .in = line.in + in + skipped * width->stride,
                            .out = line.out + skipped,
                            .count = count};
  }
  return runs;
}

int64_t cx_conv_list_runs(const cx_conv_shape *shape, int64_t first, int64_t count,
                          cx_conv_run *runs) {
  const cx_conv_axis *depth = &shape->depth, *height = &shape->height, *width = &shape->width;
  cx_conv_run *next = runs;
  for (cx_conv_run line = {0}; line.out < count; line.out += line.count) {
    int64_t left = (first + line.out) % width->out, row = (first + line.out) / width->out;
    line.count = cx_min(width->out - left, count - line.out);
    for (int64_t tap_z = 0; tap_z < depth->kernel; tap_z++)
      for (int64_t tap_y = 0; tap_y < height->kernel; tap_y++) {
        int64_t z = input_index(depth, row / height->out, tap_z);
        int64_t y = input_index(height, row % height->out, tap_y);
        if (z < 0 || z >= depth->in || y < 0 || y >= height->in) continue;
        line.tap = (tap_z * height->kernel + tap_y) * width->kernel;
        line.in = (z * height->in + y) * width->in;
        next = list_row_of_taps(width, line, left, next);
      }
  }
  return next - runs;
}
