/* Padding, up-sampling and their gradients. A thread writes one place of several channels, which
 * share the work of finding its taps: a packet of them, or else a few that lie far apart. */
#include "kernels/common.cuh"
#include "kernels/resample.h"

template <int MODE, int BACKWARD, int TYPE, int PACKED, class Index> struct resampler {
  typedef wide<TYPE> T;
  typedef element<TYPE> stored;
  enum { WIDTH = PACKED ? 16 / sizeof(stored) : CX_RESAMPLE_CHANNELS };
  enum { MAX_TAPS = BACKWARD ? 0x7fffffff : MODE == CX_UPSAMPLE_LINEAR ? 2 : 1 };

  const cx_resample_parameters &a;
  int place[CX_RESAMPLE_AXES];
  cx_taps taps[CX_RESAMPLE_AXES];
  T sums[WIDTH];
  Index channel;

  __forceinline__ bool has_channel(int j) const {
    return channel + j * (Index)a.channel_step < (Index)a.channels;
  }

  template <int AXIS> struct along {};

  template <int AXIS> __forceinline__ void gather(along<AXIS>, Index offset, T weight) {
    for (int k = 0; k < MAX_TAPS && k < taps[AXIS].count; k++) {
      int tap = cx_tap(MODE, BACKWARD, &taps[AXIS], k);
      cx_weight own = cx_tap_weight(MODE, BACKWARD, &a.axes[AXIS], place[AXIS], tap);
      T factor = (T)own.whole + (T)own.part;
      if (factor == 0) continue;
      gather(along<AXIS + 1>(), offset + (Index)tap * (Index)a.from_stride[2 + AXIS],
             weight * factor);
    }
  }

  __forceinline__ void gather(along<CX_RESAMPLE_AXES>, Index offset, T weight) {
    const stored *from = (const stored *)a.from + offset;
    Index step = (Index)a.channel_step * (Index)a.from_stride[1];
    packet<stored, WIDTH> loaded;
    if (PACKED) loaded = load_packet<WIDTH>(from);
#pragma unroll
    for (int j = 0; j < WIDTH; j++) {
      if (!PACKED) loaded.at[j] = from[has_channel(j) ? j * step : 0];
      sums[j] += weight * widen(loaded.at[j]);
    }
  }

  __forceinline__ void run(Index n) {
    channel = divide(n, a.inner_channels) * (PACKED ? WIDTH : 1);
    Index to = 0;
    bool has_taps = true;
#pragma unroll
    for (int axis = CX_RESAMPLE_AXES - 1; axis >= 0; axis--) {
      place[axis] = (int)divide(n, a.sides[axis]);
      to += (Index)place[axis] * (Index)a.to_stride[2 + axis];
      taps[axis] = cx_taps_of(MODE, BACKWARD, &a.axes[axis], place[axis]);
      has_taps = has_taps && taps[axis].count > 0;
    }
    channel += divide(n, a.outer_channels);
    to += n * (Index)a.to_stride[0] + channel * (Index)a.to_stride[1];
    /* Adding to -0 changes no number. */
#pragma unroll
    for (int j = 0; j < WIDTH; j++) sums[j] = BACKWARD ? 0 : has_taps ? (T)-0.f : (T)a.value;
    gather(along<0>(), n * (Index)a.from_stride[0] + channel * (Index)a.from_stride[1], 1);
    packet<stored, WIDTH> result;
#pragma unroll
    for (int j = 0; j < WIDTH; j++) {
      result.at[j] = convert<stored>(sums[j]);
      if (!PACKED && has_channel(j))
        ((stored *)a.to)[to + j * (Index)a.channel_step * (Index)a.to_stride[1]] = result.at[j];
    }
    if (PACKED) store_packet((stored *)a.to + to, result);
  }
};

template <int MODE, int BACKWARD, int TYPE, int PACKED, int LARGE>
__global__ void resample(const cx_resample_parameters a) {
  typedef index_type<LARGE> Index;
  Index n = (Index)blockIdx.x * CX_RESAMPLE_THREADS + threadIdx.x;
  resampler<MODE, BACKWARD, TYPE, PACKED, Index> thread = {a};
  if (n < (Index)a.count) thread.run(n);
}
