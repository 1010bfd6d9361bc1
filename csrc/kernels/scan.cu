/* Running sums and products. As on the host, they are kept in a double or a long. */
#include "kernels/common.cuh"
#include "kernels/scan.h"

template <bool REAL> struct running_of { typedef double type; };
template <> struct running_of<false> { typedef uint64_t type; };
template <int TYPE> using running = typename running_of<TYPE <= CX_HALF>::type;

/* Where part number `id` starts. Gives its length, and sets the total of the parts before it. */
template <class T>
inline int64_t find_part(const cx_scan_parameters &a, int64_t id, int64_t &start, T &total) {
  int64_t line = id / a.inner, outer = line / a.parts, part = line - outer * a.parts;
  start = (outer * a.length + part * a.part_length) * a.inner + id - line * a.inner;
  if (a.to && part > 0) total = ((const T *)a.totals)[id - a.inner];
  return min(a.part_length, a.length - part * a.part_length);
}

/* A thread walks a part. */
template <int TYPE, int PRODUCT>
__global__ void __launch_bounds__(CX_SCAN_THREADS) scan_columns(const cx_scan_parameters a) {
  enum { AHEAD = 8 };
  typedef element<TYPE> stored;
  typedef running<TYPE> T;
  int64_t id = (int64_t)blockIdx.x * CX_SCAN_THREADS + threadIdx.x, at;
  if (id >= a.count) return;
  T total = PRODUCT;
  for (int64_t left = find_part(a, id, at, total); left > 0; left -= AHEAD) {
    stored x[AHEAD] = {};
#pragma unroll
    for (int k = 0; k < AHEAD; k++)
      if (k < left) x[k] = ((const stored *)a.from)[at + k * a.inner];
#pragma unroll
    for (int k = 0; k < AHEAD; k++, at += a.inner) {
      if (k >= left) break;
      total = PRODUCT ? total * (T)widen(x[k]) : total + (T)widen(x[k]);
      if (a.to) ((stored *)a.to)[at] = convert<stored>(total);
    }
  }
  if (!a.to) ((T *)a.totals)[id] = total;
}

/* A warp sums a part of a dense line, which may be whole, aligned packets. */
template <int TYPE, int PACKETS>
__global__ void __launch_bounds__(CX_SCAN_THREADS) scan_rows(const cx_scan_parameters a) {
  enum { N = CX_SCAN_PACKET };
  typedef element<TYPE> stored;
  typedef running<TYPE> T;
  int64_t id = ((int64_t)blockIdx.x * CX_SCAN_THREADS + threadIdx.x) / 32, at;
  int lane = threadIdx.x % 32;
  if (id >= a.count) return;
  T total = 0;
  for (int64_t left = find_part(a, id, at, total); left > 0; left -= 32 * N, at += 32 * N) {
    const stored *from = (const stored *)a.from + at + lane * N;
    int mine = (int)min(left, (int64_t)32 * N) - lane * N;
    packet<stored, N> x = {};
    if (PACKETS && mine > 0) x = load_packet<N>(from);
#pragma unroll
    for (int k = 0; k < N; k++)
      if (!PACKETS && k < mine) x.at[k] = from[k];
    T sums[N];
#pragma unroll
    for (int k = 0; k < N; k++) sums[k] = k ? sums[k - 1] + (T)widen(x.at[k]) : (T)widen(x.at[0]);
    T through = sums[N - 1];
#pragma unroll
    for (int step = 1; step < 32; step *= 2) {
      T other = __shfl_up_sync(~0u, through, step);
      if (lane >= step) through += other;
    }
    T before = __shfl_up_sync(~0u, through, 1);
    before = lane > 0 ? total + before : total;
    total += __shfl_sync(~0u, through, 31);
    if (!a.to) continue;
    stored *to = (stored *)a.to + at + lane * N;
#pragma unroll
    for (int k = 0; k < N; k++) {
      x.at[k] = convert<stored>(before + sums[k]);
      if (!PACKETS && k < mine) to[k] = x.at[k];
    }
    if (PACKETS && mine > 0) ((packet<stored, N> *)a.to)[(uint64_t)at / N + lane] = x;
  }
  if (!a.to && lane == 0) ((T *)a.totals)[id] = total;
}
