/* Random numbers. An element depends only on the seed, the call's number and its own place. */
#include "kernels/common.cuh"
#include "kernels/random.h"

/* Philox4x32-10: Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3". */
inline packet<uint32_t, 4> philox(uint64_t key, uint64_t low, uint64_t high) {
  packet<uint32_t, 4> x = {
      {(uint32_t)low, (uint32_t)(low >> 32), (uint32_t)high, (uint32_t)(high >> 32)}};
  uint32_t key0 = (uint32_t)key, key1 = (uint32_t)(key >> 32);
#pragma unroll
  for (int round = 0; round < 10; round++, key0 += 0x9E3779B9u, key1 += 0xBB67AE85u) {
    uint64_t first = (uint64_t)x.at[0] * 0xD2511F53u, second = (uint64_t)x.at[2] * 0xCD9E8D57u;
    x = {{(uint32_t)(second >> 32) ^ x.at[1] ^ key0, (uint32_t)second,
          (uint32_t)(first >> 32) ^ x.at[3] ^ key1, (uint32_t)first}};
  }
  return x;
}

/* Odd numerators, rounded down, keep a fraction away from both 0 and 1. */
template <int DOUBLE> struct precision {
  typedef float real;
  typedef uint32_t word;
  static word bits(const packet<uint32_t, 4> &x, int k) {
    return x.at[k];
  }
  static real fraction(word bits) {
    return __uint2float_rz(bits | 1) * (1 / 4294967296.0f);
  }
};

template <> struct precision<1> {
  typedef double real;
  typedef uint64_t word;
  static word bits(const packet<uint32_t, 4> &x, int k) {
    return (uint64_t)x.at[2 * k + 1] << 32 | x.at[2 * k];
  }
  static real fraction(word bits) {
    return (double)(bits >> 11 | 1) * (1 / 9007199254740992.0);
  }
};

template <int SOURCE, class P> struct source {
  static typename P::word draw(const packet<uint32_t, 4> &x, int k) {
    return P::bits(x, k);
  }
};

template <class P> struct source<CX_FROM_UNIFORM, P> {
  static typename P::real draw(const packet<uint32_t, 4> &x, int k) {
    return P::fraction(P::bits(x, k));
  }
};

/* Box and Muller's method. The compiler shares the work between the two of a pair. */
template <class P> struct source<CX_FROM_NORMAL, P> {
  static typename P::real draw(const packet<uint32_t, 4> &x, int k) {
    typename P::real sine, cosine, radius = sqrt(-2 * log(P::fraction(P::bits(x, k & ~1))));
    sincospi(2 * P::fraction(P::bits(x, k | 1)), &sine, &cosine);
    return radius * (k & 1 ? sine : cosine);
  }
};

/* The first class whose running sum passes that share of its row's total, counted from 1. */
inline int64_t find_class(const cx_random &p, int64_t i, double share) {
  if (i >= p.count) return 0;
  const double *sums = p.sums + i / p.samples * p.classes;
  int64_t low = 0, high = p.classes - 1;
  double total = sums[high], mark = share * total; /* which can round up to a tiny total */
  while (low < high) {
    int64_t middle = (low + high) >> 1;
    if (sums[middle] > mark || sums[middle] >= total)
      high = middle;
    else
      low = middle + 1;
  }
  return low + 1;
}

template <int ROW> struct distribution;
#define CX_DISTRIBUTION(name, results, from, ...)                                                  \
  template <> struct distribution<CX_DRAW_##name> {                                                \
    enum { SOURCE = CX_FROM_##from };                                                              \
    template <class E, class R, class X> static E of(const cx_random &p, int64_t i, X x) {         \
      R a = (R)p.a, b = (R)p.b, c = (R)p.c;                                                        \
      (void)a, (void)b, (void)c;                                                                   \
      return convert<E>(__VA_ARGS__);                                                              \
    }                                                                                              \
  };
#include "kernels/random_rows.h"

template <int ROW, int TYPE>
__global__ void __launch_bounds__(CX_RANDOM_THREADS) draw(const cx_random p) {
  typedef element<TYPE> E;
  enum { SOURCE = distribution<ROW>::SOURCE };
  enum { DOUBLE = CX_DRAWS_IN_DOUBLE((cx_random_source)SOURCE, TYPE), N = DOUBLE ? 2 : 4 };
  typedef precision<DOUBLE> P;
  int64_t counter = (int64_t)blockIdx.x * (CX_RANDOM_THREADS * CX_RANDOM_UNROLL) + threadIdx.x;
  bool aligned = (uint64_t)p.to % alignof(packet<E, N>) == 0;
#pragma unroll
  for (int step = 0; step < CX_RANDOM_UNROLL; step++, counter += CX_RANDOM_THREADS) {
    int64_t first = counter * N;
    if (first >= p.count) return;
    packet<uint32_t, 4> bits = philox(p.seed, counter, p.call);
    packet<E, N> y;
#pragma unroll
    for (int k = 0; k < N; k++)
      y.at[k] = distribution<ROW>::template of<E, typename P::real>(
          p, first + k, source<SOURCE, P>::draw(bits, k));
    if (aligned && first + N <= p.count) {
      store_packet((E *)p.to + first, y);
      continue;
    }
#pragma unroll
    for (int k = 0; k < N; k++)
      if (first + k < p.count) ((E *)p.to)[first + k] = y.at[k];
  }
}
