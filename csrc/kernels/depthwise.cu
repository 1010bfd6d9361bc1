/* Depthwise convolution. Sums are in float and in a fixed order, so results repeat.
 *
 * The tiled kernels take square filters on planes, with one output channel for each input. A
 * block's tile is a band of one plane's rows, or several whole planes. Either is one run of memory,
 * which the block copies to shared memory in 16-byte pieces. A thread then walks down a column, and
 * uses each value that it reads for every row that needs it.
 *   threadIdx: column, strip of rows, plane     blockIdx: band, group of planes, sample
 *
 * The general kernels take everything else, and leave the reuse to the cache. */
#include "kernels/common.cuh"
#include "kernels/depthwise.h"

typedef cx_depthwise_args args;
typedef uint4 piece;
extern __shared__ piece shared_pieces[];

/* Writes the first `count` of N sums, `step` apart from `first`, through the epilogue. */
template <class T, int N, class Index>
inline void write_results(const args &a, float (&sums)[N], float bias, Index first, int step,
                          int count) {
  T *result = (T *)a.result + first;
#pragma unroll
  for (int i = 0; i < N; i++) sums[i] = a.alpha * sums[i] + bias;
  if (a.beta != 0) {
#pragma unroll
    for (int i = 0; i < N; i++)
      if (i < count) sums[i] += a.beta * widen(result[i * step]);
  }
  if (a.residual) {
#pragma unroll
    for (int i = 0; i < N; i++)
      if (i < count) sums[i] += widen(((const T *)a.residual + first)[i * step]);
  }
  if (a.relu) {
#pragma unroll
    for (int i = 0; i < N; i++) sums[i] = sums[i] < 0 ? 0 : sums[i];
  }
#pragma unroll
  for (int i = 0; i < N; i++, result += step)
    if (i < count) *result = convert<T>(sums[i]);
}

template <class T> inline float bias_of(const args &a, int channel) {
  return a.bias ? widen(((const T *)a.bias)[channel]) : 0;
}

/* Writes one of a weight's partial sums, or its gradient if that is the only one. */
template <class T> inline void write_part(const args &a, size_t weight, int part, float sum) {
  float sums[] = {sum};
  if (a.parts == 1)
    write_results<T>(a, sums, 0, weight, 0, 1);
  else
    a.partials[weight * a.parts + part] = sum;
}

/* Calls write(row, sum) for each row of terms. Only whole warps take part. */
template <class Write>
inline void sum_rows(const args &a, const float *terms, int rows, int length, int thread,
                     int threads, Write write) {
  threads &= ~31;
  if (thread >= threads) return;
  int team = 1 << a.team_shift, member = thread & (team - 1);
  for (int first = 0; first < rows; first += threads >> a.team_shift) {
    int row = first + (thread >> a.team_shift);
    float sum = 0;
    if (row < rows)
      for (int i = member; i < length; i += team) sum += terms[row * a.pitch + i];
    for (int apart = team / 2; apart > 0; apart /= 2) sum += __shfl_xor_sync(~0u, sum, apart);
    if (row < rows && member == 0) write(row, sum);
  }
}

/* Adds up the filter gradient's partial sums. */
template <int TYPE> __global__ void depthwise_sum_parts(const args a) {
  typedef element<TYPE> T;
  size_t weights = (size_t)a.channels * a.multiplier * a.taps[0] * a.taps[1] * a.taps[2];
  size_t most = CX_DEPTHWISE_THREADS >> a.team_shift, first = blockIdx.x * most;
  sum_rows(a, a.partials + first * a.parts, (int)min(most, weights - first), a.parts, threadIdx.x,
           CX_DEPTHWISE_THREADS, [&](int row, float sum) {
             float sums[] = {sum};
             write_results<T>(a, sums, 0, first + row, 0, 1);
           });
}

/* Hides where a value came from. To save a register, the compiler would work it out again at each
 * use, which costs more than the convolution. */
inline int computed_once(int value) {
  asm("" : "+r"(value));
  return value;
}

