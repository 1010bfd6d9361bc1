/* Maps: any row, on operands of any types and strides. */
#include "kernels/common.cuh"
#include "kernels/pointwise.h"

template <class T> inline T scalar(const cx_map_scalar &number) {
  return (T)number.integer;
}
template <> inline float scalar(const cx_map_scalar &number) {
  return number.single;
}
template <> inline double scalar(const cx_map_scalar &number) {
  return number.real;
}

/* The maps need only this much of a function. */
template <int ROW> struct row;
#define CX_ROW(name, types, result_types, input_types, scalar_count, ...)                          \
  template <> struct row<CX_ROW_##name> {                                                          \
    enum { RESULTS = sizeof(result_types) - 1, INPUTS = sizeof(input_types) - 1 };                 \
    template <class T>                                                                             \
    static void apply(T *results, const T *inputs, const cx_map_scalar *numbers) {                 \
      T scalars[CX_MAX_SCALARS] = {};                                                              \
      _Pragma("unroll") for (int i = 0; i < scalar_count; i++) scalars[i] = scalar<T>(numbers[i]); \
      CX_APPLY_ROW(results, inputs, scalars, __VA_ARGS__);                                         \
    }                                                                                              \
  };
#include "kernels/pointwise_rows.h"

/* The links from number I on. The list ends at the first -1. */
template <int I, int LINK, int... REST> struct links {
  template <class T> static T run(T *values, const cx_map_scalar *numbers) {
    T results[CX_MAX_RESULTS], inputs[CX_MAX_INPUTS] = {};
#pragma unroll
    for (int k = 0; k < CX_LINK_INPUTS; k++) inputs[k] = values[CX_LINK_INPUT(LINK, k)];
    row<CX_LINK_ROW(LINK)>::apply(results, inputs, numbers + I * CX_LINK_SCALARS);
    values[CX_MAX_INPUTS + I] = results[0];
    return links<I + 1, REST...>::run(values, numbers);
  }
};

template <int I, int... REST> struct links<I, -1, REST...> {
  template <class T> static T run(T *values, const cx_map_scalar *) {
    return values[CX_MAX_INPUTS + I - 1];
  }
};

template <int INPUT_COUNT, int... LINKS> struct chain {
  enum { RESULTS = 1, INPUTS = INPUT_COUNT };
  template <class T> static void apply(T *results, const T *inputs, const cx_map_scalar *numbers) {
    T values[CX_MAX_INPUTS + CX_MAX_LINKS];
#pragma unroll
    for (int k = 0; k < CX_MAX_INPUTS; k++) values[k] = inputs[k];
    results[0] = links<0, LINKS..., -1>::run(values, numbers);
  }
};

/* The operands from FIRST up to END, each in its own type. */
template <int TYPES, int FIRST, int END> struct operands {
  typedef element<(TYPES >> CX_TYPE_BITS * FIRST) % (1 << CX_TYPE_BITS)> E;
  typedef operands<TYPES, FIRST + 1, END> rest;
  enum { WIDEST = sizeof(E) > rest::WIDEST ? sizeof(E) : rest::WIDEST };

  template <int N, class T, class Offsets>
  static void load(const cx_packed_map &p, const Offsets &at, T (&values)[N][CX_MAP_OPERANDS]) {
    packet<E, N> x = load_packet<N>((const E *)p.data[FIRST] + at[FIRST]);
#pragma unroll
    for (int i = 0; i < N; i++) values[i][FIRST] = convert<T>(x.at[i]);
    rest::load(p, at, values);
  }

  template <int N, class T, class Offsets>
  static void store(const cx_packed_map &p, const Offsets &at, T (&values)[N][CX_MAX_RESULTS]) {
    packet<E, N> y;
#pragma unroll
    for (int i = 0; i < N; i++) y.at[i] = convert<E>(values[i][FIRST]);
    store_packet((E *)p.data[FIRST] + at[FIRST], y);
    rest::store(p, at, values);
  }
};

template <int TYPES, int END> struct operands<TYPES, END, END> {
  enum { WIDEST = 0 };
  template <class... Any> static void load(const Any &...) {}
  template <class... Any> static void store(const Any &...) {}
};

/* N neighbouring elements of every operand. A thread loads all of its batches before it stores any,
 * so that the loads overlap. */
template <class Function, class T, int TYPES, int N> struct batch {
  enum { RESULTS = Function::RESULTS };
  T values[N][CX_MAP_OPERANDS] = {};

  template <class Offsets> void load(const cx_packed_map &p, const Offsets &at) {
    operands<TYPES, RESULTS, RESULTS + Function::INPUTS>::load(p, at, values);
  }

  template <class Offsets>
  void finish(const cx_packed_map &p, const cx_map_scalar *scalars, const Offsets &at) {
    T results[N][CX_MAX_RESULTS];
#pragma unroll
    for (int i = 0; i < N; i++) Function::apply(results[i], values[i] + RESULTS, scalars);
    operands<TYPES, 0, RESULTS>::store(p, at, results);
  }
};

struct same_offset {
  uint64_t offset;
  uint64_t operator[](int) const {
    return offset;
  }
};

