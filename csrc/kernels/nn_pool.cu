/* nn's pooling. Forward, a thread scans one window. Backward, it visits the windows that may hold
 * one input and adds their gradients in order, so results repeat and no index is an address. */
#include "kernels/common.cuh"
#include "kernels/nn_pool.h"

typedef cx_nn_pool_parameters parameters;

#define LOWEST_FLOAT -3.4028234663852886e38
#define LOWEST_DOUBLE -1.7976931348623157e308

/* A thread's element: its number, its plane, and its offset there. False past the last. */
inline bool locate(const parameters &a, const cx_divisor &size, int64_t &n, int64_t &plane,
                   uint32_t &offset) {
  n = (int64_t)blockIdx.x * CX_NN_POOL_THREADS + threadIdx.x;
  plane = a.threads <= 0x7fffffff ? quotient((uint32_t)n, size) : quotient((uint64_t)n, size);
  offset = (uint32_t)n - (uint32_t)plane * (uint32_t)size.value;
  return n < a.threads;
}

/* SIDE is 0, or says that the windows are square, undilated and two apart, as most are. */
template <int MODE, int TYPE, int SIDE> struct pooler {
  typedef wide<TYPE> T;
  typedef element<TYPE> stored;
  enum {
    FIRST = MODE == CX_NN_POOL_VOLUMETRIC ? 0 : 1,
    MEAN = MODE == CX_NN_POOL_ADAPTIVE_MEAN,
    ADAPTIVE = MODE == CX_NN_POOL_ADAPTIVE || MEAN,
    FIXED = !ADAPTIVE && MODE != CX_NN_POOL_FRACTIONAL,
    BY_PLANE = MODE == CX_NN_POOL_SPATIAL || MODE == CX_NN_POOL_FRACTIONAL,
    UNROLLED = SIDE ? SIDE : 1,
    FIRST_INDEX = BY_PLANE || ADAPTIVE
  };
  /* Within a plane, an offset fits 32 bits. */
  typedef index_type<MODE == CX_NN_POOL_VOLUMETRIC> Index;
  template <int AXIS> struct along {};
  struct range {
    int first, count;
  };

  const parameters &a;
  const stored *from; /* this plane's */
  const int64_t *indices;
  int place[CX_NN_POOL_AXES];
  range ranges[CX_NN_POOL_AXES];
  T result;
  Index found;
  bool any;

  /* In float, and in nn's order for each, since the rounding decides some windows. */
  static float adaptive_edge(const cx_pool_axis &axis, int output) {
    float inputs = (float)(int)axis.inputs.value, outputs = (float)(int)axis.outputs.value;
    return MEAN ? (float)output * inputs / outputs : (float)output / outputs * inputs;
  }

  static range adaptive_window(const cx_pool_axis &axis, int output) {
    int first = (int)adaptive_edge(axis, output);
    return {first,
            min((int)ceilf(adaptive_edge(axis, output + 1)), (int)axis.inputs.value) - first};
  }

  static range fractional_window(const cx_pool_axis &axis, int output, T sample) {
    int room = (int)axis.inputs.value - axis.window, last = (int)axis.outputs.value - 1;
    if (output == last) return {room, axis.window};
    T step = (T)room / (T)last;
    int64_t first = (int64_t)(((T)output + sample) * step) - (int64_t)(sample * step);
    return {first < 0 ? 0 : first > room ? room : (int)first, axis.window};
  }

  __forceinline__ range window(int d, int64_t plane) const {
    const cx_pool_axis &axis = a.axes[d];
    if (SIDE) return {place[d] * 2 - axis.pad, SIDE};
    if (ADAPTIVE) return adaptive_window(axis, place[d]);
    if (FIXED) return {place[d] * (int)axis.stride.value - axis.pad, axis.window};
    return fractional_window(axis, place[d], widen(((const stored *)a.samples)[2 * plane + 2 - d]));
  }

  template <int D> __forceinline__ void scan(along<D>, uint32_t offset, Index index) {
    const cx_pool_axis &axis = a.axes[D];
#pragma unroll UNROLLED
    for (int k = 0; k < (SIDE ? SIDE : ranges[D].count); k++) {
      uint32_t at = ranges[D].first + k * (FIXED && !SIDE ? (int)axis.dilation.value : 1);
      if (at < (uint32_t)axis.inputs.value)
        scan(along<D + 1>(), offset * (uint32_t)axis.inputs.value + at,
             index + (Index)k * (Index)axis.index_step);
    }
  }

  /* As on the host, the first of equals wins and NaN is passed over. Unlike there, a window with
   * nothing above the lowest number still names an element. */
  __forceinline__ void scan(along<CX_NN_POOL_AXES>, uint32_t offset, Index index) {
    T value = widen(from[offset]);
    if (value > result || !any) found = BY_PLANE ? offset : index;
    result = MEAN ? result + value : value > result ? value : result;
    any = true;
  }

  __forceinline__ void forward(int64_t n, int64_t plane, uint32_t offset) {
#pragma unroll
    for (int d = CX_NN_POOL_AXES - 1; d >= FIRST; d--) {
      place[d] = (int)(d == FIRST ? offset : divide(offset, a.axes[d].outputs));
      ranges[d] = window(d, plane);
    }
    from = (const stored *)a.from + plane * a.input_plane.value;
    result = MEAN ? (T)0
                  : (T)(TYPE == CX_HALF    ? -65504.
                        : TYPE == CX_FLOAT ? LOWEST_FLOAT
                                           : LOWEST_DOUBLE);
    scan(along<FIRST>(), 0, 0);
    if (MEAN) result /= (T)(ranges[1].count * ranges[2].count);
    ((stored *)a.to)[n] = convert<stored>(result);
    if (MODE == CX_NN_POOL_ADAPTIVE) {
      a.indices[n + a.output_elements] = 1 + divide(found, a.axes[2].inputs);
      a.indices[n] = 1 + found;
    } else if (!MEAN) {
      a.indices[n] = FIRST_INDEX + (any ? (int64_t)found : -1);
    }
  }

  /* The outputs whose windows may hold this input. Where windows vary, a few more. */
  __forceinline__ range candidates(int d) const {
    const cx_pool_axis &axis = a.axes[d];
    int last = (int)axis.outputs.value - 1, first, end;
    if (SIDE) {
      first = max(place[d] + axis.pad - SIDE + 2, 0) >> 1;
      end = (place[d] + axis.pad) >> 1;
    } else if (FIXED) {
      int padded = place[d] + axis.pad;
      int before = padded - (axis.window - 1) * (int)axis.dilation.value - 1;
      first = before < 0 ? 0 : (int)quotient((uint32_t)before, axis.stride) + 1;
      end = (int)quotient((uint32_t)padded, axis.stride);
    } else {
      int span = ADAPTIVE ? 0 : axis.window;
      float ratio = (float)(last + ADAPTIVE) / (float)((int)axis.inputs.value - span);
      first = max((int)((float)(place[d] - span - !ADAPTIVE) * ratio * 0.999999f) - 1, 0);
      end = (int)fminf((float)(place[d] + 1 + !ADAPTIVE) * ratio * 1.000001f, 2e9f);
    }
    return {first, min(end, last) - first + 1};
  }

  template <int D> __forceinline__ void gather(along<D>, uint32_t offset, Index index, int area) {
    const cx_pool_axis &axis = a.axes[D];
#pragma unroll UNROLLED
    for (int i = 0; i < (SIDE ? SIDE - 1 : ranges[D].count); i++) {
      if (i >= ranges[D].count) break;
      int output = ranges[D].first + i;
      uint32_t k = 0;
      int count = 1;
      if (ADAPTIVE) {
        range own = adaptive_window(axis, output);
        k = place[D] - own.first;
        count = own.count;
        if (k >= (uint32_t)count) continue;
      } else if (!BY_PLANE) {
        k = place[D] + axis.pad - output * (int)axis.stride.value;
        if (divide(k, axis.dilation) != 0) continue;
      }
      gather(along<D + 1>(), offset * (uint32_t)axis.outputs.value + output,
             index + (Index)k * (Index)axis.index_step, area * count);
    }
  }

  __forceinline__ void gather(along<CX_NN_POOL_AXES>, uint32_t offset, Index index, int area) {
    if (MODE == CX_NN_POOL_ADAPTIVE &&
        indices[offset + a.output_elements] != 1 + divide(index, a.axes[2].inputs))
      return;
    if (MEAN)
      result += widen(from[offset]) / (T)area;
    else if (indices[offset] == FIRST_INDEX + (int64_t)index)
      result += widen(from[offset]);
  }

  __forceinline__ void backward(int64_t n, int64_t plane, uint32_t offset) {
    Index index = BY_PLANE ? offset : 0;
#pragma unroll
    for (int d = CX_NN_POOL_AXES - 1; d >= FIRST; d--) {
      place[d] = (int)(d == FIRST ? offset : divide(offset, a.axes[d].inputs));
      ranges[d] = candidates(d);
    }
    from = (const stored *)a.from + plane * a.output_plane.value;
    indices = a.indices + plane * a.output_plane.value;
    gather(along<FIRST>(), 0, index, 1);
    ((stored *)a.to)[n] = convert<stored>(result);
  }
};