inline size_t computed_once(size_t value) {
  asm("" : "+l"(value));
  return value;
}

/* A block's part of the source, in shared memory, and one thread's window on it. The window is
 * TAPS wide, and stops at ROWS places, STEP rows apart. */
template <class T, int TAPS, int STEP, int ROWS> struct tile {
  enum { SOURCE_ROWS = (ROWS - 1) * STEP + TAPS };
  enum { PIECE = sizeof(piece) / sizeof(T), BATCH = ROWS * STEP * STEP / PIECE < 4 ? 3 : 5 };
  int thread, threads, width, plane_size;
  int first_channel, planes, first_row, rows;
  int origin; /* where the thread's plane starts in shared memory */

  tile(const args &a, int top, int bottom) {
    thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    threads = computed_once((int)(blockDim.x * blockDim.y * blockDim.z));
    width = a.source_size[2];
    plane_size = a.source_size[1] * width;
    first_channel = blockIdx.y * blockDim.z;
    planes = min((int)blockDim.z, a.channels - first_channel);
    first_row = max(top, 0);
    rows = min(bottom, a.source_size[1]) - first_row;
  }

  /* The copy keeps its alignment. All loads of a batch are under way before the first store waits
   * for one. The margin before it holds zeros, which stand for the rows of padding. */
  void load(const args &a, int sample) {
    size_t start = first_row * width + ((size_t)sample * a.channels + first_channel) * plane_size;
    const T *from = (const T *)a.source + computed_once(start);
    int count = (planes - 1) * plane_size + rows * width;
    int skew = computed_once((int)((size_t)from / sizeof(T) % PIECE));
    int head = computed_once(min(-skew & (PIECE - 1), count));
    int pieces = (unsigned)(count - head) / PIECE;
    T *to = (T *)shared_pieces + CX_DEPTHWISE_MARGIN + skew;
    origin = CX_DEPTHWISE_MARGIN + skew + threadIdx.z * plane_size;

    int loose = computed_once(thread < head ? thread : thread + pieces * PIECE);
    T edge = T();
    if (loose < count) edge = from[loose];
    const piece *from_pieces = (const piece *)((const T *)a.source + computed_once(start + head));
    piece *to_pieces = shared_pieces + computed_once((CX_DEPTHWISE_MARGIN + skew + head) / PIECE);
#pragma unroll 1
    for (int first = thread; first < pieces; first += BATCH * threads) {
      piece batch[BATCH];
#pragma unroll
      for (int i = 0; i < BATCH; i++)
        if (first + i * threads < pieces) batch[i] = from_pieces[first + i * threads];
#pragma unroll
      for (int i = 0; i < BATCH; i++)
        if (first + i * threads < pieces) to_pieces[first + i * threads] = batch[i];
    }
    if (loose < count) to[loose] = edge;
    if (thread < TAPS) ((T *)shared_pieces)[thread] = T();
    __syncthreads();
  }

  /* Calls visit(i, j, k, value) for tap (j, k) of each of the window's ROWS places i. `wanted`
   * is the first column of taps that counts. */
  template <class Visit> inline void slide(int top, int left, int wanted, Visit visit) const {
    int start = origin + (top - first_row) * width + left;
#pragma unroll
    for (int row = 0; row < SOURCE_ROWS; row++, start += width) {
      bool inside = (unsigned)(top - first_row + row) < (unsigned)rows;
      const T *values = (const T *)shared_pieces + (inside ? start : 0);
#pragma unroll
      for (int k = 0; k < TAPS; k++) {
        float value = widen(values[k]);
        if ((unsigned)(left + k) >= (unsigned)width || k < wanted) value = 0;
#pragma unroll
        for (int j = 0; j < TAPS; j++)
          if (row >= j && (row - j) % STEP == 0 && (row - j) / STEP < ROWS)
            visit((row - j) / STEP, j, k, value);
      }
    }
  }
};

