/* Reads and writes through indices, on any strides. */
#include "kernels/common.cuh"
#include "kernels/index.h"

/* A fraction is dropped, and NaN is 0. */
inline int64_t index_at(const cx_index_parameters &a, int64_t i) {
  if (a.index_type == CX_LONG) return ((const int64_t *)a.indices)[i];
  return convert<int64_t>(load_as<double>(a.indices, a.index_type, i));
}

inline void raise_to(uint32_t *most, uint32_t value) {
  atomicMax(most, value);
}

/* The oldest GPUs have no atomicMax of 64 bits. */
inline void raise_to(uint64_t *most, uint64_t value) {
  for (uint64_t seen = 0; seen < value;) seen = atomicCAS(most, seen, value);
}

/* This thread's offset in each operand. */
template <class Index> struct place {
  Index at[CX_INDEX_OPERANDS];
  int64_t index; /* 0 for a bad one */

  /* False for a thread that has no element. */
  bool find(const cx_index_parameters &a) {
    Index rest = (Index)blockIdx.x * CX_INDEX_THREADS + threadIdx.x;
    if (rest >= (Index)a.count) return false;
#pragma unroll
    for (int k = 0; k < CX_INDEX_OPERANDS; k++) at[k] = 0;
#pragma unroll
    for (int d = 0; d < CX_INDEX_RANK; d++) {
      if (d == a.rank) break;
      Index i = divide(rest, a.size[d]);
#pragma unroll
      for (int k = 0; k < CX_INDEX_OPERANDS; k++) at[k] += i * (Index)a.stride[d][k];
    }
    index = index_at(a, at[CX_INDICES]);
    if (index < 1 || index > a.check.limit) {
      report_bad_index(a.check, load_as<double>(a.indices, a.index_type, at[CX_INDICES]));
      index = 0;
    }
    at[CX_INDEXED] += (Index)(index - 1) * (Index)a.step[CX_INDEXED];
    at[CX_WINNERS] += (Index)(index - 1) * (Index)a.step[CX_WINNERS];
    return true;
  }

  /* Whether the index this many positions on is the same. */
  bool recurs(const cx_index_parameters &a, int64_t distance) const {
    return index_at(a, at[CX_INDICES] + distance * a.step[CX_INDICES]) == index;
  }

  bool wins(const cx_index_parameters &a) const {
    if (a.winners) return ((const Index *)a.winners)[at[CX_WINNERS]] == at[CX_POSITION];
    bool beaten = false;
    for (int later = (int)(a.positions - at[CX_POSITION]) - 1; later > 0; later--)
      beaten |= recurs(a, later);
    return !beaten;
  }
};

template <int ACTION, int BYTES, int LARGE>
__global__ void move_indexed(const cx_index_parameters a) {
  typedef typename word_of<BYTES>::type word;
  typedef index_type<LARGE> Index;
  place<Index> p;
  if (!p.find(a)) return;
  word *walked = (word *)a.walked + p.at[CX_WALKED],
       *indexed = (word *)a.indexed + p.at[CX_INDEXED];
  if (ACTION == CX_GATHER) {
    word found = {};
    if (p.index) found = *indexed;
    *walked = found;
  }
  if (!p.index) return;
  if (ACTION == CX_CLAIM) raise_to((Index *)a.winners + p.at[CX_WINNERS], p.at[CX_POSITION]);
  if (ACTION == CX_SCATTER && p.wins(a)) *indexed = *walked;
  if (ACTION == CX_INDEX_FILL) {
    union {
      uint64_t given[2];
      word whole;
    } value = {{a.value[0], a.value[1]}};
    *indexed = value.whole;
  }
}

/* The first of each run of equal indices adds the whole run, so sums have the host's order. */
template <int TYPE, int LARGE> __global__ void add_indexed(const cx_index_parameters a) {
  typedef element<TYPE> stored;
  place<index_type<LARGE>> p;
  if (!p.find(a) || !p.index) return;
  int64_t position = p.at[CX_POSITION], left = a.positions - position, run = 1;
  if (position > 0 && p.recurs(a, -1)) return;
  /* The length is found first, by steps that grow and then shrink, so that loads can overlap. */
  int64_t step = 1;
  for (; run + step <= left && p.recurs(a, run + step - 1); step *= 2) run += step;
  while (step /= 2)
    if (run + step <= left && p.recurs(a, run + step - 1)) run += step;

  const stored *line = (const stored *)a.walked + p.at[CX_WALKED] - position * a.step[CX_WALKED];
  stored *indexed = (stored *)a.indexed + p.at[CX_INDEXED];
  wide<TYPE> sum = widen(*indexed);
#pragma unroll 4
  for (int64_t i = position; i < position + run; i++)
    sum += widen(line[(a.order[i] - 1) * a.step[CX_WALKED]]);
  *indexed = convert<stored>(sum);
}
