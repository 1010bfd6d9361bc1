/* Softmax and its logarithm, in one launch for each pass. */
#include "kernels/reduce.cuh"
#include "kernels/softmax.h"

/* The sum of exp(x - largest), so that one reading finds both. The backward pass uses `sum` alone.
 */
template <class T, int BACKWARD> struct line_total {
  T largest, sum;
  void add(const line_total &other) {
    if (BACKWARD) {
      sum += other.sum;
      return;
    }
    /* Masked classes are at minus infinity, where the difference would be NaN. */
    T factor = exp(largest == other.largest ? 0 : -fabs(largest - other.largest));
    bool rises = other.largest > largest;
    sum = rises ? sum * factor + other.sum : sum + other.sum * factor;
    largest = rises ? other.largest : largest;
  }
};

template <int TYPE, int BACKWARD>
__global__ void __launch_bounds__(CX_SOFTMAX_THREADS, 2) softmax(const cx_softmax_parameters a) {
  typedef wide<TYPE> T;
  typedef element<TYPE> stored;
  typedef line_total<T, BACKWARD> total;
  __shared__ total totals[CX_SOFTMAX_THREADS];

  /* Neighbouring threads read neighbouring elements. */
  int64_t places = a.places.value;
  int share = places == 1 ? threadIdx.x % a.sharers : threadIdx.x / a.owners;
  int owner = places == 1 ? threadIdx.x / a.sharers : threadIdx.x % a.owners;
  int64_t line = (int64_t)blockIdx.x * a.owners + owner;
  int64_t sample =
      a.lines >> 31 ? quotient((uint64_t)line, a.places) : quotient((uint32_t)line, a.places);
  int64_t start = line + sample * (a.classes - 1) * places, step = a.sharers * places;
  int64_t first = start + share * places, end = line < a.lines ? start + a.classes * places : 0;
  const stored *values = (const stored *)a.values, *gradient = (const stored *)a.gradient;

  total whole = {-__int_as_float(0x7f800000), 0};
#pragma unroll 4
  for (int64_t i = first; i < end; i += step) {
    if (BACKWARD)
      whole.sum += widen(gradient[i]) * (a.log ? 1 : widen(values[i]));
    else
      whole.add({widen(values[i]), 1});
  }
  reduce_in_block<CX_SOFTMAX_THREADS>(whole, share, a.sharers, places == 1 ? 1 : a.owners);
  if (share == 0) {
    if (!BACKWARD) whole.sum = a.log ? log(whole.sum) : 1 / whole.sum;
    totals[owner] = whole;
  }
  __syncthreads();
  whole = totals[owner];

#pragma unroll 2
  for (int64_t i = first; i < end; i += step) {
    T x = widen(values[i]), result;
    if (BACKWARD)
      result =
          a.log ? widen(gradient[i]) - exp(x) * whole.sum : x * (widen(gradient[i]) - whole.sum);
    else
      result = a.log ? (x - whole.largest) - whole.sum : exp(x - whole.largest) * whole.sum;
    ((stored *)a.result)[i] = convert<stored>(result);
  }
}