template <int TYPE, int SIDE, int STRIDE, int ROWS>
__global__ void __launch_bounds__(CX_DEPTHWISE_MAX_THREADS(SIDE))
    depthwise_tiled_forward(const args a) {
  typedef element<TYPE> T;
  int band = blockDim.y * ROWS, top = blockIdx.x * band * STRIDE - a.pad[1];
  tile<T, SIDE, STRIDE, ROWS> source(a, top, top + (band - 1) * STRIDE + SIDE);
  int column = threadIdx.x, row = blockIdx.x * band + threadIdx.y * ROWS;
  int channel = source.first_channel + min((int)threadIdx.z, source.planes - 1);
  const T *weights = (const T *)a.factor + channel * (SIDE * SIDE);
  float filter[SIDE * SIDE], bias = bias_of<T>(a, channel), sums[ROWS] = {};
#pragma unroll
  for (int i = 0; i < SIDE * SIDE; i++) filter[i] = widen(weights[i]);
  source.load(a, blockIdx.z);
  if ((int)threadIdx.z >= source.planes || row >= a.size[1] || column >= a.size[2]) return;

  source.slide(row * STRIDE - a.pad[1], column * STRIDE - a.pad[2], 0,
               [&](int i, int j, int k, float value) { sums[i] += value * filter[j * SIDE + k]; });
  size_t plane = ((size_t)blockIdx.z * a.channels + channel) * (a.size[1] * a.size[2]);
  write_results<T>(a, sums, bias, plane + (row * a.size[2] + column), a.size[2], a.size[1] - row);
}

/* Elements that lie STRIDE apart meet the same taps. So a thread walks such rows, and convolves y
 * with every STRIDE-th tap, in reverse. For some, the first of those lies beyond the filter. */
template <int TYPE, int SIDE, int STRIDE, int ROWS>
__global__ void __launch_bounds__(CX_DEPTHWISE_MAX_THREADS(SIDE))
    depthwise_tiled_data(const args a) {
  typedef element<TYPE> T;
  const int TAPS = (SIDE + STRIDE - 1) / STRIDE, REACH = (TAPS - 1) * STRIDE;
  unsigned band = blockDim.y * ROWS, first = blockIdx.x * band + a.pad[1];
  tile<T, TAPS, 1, ROWS> source(a, (int)(first / STRIDE) - (TAPS - 1),
                                (first + band - 1) / STRIDE + 1);
  int column = threadIdx.x;
  int row = blockIdx.x * band + threadIdx.y / STRIDE * (ROWS * STRIDE) + threadIdx.y % STRIDE;
  unsigned down = row + a.pad[1], across = column + a.pad[2];
  int last_j = down % STRIDE + REACH, last_k = across % STRIDE + REACH;
  int channel = source.first_channel + min((int)threadIdx.z, source.planes - 1);
  const T *weights = (const T *)a.factor + channel * (SIDE * SIDE) + (last_j * SIDE + last_k);
  float filter[TAPS][TAPS], bias = bias_of<T>(a, channel), sums[ROWS] = {};
#pragma unroll
  for (int j = 0; j < TAPS; j++)
#pragma unroll
    for (int k = 0; k < TAPS; k++) {
      bool exists = (j > 0 || last_j < SIDE) && (k > 0 || last_k < SIDE);
      filter[j][k] = exists ? widen(weights[-(j * SIDE + k) * STRIDE]) : 0;
    }
  source.load(a, blockIdx.z);
  if ((int)threadIdx.z >= source.planes || row >= a.size[1] || column >= a.size[2]) return;

  source.slide((int)(down / STRIDE) - (TAPS - 1), (int)(across / STRIDE) - (TAPS - 1),
               last_k >= SIDE, [&](int i, int j, int k, float value) {
                 if (j > 0 || last_j < SIDE) sums[i] += value * filter[j][k];
               });
  size_t plane = ((size_t)blockIdx.z * a.channels + channel) * (a.size[1] * a.size[2]);
  write_results<T>(a, sums, bias, plane + (row * a.size[2] + column), STRIDE * a.size[2],
                   (a.size[1] - row + STRIDE - 1) / STRIDE);
}

