/* Evenly spaced numbers. */
#include "kernels/common.cuh"
#include "kernels/sequence.h"

template <int TYPE>
__global__ void __launch_bounds__(CX_SEQUENCE_THREADS) sequence(const cx_sequence p) {
  int64_t i = (int64_t)blockIdx.x * (CX_SEQUENCE_THREADS * CX_SEQUENCE_UNROLL) + threadIdx.x;
#pragma unroll 1
  for (int k = 0; k < CX_SEQUENCE_UNROLL && i < p.count; k++, i += CX_SEQUENCE_THREADS)
    ((element<TYPE> *)p.to)[i] = convert<element<TYPE>>(cx_sequence_at(&p, i));
}
