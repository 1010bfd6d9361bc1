/* Combines the values of a block's threads, always in the same order. */
#ifndef CX_KERNELS_REDUCE_CUH
#define CX_KERNELS_REDUCE_CUH

#include "kernels/common.cuh"

template <class State> inline State shuffle_down(const State &state, int lanes) {
  union {
    State whole;
    uint32_t words[sizeof(State) / 4];
  } moved = {state};
#pragma unroll
  for (int i = 0; i < (int)sizeof(State) / 4; i++)
    moved.words[i] = __shfl_down_sync(~0u, moved.words[i], lanes);
  return moved.whole;
}

/* Every thread of the block calls this. They form groups of `sharers`, `distance` apart, both
 * powers of two; this one is number `share` of its group, and number 0 gets the result.
 * State has `void add(const State &)`. */
template <int THREADS, class State>
inline void reduce_in_block(State &state, int share, int sharers, int distance) {
  __shared__ State handed[THREADS];
  int step = sharers / 2;
  for (; step * distance >= 32; step /= 2) {
    if (share >= step && share < 2 * step) handed[threadIdx.x] = state;
    __syncthreads();
    if (share < step) state.add(handed[threadIdx.x + step * distance]);
  }
  if (sharers * distance > 32) __syncthreads(); /* for the next call */
  for (; step > 0; step /= 2) {
    State other = shuffle_down(state, step * distance);
    if (share < step) state.add(other);
  }
}

#endif