template <int MODE, int BACKWARD, int TYPE, int SIDE> __global__ void nn_pool(const parameters a) {
  int64_t n, plane;
  uint32_t offset;
  if (!locate(a, BACKWARD ? a.input_plane : a.output_plane, n, plane, offset)) return;
  pooler<MODE, TYPE, SIDE> thread = {a};
  if (BACKWARD)
    thread.backward(n, plane, offset);
  else
    thread.forward(n, plane, offset);
}

/* A thread moves one input, over zeros, or its gradient. nn unpools only windows that are apart. */
template <int BACKWARD, int TYPE> __global__ void nn_unpool(const parameters a) {
  typedef element<TYPE> stored;
  int64_t n, plane;
  uint32_t offset;
  if (!locate(a, a.input_plane, n, plane, offset)) return;
  int64_t index = a.indices[n];
  bool valid = index >= 1 && index <= a.output_plane.value;
  if (!valid) report_bad_index(a.check, (double)index);
  int64_t place = plane * a.output_plane.value + (valid ? index - 1 : 0);
  if (BACKWARD)
    ((stored *)a.to)[n] = valid ? ((const stored *)a.from)[place] : convert<stored>(0.f);
  else if (valid)
    ((stored *)a.to)[place] = ((const stored *)a.from)[n];
}
