/* A convolution's sizes, always in three dimensions, and which inputs meet which outputs. */
#ifndef CX_BACKENDS_CPU_CONV_SHAPE_H
#define CX_BACKENDS_CPU_CONV_SHAPE_H

#include "backends/conv.h"

typedef struct {
  int64_t in, out, kernel, stride, pad, dilation;
} cx_conv_axis;

typedef struct {
  int64_t batch, groups;
  int64_t in_channels, out_channels; /* of one group */
  cx_conv_axis depth, height, width;
  int64_t in_plane, out_plane, taps; /* the elements in one channel of x, y and w */
} cx_conv_shape;

/* `count` neighbouring outputs, and the inputs, width.stride apart, that one tap reads for them. */
typedef struct {
  int64_t tap, in, out, count;
} cx_conv_run;

cx_conv_shape cx_conv_shape_of(const cx_conv *conv);

/* Room enough for the runs of any `count` consecutive outputs of a plane. */
int64_t cx_conv_max_runs(const cx_conv_shape *shape, int64_t count);
/* Lists those runs, leaving out the padding, and returns how many there are.
 * Their `out` is counted from `first`. */
int64_t cx_conv_list_runs(const cx_conv_shape *shape, int64_t first, int64_t count,
                          cx_conv_run *runs);

#endif