/* A block takes the same tile of several samples, and sums for all taps at once. */
template <int TYPE, int SIDE, int STRIDE, int ROWS>
__global__ void __launch_bounds__(CX_DEPTHWISE_MAX_THREADS(SIDE))
    depthwise_tiled_filter(const args a) {
  typedef element<TYPE> T;
  const int TAPS = SIDE * SIDE;
  int band = blockDim.y * ROWS, top = blockIdx.x * band * STRIDE - a.pad[1];
  tile<T, SIDE, STRIDE, ROWS> source(a, top, top + (band - 1) * STRIDE + SIDE);
  int column = threadIdx.x, row = blockIdx.x * band + threadIdx.y * ROWS;
  int count = (int)threadIdx.z < source.planes && column < a.size[2] ? a.size[1] - row : 0;
  float sums[TAPS] = {};
  for (int sample = blockIdx.z; sample < a.samples; sample += gridDim.z) {
    size_t plane = (size_t)sample * a.channels + (source.first_channel + threadIdx.z);
    const T *y = (const T *)a.factor + plane * (a.size[1] * a.size[2]) + (row * a.size[2] + column);
    float gradients[ROWS];
#pragma unroll
    for (int i = 0; i < ROWS; i++, y += a.size[2]) gradients[i] = i < count ? widen(*y) : 0;
    source.load(a, sample);
    if (count > 0)
      source.slide(row * STRIDE - a.pad[1], column * STRIDE - a.pad[2], 0,
                   [&](int i, int j, int k, float value) {
                     if (i < count) sums[j * SIDE + k] += value * gradients[i];
                   });
    __syncthreads();
  }
  float *terms = (float *)shared_pieces;
  int place = threadIdx.z * TAPS * a.pitch + threadIdx.y * blockDim.x + column;
#pragma unroll
  for (int tap = 0; tap < TAPS; tap++) terms[place + tap * a.pitch] = sums[tap];
  __syncthreads();
  sum_rows(a, terms, source.planes * TAPS, blockDim.x * blockDim.y, source.thread, source.threads,
           [&](int weight, float sum) {
             write_part<T>(a, (size_t)source.first_channel * TAPS + weight,
                           blockIdx.z * gridDim.x + blockIdx.x, sum);
           });
}

/* Gives the number of the plane that holds an element, and its place there. */
template <class Index> inline Index locate(const args &a, Index index, int (&place)[3]) {
#pragma unroll
  for (int d = 2; d >= 0; d--) place[d] = (int)divide(index, a.by_size[d]);
  return index;
}

/* Where along an axis of the source a tap falls, and whether it meets an element there. */
template <bool TRANSPOSED>
inline bool meets(const args &a, int d, int place, int tap, unsigned &at) {
  if (!TRANSPOSED) {
    at = (unsigned)place * a.stride[d] - a.pad[d] + tap * a.dilation[d];
  } else {
    int strided = place + a.pad[d] - tap * a.dilation[d];
    at = quotient((unsigned)strided, a.by_stride[d]);
    if (strided < 0 || at * a.stride[d] != strided) return false;
  }
  return at < (unsigned)a.source_size[d];
}

/* The forward pass or, TRANSPOSED, the data gradient: a thread for each element of the result.
 * SIDE is that of a square filter on planes, or 0 for any filter. */
