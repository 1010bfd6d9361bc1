#include "backends/cuda/sort.h"

#include "base/integers.h"
#include "cuda/jit.h"
#include "kernels/sort.h"

static const cx_kernel tiles_kernel = {"kernels/sort.cu", "sort_tiles", 1};
static const cx_kernel merge_kernel = {"kernels/sort.cu", "merge_runs", 1};
static const cx_kernel mode_kernel = {"kernels/sort.cu", "find_mode", 1};

static bool has_wide_items(const cx_sort_parameters *a) {
  return a->element_bytes == 8 || a->input_length >= UINT32_MAX;
}

/* Plans a pass over `from` that keeps every item. */
static void divide_rows(cx_sort_parameters *a) {
  a->tiles = (uint32_t)cx_divide_up(a->from_length, CX_SORT_TILE);
  a->sharers = CX_SORT_THREADS;
  while (a->sharers / 2 * CX_SORT_ITEMS >= a->from_length) a->sharers /= 2;
  a->kept = a->sharers * CX_SORT_ITEMS;
  a->to_length = a->from_length;
}

/* Afterwards what it wrote is `from`. */
static cx_status launch(cx_stream *stream, const cx_kernel *kernel, cx_sort_parameters *a) {
  int64_t blocks = cx_divide_up(a->rows, CX_SORT_THREADS / a->sharers) * a->tiles;
  cx_grid grid = {.blocks = {(unsigned)blocks}, .threads = {CX_SORT_THREADS}};
  CX_TRY(cx_launch(stream, &(cx_variant){kernel, {has_wide_items(a)}}, &grid, a, sizeof *a));
  a->from = a->to;
  a->from_length = a->to_length;
  return CX_OK;
}

/* Passes take turns at two buffers. None writes more than the one before it. */
static cx_status launch_to_items(cx_stream *stream, const cx_kernel *kernel, cx_sort_parameters *a,
                                 void **buffers) {
  void **buffer = &buffers[a->from && a->from == buffers[0]];
  size_t bytes = (size_t)(a->rows * a->to_length) * (has_wide_items(a) ? 16 : 8);
  if (!*buffer) CX_TRY(cx_scratch(stream, bytes, buffer));
  a->to = *buffer;
  return launch(stream, kernel, a);
}

cx_status cx_gpu_sort(cx_stream_context *ctx, const cx_sort *sort) {
  cx_stream *stream = &ctx->stream;
  static const uint64_t infinities[CX_TYPE_COUNT] = {
      [CX_FLOAT] = 0x7f800000, [CX_DOUBLE] = 0x7ff0000000000000, [CX_HALF] = 0x7c00};
  cx_type type = sort->input.type;
  int last = sort->input.rank - 1, bytes = (int)cx_type_bytes(type);
  int64_t length = sort->input.size[last], count = sort->values.size[last];
  cx_sort_parameters a = {.input = sort->input.data,
                          .values = sort->values.data,
                          .indices = sort->indices.data,
                          .rows = cx_elements(&sort->input) / length,
                          .input_length = length,
                          .from_length = length,
                          .first = sort->first,
                          .sign = type == CX_BYTE ? 0 : (uint64_t)1 << (8 * bytes - 1),
                          .infinity = infinities[type],
                          .flip = sort->descending ? UINT64_MAX : 0,
                          .element_bytes = bytes};
  void *buffers[2] = {NULL, NULL};

  /* If few are wanted, only the first of each tile can be among them. */
  int64_t wanted = sort->mode ? length : sort->first + count;
  for (divide_rows(&a); a.tiles > 1 && wanted <= CX_SORT_TILE / 4; divide_rows(&a)) {
    int64_t rest = a.from_length % CX_SORT_TILE;
    a.kept = (int)wanted;
    a.to_length = a.from_length / CX_SORT_TILE * wanted + (rest < wanted ? rest : wanted);
    CX_TRY(launch_to_items(stream, &tiles_kernel, &a, buffers));
  }
  const cx_kernel *next = &tiles_kernel;
  for (uint32_t run_tiles = 1; run_tiles < a.tiles; run_tiles *= 2) {
    CX_TRY(launch_to_items(stream, next, &a, buffers));
    next = &merge_kernel;
    a.run_tiles = run_tiles;
  }
  if (sort->mode) {
    CX_TRY(launch_to_items(stream, next, &a, buffers));
    next = &mode_kernel;
    a.tiles = 1;
  }
  a.to = NULL;
  a.to_length = count;
  return launch(stream, next, &a);
}

void cx_list_sort_kernels(cx_variants *list) {
  for (int wide = 0; wide < 2; wide++) {
    cx_add_variant(list, (cx_variant){&tiles_kernel, {wide}});
    cx_add_variant(list, (cx_variant){&merge_kernel, {wide}});
    cx_add_variant(list, (cx_variant){&mode_kernel, {wide}});
  }
}