template <class Function, class T, int TYPES>
inline void run_packed(const cx_packed_map &p, const cx_map_scalar *scalars) {
  enum { WIDEST = operands<TYPES, 0, Function::RESULTS + Function::INPUTS>::WIDEST };
  enum { N = 16 / WIDEST, UNROLL = CX_PACKETS_PER_THREAD(WIDEST), STEP = CX_MAP_THREADS * N };
  uint64_t start = (uint64_t)blockIdx.x * (STEP * UNROLL), left = p.count - start;
  uint32_t count = left < STEP * UNROLL ? (uint32_t)left : STEP * UNROLL, whole = count / N * N;
  uint32_t first = threadIdx.x * N;
  batch<Function, T, TYPES, N> packets[UNROLL];
#pragma unroll
  for (int i = 0; i < UNROLL; i++)
    if (first + i * STEP < whole) packets[i].load(p, same_offset{start + first + i * STEP});
#pragma unroll
  for (int i = 0; i < UNROLL; i++)
    if (first + i * STEP < whole)
      packets[i].finish(p, scalars, same_offset{start + first + i * STEP});
  if (whole + threadIdx.x >= count) return;
  batch<Function, T, TYPES, 1> last;
  last.load(p, same_offset{start + whole + threadIdx.x});
  last.finish(p, scalars, same_offset{start + whole + threadIdx.x});
}

template <class Function, class T, int TYPES, class Index>
inline void run_strided(const cx_strided_map &p, const cx_map_scalar *scalars) {
  enum { OPERANDS = Function::RESULTS + Function::INPUTS };
  enum { UNROLL = sizeof(Index) == 4 ? CX_STRIDED_UNROLL : 1 };
  Index first = (Index)blockIdx.x * (CX_MAP_THREADS * UNROLL) + threadIdx.x,
        count = (Index)p.map.count;
  Index rest[UNROLL], at[UNROLL][OPERANDS] = {};
#pragma unroll
  for (int i = 0; i < UNROLL; i++) rest[i] = first + i * CX_MAP_THREADS;
  int last = (int)p.rank - 1;
#pragma unroll 1
  for (int d = 0; d < last; d++)
#pragma unroll
    for (int i = 0; i < UNROLL; i++) {
      Index place = divide(rest[i], p.size[d]);
#pragma unroll
      for (int k = 0; k < OPERANDS; k++) at[i][k] += place * (Index)p.stride[d][k];
    }
  batch<Function, T, TYPES, 1> elements[UNROLL];
#pragma unroll
  for (int i = 0; i < UNROLL; i++) {
#pragma unroll
    for (int k = 0; k < OPERANDS; k++) at[i][k] += rest[i] * (Index)p.stride[last][k];
    if (first + i * CX_MAP_THREADS < count) elements[i].load(p.map, at[i]);
  }
#pragma unroll
  for (int i = 0; i < UNROLL; i++)
    if (first + i * CX_MAP_THREADS < count) elements[i].finish(p.map, scalars, at[i]);
}

/* Left to itself, ptxas spills around the calls in double trigonometry. 0 leaves it the choice. */
template <int TYPE> struct min_blocks {
  enum { VALUE = TYPE == CX_DOUBLE ? 4 : 0 };
};

/* For dense operands that are aligned to their packets. */
template <int ROW, int TYPE, int TYPES>
__global__ void __launch_bounds__(CX_MAP_THREADS, min_blocks<TYPE>::VALUE)
    map_packed(const cx_packed_map p) {
  run_packed<row<ROW>, wide<TYPE>, TYPES>(p, p.scalars);
}

template <int ROW, int TYPE, int TYPES, int LARGE>
__global__ void __launch_bounds__(CX_MAP_THREADS, min_blocks<TYPE>::VALUE)
    map_strided(const cx_strided_map p) {
  run_strided<row<ROW>, wide<TYPE>, TYPES, index_type<LARGE>>(p, p.map.scalars);
}

template <int TYPE, int TYPES, int INPUTS, int ACCESS, int... LINKS>
__global__ void __launch_bounds__(CX_MAP_THREADS) map_chain(const cx_chain_map p) {
  typedef chain<INPUTS, LINKS...> function;
  if (ACCESS == CX_PACKED)
    run_packed<function, wide<TYPE>, TYPES>(p.strided.map, p.scalars);
  else
    run_strided<function, wide<TYPE>, TYPES, index_type<ACCESS == CX_STRIDED_64>>(p.strided,
                                                                                  p.scalars);
}

/* A copy that turns a tile in shared memory, so that both its reads and its writes are dense. */
template <int TO, int FROM>
__global__ void __launch_bounds__(CX_TILE *CX_TILE_ROWS) transpose(const cx_transpose p) {
  __shared__ element<TO> tile[CX_TILE]
                             [CX_TILE + (sizeof(element<TO>) < 4 ? 4 / sizeof(element<TO>) : 1)];
  uint32_t rest = blockIdx.x, x = threadIdx.x;
  int64_t column = (int64_t)divide(rest, p.size[0]) * CX_TILE;
  int64_t line = (int64_t)divide(rest, p.size[1]) * CX_TILE;
  element<TO> *to = (element<TO> *)p.to + line * p.to_row_stride + column;
  const element<FROM> *from = (const element<FROM> *)p.from + column * p.from_column_stride + line;
#pragma unroll 1
  for (int d = 2; d < (int)p.rank; d++) {
    uint32_t place = divide(rest, p.size[d]);
    to += place * p.to_stride[d];
    from += place * p.from_stride[d];
  }
  uint32_t columns = p.columns - column < CX_TILE ? (uint32_t)(p.columns - column) : CX_TILE;
  uint32_t rows = p.rows - line < CX_TILE ? (uint32_t)(p.rows - line) : CX_TILE;
#pragma unroll
  for (int i = 0; i < CX_TILE; i += CX_TILE_ROWS) {
    uint32_t y = threadIdx.y + i;
    if (y < columns && x < rows)
      tile[y][x] = convert<element<TO>>(from[y * p.from_column_stride + x]);
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < CX_TILE; i += CX_TILE_ROWS) {
    uint32_t y = threadIdx.y + i;
    if (y < rows && x < columns) to[y * p.to_row_stride + x] = tile[x][y];
  }
}
