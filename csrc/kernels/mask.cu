/* Numbers the elements that a mask chooses, in order, and moves them. */
#include "kernels/common.cuh"
#include "kernels/mask.h"

template <int BYTES> struct bits_of { typedef typename word_of<BYTES>::type type; };
template <> struct bits_of<8> { typedef uint64_t type; };

template <class Index> inline void list(const cx_mask_parameters &a, Index i, int64_t *subscripts) {
#pragma unroll 1
  for (int d = a.rank - 1; d >= 0; d--) subscripts[d] = (int64_t)divide(i, a.size[d]) + 1;
}

template <int ACTION, int BYTES>
__global__ void __launch_bounds__(CX_MASK_THREADS) move_chosen(const cx_mask_parameters a) {
  enum { STEPS = CX_MASK_PART / 32 };
  typedef typename bits_of<BYTES>::type word;
  typedef typename bits_of<ACTION <= CX_LIST_CHOSEN ? BYTES : 1>::type flag;
  int64_t part = ((int64_t)blockIdx.x * CX_MASK_THREADS + threadIdx.x) / 32;
  int lane = threadIdx.x % 32;
  if (part * CX_MASK_PART >= a.count) return;
  int64_t start = part * CX_MASK_PART + lane;
  int left = (int)min(a.count - start, (int64_t)CX_MASK_PART);

  /* All the loads come first, so that they overlap. */
  bool chosen[STEPS];
  word values[STEPS] = {};
#pragma unroll
  for (int k = 0; k < STEPS; k++)
    chosen[k] = 32 * k < left && ((const flag *)a.mask)[start + 32 * k] & (flag)a.value_bits;
#pragma unroll
  for (int k = 0; k < STEPS; k++)
    if (ACTION == CX_PACK_CHOSEN && chosen[k]) values[k] = ((const word *)a.spread)[start + 32 * k];

  int64_t before = ACTION != CX_COUNT_CHOSEN && part > 0 ? a.ends[part - 1] : 0;
  int seen = 0;
#pragma unroll
  for (int k = 0; k < STEPS; k++) {
    uint32_t votes = __ballot_sync(~0u, chosen[k]);
    int64_t number = before + (seen + __popc(votes & ((1u << lane) - 1))), i = start + 32 * k;
    seen += __popc(votes);
    if (!chosen[k]) continue;
    if (ACTION == CX_PACK_CHOSEN) ((word *)a.packed)[number] = values[k];
    if (ACTION == CX_SPREAD_CHOSEN) values[k] = ((const word *)a.packed)[number];
    if (ACTION == CX_LIST_CHOSEN && a.count >> 31)
      list(a, (uint64_t)i, (int64_t *)a.packed + number * a.rank);
    else if (ACTION == CX_LIST_CHOSEN)
      list(a, (uint32_t)i, (int64_t *)a.packed + number * a.rank);
  }
#pragma unroll
  for (int k = 0; k < STEPS; k++)
    if (ACTION == CX_SPREAD_CHOSEN && chosen[k]) ((word *)a.spread)[start + 32 * k] = values[k];
  if (ACTION == CX_COUNT_CHOSEN && lane == 0) a.ends[part] = seen;
}
