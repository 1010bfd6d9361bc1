/* Padding and up-sampling: the parameters of resample.cu, and the arithmetic that the CPU engine
 * shares with it. Along each axis, an element that is written is a weighted sum of a few that are
 * read, its taps. That holds for the gradients too, so nothing is scattered. */
#ifndef CX_KERNELS_RESAMPLE_H
#define CX_KERNELS_RESAMPLE_H

#include "kernels/common.h"

#ifndef __CUDACC_RTC__
#include <stdbool.h>
#endif

typedef enum {
  CX_PAD_CONSTANT,
  CX_PAD_REFLECT,
  CX_PAD_REPLICATE,
  CX_UPSAMPLE_NEAREST,
  CX_UPSAMPLE_LINEAR, /* with the corners aligned */
  CX_RESAMPLE_MODES
} cx_resample_mode;

enum { CX_RESAMPLE_AXES = 3, CX_RESAMPLE_RANK = 5, CX_RESAMPLE_THREADS = 256 };

/* A thread's, where they are not a packet. */
enum { CX_RESAMPLE_CHANNELS = 4 };

/* Of the forward pass. */
typedef struct {
  cx_divisor factor; /* of nearest up-sampling */
  int inputs, outputs;
  int before;  /* the padding; negative to crop */
  float ratio; /* inputs for each output. nn has it in float, even for doubles */
} cx_axis;

/* Dimensions are the batch, the channels and the axes. */
typedef struct {
  const void *from;
  void *to;
  int64_t from_stride[CX_RESAMPLE_RANK], to_stride[CX_RESAMPLE_RANK];
  cx_axis axes[CX_RESAMPLE_AXES];
  /* What threads count, from the innermost out. One of the two counts of channels is 1. */
  cx_divisor inner_channels, sides[CX_RESAMPLE_AXES], outer_channels;
  int64_t count, channels;
  int64_t channel_step; /* between those of one thread, where they are not a packet */
  double value;         /* where there are no taps */
} cx_resample_parameters;

/* Neighbours from `first` on; but in a reflection's gradient, the three that are named. */
typedef struct {
  int count, first, second, third;
} cx_taps;

static inline int cx_clamp_int(int value, int least, int most) {
  return value < least ? least : value > most ? most : value;
}

static inline cx_taps cx_taps_within(int first, int last, int size) {
  cx_taps taps = {0, first < 0 ? 0 : first, 0, 0};
  taps.count = cx_clamp_int((last < size ? last + 1 : size) - taps.first, 0, size);
  return taps;
}

/* The input before an output of linear up-sampling, and the weight of the next. */
static inline int cx_linear_source(const cx_axis *axis, int output, float *fraction) {
#ifdef __CUDACC_RTC__
  float place = __fmul_rn(axis->ratio, (float)output); /* never fused with the subtraction */
#else
  float place = axis->ratio * (float)output;
#endif
  bool last = (int)place >= axis->inputs - 1;
  *fraction = last ? 0 : place - (float)(int)place;
  return last ? axis->inputs - 1 : (int)place;
}

static inline cx_taps cx_forward_taps(int mode, const cx_axis *axis, int output) {
  int last = axis->inputs - 1;
  cx_taps taps = {1, output - axis->before, 0, 0};
  if (mode == CX_PAD_CONSTANT) {
    taps.count = taps.first >= 0 && taps.first <= last;
  } else if (mode == CX_PAD_REFLECT) {
    taps.first = taps.first < 0 ? -taps.first : taps.first;
    taps.first = taps.first > last ? 2 * last - taps.first : taps.first;
  } else if (mode == CX_PAD_REPLICATE) {
    taps.first = cx_clamp_int(taps.first, 0, last);
  } else if (mode == CX_UPSAMPLE_NEAREST) {
    uint32_t high = (uint32_t)((uint64_t)(uint32_t)output * axis->factor.multiplier >> 32);
    taps.first = (int)((high + (uint32_t)output) >> axis->factor.shift);
  } else {
    float fraction;
    taps.first = cx_linear_source(axis, output, &fraction);
    taps.count = fraction == 0 ? 1 : 2;
  }
  return taps;
}

static inline void cx_add_tap(cx_taps *taps, int at, int size) {
  if (at < 0 || at >= size) return;
  taps->third = taps->second;
  taps->second = taps->first;
  taps->first = at;
  taps->count++;
}

static inline cx_taps cx_backward_taps(int mode, const cx_axis *axis, int input) {
  int last = axis->inputs - 1, size = axis->outputs, own = input + axis->before;
  if (mode == CX_PAD_CONSTANT) return cx_taps_within(own, own, size);
  if (mode == CX_PAD_REPLICATE)
    return cx_taps_within(input == 0 ? 0 : own, input == last ? size : own, size);
  if (mode == CX_UPSAMPLE_NEAREST) {
    int factor = (int)axis->factor.value;
    return cx_taps_within(input * factor, (input + 1) * factor - 1, size);
  }
  if (mode == CX_UPSAMPLE_LINEAR) {
    if (axis->ratio == 0) return cx_taps_within(0, size, size);
    if (axis->inputs == size) return cx_taps_within(input, input, size);
    /* A little wide, for rounding. The weights say which of them count. */
    float low = (float)(input - 1) / axis->ratio * 0.999999f;
    float high = (float)(input + 1) / axis->ratio * 1.000001f;
    return cx_taps_within(low < 0 ? 0 : (int)low, high < (float)size ? (int)high : size, size);
  }
  cx_taps taps = {0, 0, 0, 0};
  cx_add_tap(&taps, own, size);
  if (input > 0) cx_add_tap(&taps, own - 2 * input, size);
  if (input < last) cx_add_tap(&taps, own + 2 * (last - input), size);
  return taps;
}

static inline cx_taps cx_taps_of(int mode, int backward, const cx_axis *axis, int written) {
  return backward ? cx_backward_taps(mode, axis, written) : cx_forward_taps(mode, axis, written);
}

static inline int cx_tap(int mode, int backward, const cx_taps *taps, int k) {
  if (mode != CX_PAD_REFLECT || !backward) return taps->first + k;
  return k == 0 ? taps->first : k == 1 ? taps->second : taps->third;
}

/* A tap's weight is whole + part, which are apart so that a double keeps all of 1 - fraction. */
typedef struct {
  float whole, part;
} cx_weight;

static inline cx_weight cx_tap_weight(int mode, int backward, const cx_axis *axis, int written,
                                      int tap) {
  cx_weight weight = {1, 0};
  if (mode != CX_UPSAMPLE_LINEAR) return weight;
  float fraction;
  int past =
      (backward ? written : tap) - cx_linear_source(axis, backward ? tap : written, &fraction);
  weight.whole = past == 0 ? 1.f : 0.f;
  weight.part = past == 0 ? -fraction : past == 1 ? fraction : 0;
  return weight;
}

#endif