template <int TYPE, int LARGE, int TRANSPOSED, int SIDE>
__global__ void depthwise_general(const args a) {
  typedef element<TYPE> T;
  typedef index_type<LARGE> Index;
  const int depth = SIDE ? 1 : a.taps[0], height = SIDE ? SIDE : a.taps[1];
  const int width = SIDE ? SIDE : a.taps[2];
  Index index = (Index)blockIdx.x * CX_DEPTHWISE_THREADS + threadIdx.x;
  if (index >= (Index)a.count) return;
  int place[3];
  Index plane = locate(a, index, place), sample = plane;
  int channel = (int)divide(sample, a.by_channels), filters = TRANSPOSED ? a.multiplier : 1;
  Index source_plane = TRANSPOSED ? plane * filters : quotient(plane, a.by_multiplier);
  const T *weights = (const T *)a.factor + (Index)channel * filters * depth * height * width;
  float sums[1] = {};
  for (int filter = 0; filter < filters; filter++)
    for (int i = 0; i < depth; i++, weights += (Index)height * width) {
      unsigned z, y, x;
      if (!meets<TRANSPOSED>(a, 0, place[0], i, z)) continue;
      Index slice = ((source_plane + filter) * a.source_size[0] + z) * a.source_size[1];
#pragma unroll(SIDE ? SIDE : 1)
      for (int j = 0; j < height; j++) {
        bool inside = meets<TRANSPOSED>(a, 1, place[1], j, y);
#pragma unroll(SIDE ? SIDE : 4)
        for (int k = 0; k < width; k++)
          if (meets<TRANSPOSED>(a, 2, place[2], k, x) && inside)
            sums[0] += widen(((const T *)a.source)[(slice + y) * a.source_size[2] + x]) *
                       widen(weights[(Index)j * width + k]);
      }
    }
  write_results<T>(a, sums, bias_of<T>(a, channel), index, 0, 1);
}

/* blockIdx.x is a filter and a run of its taps, and blockIdx.y a part of its channel of y. */
template <int TYPE, int LARGE>
__global__ void __launch_bounds__(CX_DEPTHWISE_THREADS) depthwise_general_filter(const args a) {
  typedef element<TYPE> T;
  typedef index_type<LARGE> Index;
  const int RUN = CX_DEPTHWISE_TAPS;
  int taps = a.taps[0] * a.taps[1] * a.taps[2], runs = (taps - 1) / RUN + 1;
  int filter = blockIdx.x / runs, first_tap = blockIdx.x % runs * RUN;
  int count = min(RUN, taps - first_tap), tap_places[RUN][3];
#pragma unroll
  for (int i = 0; i < RUN; i++) {
    unsigned tap = first_tap + min(i, count - 1), row = tap / a.taps[2];
    tap_places[i][0] = row / a.taps[1];
    tap_places[i][1] = row % a.taps[1];
    tap_places[i][2] = tap % a.taps[2];
  }
  Index plane_size = (Index)a.size[0] * a.size[1] * a.size[2];
  float sums[RUN] = {};
  for (Index index = blockIdx.y * CX_DEPTHWISE_THREADS + threadIdx.x;
       index < plane_size * a.samples; index += gridDim.y * CX_DEPTHWISE_THREADS) {
    int place[3];
    Index sample = locate(a, index, place);
    Index skipped = sample * (a.channels * a.multiplier - 1) + filter;
    float gradient = widen(((const T *)a.factor)[skipped * plane_size + index]);
    Index slice = (sample * a.channels + filter / a.multiplier) * a.source_size[0];
#pragma unroll
    for (int i = 0; i < RUN; i++) {
      unsigned at[3];
      bool inside = i < count;
#pragma unroll
      for (int d = 0; d < 3; d++) inside &= meets<false>(a, d, place[d], tap_places[i][d], at[d]);
      Index x = ((slice + at[0]) * a.source_size[1] + at[1]) * a.source_size[2] + at[2];
      if (inside) sums[i] += gradient * widen(((const T *)a.source)[x]);
    }
  }
  float *terms = (float *)shared_pieces;
#pragma unroll
  for (int i = 0; i < RUN; i++) terms[i * a.pitch + threadIdx.x] = sums[i];
  __syncthreads();
  sum_rows(a, terms, count, CX_DEPTHWISE_THREADS, threadIdx.x, CX_DEPTHWISE_THREADS,
           [&](int i, float sum) {
             write_part<T>(a, (size_t)filter * taps + first_tap + i, blockIdx.y, sum);
           });
}
