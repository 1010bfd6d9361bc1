#include "kernels/common.cuh"
#include "kernels/epilogue.h"

/* Without a bound on the blocks, ptxas spills to fit more of them. */
template <int TYPE, int PACKETS, int LARGE>
__global__ void __launch_bounds__(CX_EPILOGUE_THREADS, 8) epilogue(const cx_epilogue p) {
  typedef element<TYPE> E;
  typedef index_type<LARGE> Index;
  enum { N = PACKETS == CX_NO_PACKETS ? 1 : 16 / sizeof(E), UNROLL = CX_EPILOGUE_UNROLL };
  const E *bias = (const E *)p.bias;
  Index first = (Index)blockIdx.x * (CX_EPILOGUE_THREADS * UNROLL) + threadIdx.x;
  Index step = CX_EPILOGUE_THREADS;
  packet<E, N> y[UNROLL] = {}, residual[UNROLL] = {}, biases = {};
  if (PACKETS == CX_PACKETS_IN_PIXELS) {
    enum { COLUMNS = CX_EPILOGUE_COLUMNS, PIXELS = CX_EPILOGUE_THREADS / COLUMNS };
    uint32_t block = blockIdx.x, columns = (uint32_t)p.channels.value / N;
    uint32_t column = divide(block, p.strips) * COLUMNS + threadIdx.x % COLUMNS;
    if (column >= columns) return;
    first = ((Index)block * (PIXELS * UNROLL) + threadIdx.x / COLUMNS) * columns + column;
    step = (Index)PIXELS * columns;
    biases = load_packet<N>(bias + column * N);
  }
#pragma unroll
  for (int u = 0; u < UNROLL; u++) {
    Index at = first + u * step;
    if (at >= (Index)p.packets) continue;
    y[u] = load_packet<N>((const E *)p.y + at * N);
    if (p.residual) residual[u] = load_packet<N>((const E *)p.residual + at * N);
  }
#pragma unroll
  for (int u = 0; u < UNROLL; u++) {
    Index at = first + u * step;
    if (at >= (Index)p.packets) continue;
#pragma unroll
    for (int i = 0; i < N; i++) {
      wide<TYPE> sum = widen(y[u].at[i]);
      if (bias && PACKETS != CX_PACKETS_IN_PIXELS) {
        Index run = quotient(at * N + i, p.plane);
        biases.at[i] =
            PACKETS == CX_PACKETS_IN_PLANES && i ? biases.at[0] : bias[divide(run, p.channels)];
      }
      if (bias) sum += widen(biases.at[i]);
      if (p.residual) sum += widen(residual[u].at[i]);
      y[u].at[i] = convert<E>(p.relu && sum < 0 ? 0 : sum);
    }
    store_packet((E *)p.y + at * N, y[u]);
  }
}
