/* A merge sort of rows. Elements of any type become unsigned keys in the same order, and each key
 * carries its position. So no two items are equal, and equal elements keep their order. */
#include "kernels/reduce.cuh"
#include "kernels/sort.h"

/* For keys or positions of more than 32 bits. */
template <int WIDE> struct alignas(16) item {
  uint64_t high, low;
  static item of(uint64_t key, uint64_t position) {
    return {key, position};
  }
  uint64_t key() const {
    return high;
  }
  uint64_t position() const {
    return low;
  }
  bool operator<(const item &other) const {
    return (high < other.high) | ((high == other.high) & (low < other.low));
  }
};

template <> struct item<0> {
  uint64_t bits;
  static item of(uint64_t key, uint64_t position) {
    return {key << 32 | (uint32_t)position};
  }
  uint32_t key() const {
    return (uint32_t)(bits >> 32);
  }
  uint64_t position() const {
    return (uint32_t)bits;
  }
  bool operator<(const item &other) const {
    return bits < other.bits;
  }
};

/* Padding, which follows every real item. */
template <class Item> inline Item last_item() {
  return Item::of(~0ull, ~0ull);
}

template <int WIDE> inline uint64_t load_bits(const cx_sort_parameters &a, int64_t i) {
  if (WIDE && a.element_bytes == 8) return ((const uint64_t *)a.input)[i];
  if (a.element_bytes == 4) return ((const uint32_t *)a.input)[i];
  return a.element_bytes == 2 ? ((const uint16_t *)a.input)[i] : ((const uint8_t *)a.input)[i];
}

/* NaN is the greatest, and the two zeros are equal. */
inline uint64_t key_of(const cx_sort_parameters &a, uint64_t bits) {
  uint64_t size = bits & (a.sign - 1);
  uint64_t real = size > a.infinity ? ~0ull : bits & a.sign ? a.sign - size : a.sign + size;
  return (a.infinity ? real : bits ^ a.sign) ^ a.flip;
}

template <int WIDE>
inline void emit(const cx_sort_parameters &a, int64_t row, int64_t place, item<WIDE> found) {
  if (!a.to) place -= a.first;
  if ((uint64_t)place >= (uint64_t)a.to_length) return;
  place += row * a.to_length;
  if (a.to) {
    ((item<WIDE> *)a.to)[place] = found;
    return;
  }
  uint64_t bits = load_bits<WIDE>(a, row * a.input_length + found.position());
  a.indices[place] = found.position() + 1;
  if (a.element_bytes == 8) ((uint64_t *)a.values)[place] = bits;
  if (a.element_bytes == 4) ((uint32_t *)a.values)[place] = (uint32_t)bits;
  if (a.element_bytes == 2) ((uint16_t *)a.values)[place] = (uint16_t)bits;
  if (a.element_bytes == 1) ((uint8_t *)a.values)[place] = (uint8_t)bits;
}

/* Two sorted runs are [0, middle) and [middle, end). Of the `count` least items of both, this gives
 * how many are in the first. */
template <class Item, class Index>
inline Index merge_path(const Item *runs, Index middle, Index end, Index count) {
  Index low = max((Index)0, count - (end - middle)), high = min(count, middle);
  while (low < high) {
    Index guess = (low + high) >> 1;
    if (runs[middle + count - 1 - guess] < runs[guess])
      high = guess;
    else
      low = guess + 1;
  }
  return low;
}

/* The items of the merged runs that follow the `skipped` least. */
template <class Item>
inline void merge(const Item *runs, int middle, int end, int skipped, Item *mine) {
  int i = merge_path(runs, middle, end, skipped), j = middle + skipped - i;
  Item x = i < middle ? runs[i] : last_item<Item>(), y = j < end ? runs[j] : last_item<Item>();
#pragma unroll
  for (int k = 0; k < CX_SORT_ITEMS; k++) {
    bool second = y < x;
    mine[k] = second ? y : x;
    int next = second ? ++j : ++i;
    Item fetched = next < (second ? end : middle) ? runs[next] : last_item<Item>();
    x = second ? x : fetched;
    y = second ? fetched : y;
  }
}

template <class Item> inline void share(const Item *mine, Item *tile) {
  __syncthreads();
#pragma unroll
  for (int k = 0; k < CX_SORT_ITEMS; k++) tile[threadIdx.x * CX_SORT_ITEMS + k] = mine[k];
  __syncthreads();
}

template <int WIDE>
__global__ void __launch_bounds__(CX_SORT_THREADS) sort_tiles(const cx_sort_parameters a) {
  typedef item<WIDE> Item;
  __shared__ Item tile[CX_SORT_TILE];
  int thread = threadIdx.x, lane = thread & (a.sharers - 1);
  int64_t row =
      (int64_t)(blockIdx.x / a.tiles) * (CX_SORT_THREADS / a.sharers) + thread / a.sharers;
  int64_t part = blockIdx.x % a.tiles;
  Item mine[CX_SORT_ITEMS];
#pragma unroll
  for (int k = 0; k < CX_SORT_ITEMS; k++) {
    int64_t position = part * CX_SORT_TILE + k * a.sharers + lane;
    int64_t i = row * a.from_length + position;
    mine[k] = last_item<Item>();
    if (row < a.rows && position < a.from_length)
      mine[k] =
          a.from ? ((const Item *)a.from)[i] : Item::of(key_of(a, load_bits<WIDE>(a, i)), position);
  }
#pragma unroll
  for (int round = 0; round < CX_SORT_ITEMS; round++)
#pragma unroll
    for (int k = round % 2; k + 1 < CX_SORT_ITEMS; k += 2) {
      Item x = mine[k], y = mine[k + 1];
      mine[k] = y < x ? y : x;
      mine[k + 1] = y < x ? x : y;
    }
  share(mine, tile);
  for (int width = 1; width < a.sharers; width *= 2) {
    int before = thread & (2 * width - 1), run = width * CX_SORT_ITEMS;
    merge(tile + (thread - before) * CX_SORT_ITEMS, run, 2 * run, before * CX_SORT_ITEMS, mine);
    share(mine, tile);
  }
  for (int k = lane; k < a.kept && row < a.rows; k += a.sharers)
    emit(a, row, part * a.kept + k, tile[(thread - lane) * CX_SORT_ITEMS + k]);
}

/* Merges runs in pairs. A block makes one tile of the result. */
template <int WIDE>
__global__ void __launch_bounds__(CX_SORT_THREADS) merge_runs(const cx_sort_parameters a) {
  typedef item<WIDE> Item;
  __shared__ Item tile[CX_SORT_TILE];
  __shared__ int64_t taken[2]; /* from the first run, at each end of the tile */
  int64_t row = blockIdx.x / a.tiles, part = blockIdx.x % a.tiles;
  int64_t run = (int64_t)a.run_tiles * CX_SORT_TILE;
  int64_t skipped = (part & (2 * a.run_tiles - 1)) * CX_SORT_TILE;
  int64_t start = part * CX_SORT_TILE - skipped;
  int64_t end = min(2 * run, a.from_length - start), middle = min(run, end);
  int thread = threadIdx.x, count = (int)min((int64_t)CX_SORT_TILE, end - skipped);
  const Item *runs = (const Item *)a.from + row * a.from_length + start;
  if (thread < 2) taken[thread] = merge_path(runs, middle, end, skipped + thread * count);
  __syncthreads();
  int firsts = (int)(taken[1] - taken[0]);
  const Item *first = runs + taken[0], *second = runs + middle + skipped - taken[1];
  Item mine[CX_SORT_ITEMS];
#pragma unroll
  for (int k = 0; k < CX_SORT_ITEMS; k++) {
    int i = k * CX_SORT_THREADS + thread;
    if (i < count) tile[i] = (i < firsts ? first : second)[i];
  }
  __syncthreads();
  merge(tile, firsts, count, min(thread * CX_SORT_ITEMS, count), mine);
  share(mine, tile);
  for (int i = thread; i < count; i += CX_SORT_THREADS) emit(a, row, start + skipped + i, tile[i]);
}

struct longest_run {
  int64_t length, last;
  void add(const longest_run &other) {
    if (other.length > length || (other.length == length && other.last < last)) *this = other;
  }
};

/* The end of each sorted row's first longest run of equal keys. No NaN equals another. */
template <int WIDE>
__global__ void __launch_bounds__(CX_SORT_THREADS) find_mode(const cx_sort_parameters a) {
  int lane = threadIdx.x & (a.sharers - 1);
  int64_t row = (int64_t)blockIdx.x * (CX_SORT_THREADS / a.sharers) + threadIdx.x / a.sharers;
  const item<WIDE> *sorted = (const item<WIDE> *)a.from + row * a.from_length;
  longest_run best = {1, 0};
  for (int64_t i = lane; i < a.from_length && row < a.rows; i += a.sharers) {
    uint64_t key = sorted[i].key();
    if (a.infinity && key == last_item<item<WIDE>>().key()) break;
    if (i < best.length || sorted[i - best.length].key() != key) continue;
    if (i + 1 < a.from_length && sorted[i + 1].key() == key) continue;
    int64_t low = 0;
    for (int64_t high = i - best.length; low < high;) {
      int64_t guess = (low + high) >> 1;
      if (sorted[guess].key() == key)
        high = guess;
      else
        low = guess + 1;
    }
    best = {i - low + 1, i};
  }
  reduce_in_block<CX_SORT_THREADS>(best, lane, a.sharers, 1);
  if (lane == 0 && row < a.rows) emit(a, row, 0, sorted[best.last]);
}
