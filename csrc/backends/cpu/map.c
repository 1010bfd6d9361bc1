/* Maps. Each row has a loop over dense floats, doubles and longs. Any other operand passes through
 * a buffer, a piece at a time. */
#include <tgmath.h>

#include "backends/cpu/kernel.h"
#include "backends/cpu/operations.h"
#include "base/host_copy.h"

enum { PIECE = 256 };

typedef void (*row_loop)(void *const *data, const cx_number *numbers, int64_t count);

/* A result can only be an input at the same place, so no step depends on another. */
#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop interleave(enable)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

#define LOOP(function, type, member, result_types, input_types, ...)                               \
  static void function(void *const *data, const cx_number *numbers, int64_t count) {               \
    typedef type T;                                                                                \
    enum { RESULTS = sizeof(result_types) - 1, END = RESULTS + sizeof(input_types) - 1 };          \
    T *at[END], scalars[CX_MAX_SCALARS];                                                           \
    for (int k = 0; k < END; k++) at[k] = data[k];                                                 \
    for (int k = 0; k < CX_MAX_SCALARS; k++) scalars[k] = (T)numbers[k].member;                    \
    INDEPENDENT for (int64_t i = 0; i < count; i++) {                                              \
      T results[CX_MAX_RESULTS], inputs[CX_MAX_INPUTS] = {0};                                      \
      CX_UNROLL for (int k = RESULTS; k < END; k++) inputs[k - RESULTS] = at[k][i];                \
      CX_APPLY_ROW(results, inputs, scalars, __VA_ARGS__);                                         \
      CX_UNROLL for (int k = 0; k < RESULTS; k++) at[k][i] = results[k];                           \
    }                                                                                              \
  }

#define LOOPS_REALS(name, ...)                                                                     \
  CX_KERNEL LOOP(name##_float, float, real, __VA_ARGS__)                                           \
      LOOP(name##_double, double, real, __VA_ARGS__)
#define LOOPS_INTEGERS(name, ...) LOOP(name##_long, int64_t, integer, __VA_ARGS__)
#define LOOPS_ALL(...) LOOPS_REALS(__VA_ARGS__) LOOPS_INTEGERS(__VA_ARGS__)
#define CX_ROW(name, types, results, inputs, scalars, ...)                                         \
  LOOPS_##types(loop_##name, results, inputs, __VA_ARGS__)
#include "kernels/pointwise_rows.h"

static const row_loop loops[][3] = {
#define NAMES_REALS(name) name##_float, name##_double, NULL
#define NAMES_INTEGERS(name) NULL, NULL, name##_long
#define NAMES_ALL(name) name##_float, name##_double, name##_long
#define CX_ROW(name, types, ...) {NAMES_##types(loop_##name)},
#include "kernels/pointwise_rows.h"
};

static cx_type arithmetic_type(const cx_map *map) {
  return cx_is_real(map->type) ? cx_wide_type(map->type) : CX_LONG;
}

/* data[0] is the result, which only the last link writes, since it may also be an input. */
static void run_chain(const cx_chain *chain, int loop, void *const *data, int64_t count) {
  cx_number results[CX_MAX_LINKS][PIECE];
  for (int i = 0; i < chain->count; i++) {
    void *operands[CX_MAP_OPERANDS] = {i + 1 < chain->count ? results[i] : data[0]};
    for (int k = 0; k < CX_LINK_INPUTS; k++) {
      int value = CX_LINK_INPUT(chain->links[i], k);
      operands[1 + k] = value < CX_MAX_INPUTS ? data[1 + value] : results[value - CX_MAX_INPUTS];
    }
    loops[CX_LINK_ROW(chain->links[i])][loop](operands, chain->scalars[i], count);
  }
}

static void map_line(const cx_map *map, const cx_map_layout *layout, const int64_t *offset) {
  const cx_row_info *row = cx_row_of(map);
  cx_type type = arithmetic_type(map);
  const int64_t *step = layout->stride[0];
  cx_number buffers[CX_MAP_OPERANDS][PIECE];
  for (int64_t first = 0; first < layout->size[0]; first += PIECE) {
    int64_t count = cx_min(PIECE, layout->size[0] - first);
    void *places[CX_MAP_OPERANDS] = {0}, *data[CX_MAP_OPERANDS] = {0};
    for (int k = 0; k < row->operands; k++) {
      cx_type stored = map->operands[k]->type;
      places[k] = (char *)map->operands[k]->data +
                  (size_t)(offset[k] + first * step[k]) * cx_type_bytes(stored);
      data[k] = stored == type && step[k] == 1 ? places[k] : buffers[k];
      if (k >= row->results && data[k] != places[k] && (step[k] || !first))
        cx_copy_line(&(cx_line){places[k], data[k], stored, type, count, step[k], 1});
    }
    int loop = type == CX_LONG ? 2 : type == CX_DOUBLE;
    if (map->chain)
      run_chain(map->chain, loop, data, count);
    else
      loops[map->row][loop](data, map->scalars, count);
    for (int k = 0; k < row->results; k++)
      if (data[k] != places[k])
        cx_copy_line(
            &(cx_line){data[k], places[k], type, map->operands[k]->type, count, 1, step[k]});
  }
}

cx_status cx_cpu_map(cx_stream_context *ctx, const cx_map *map) {
  (void)ctx;
  cx_map_layout layout;
  cx_lay_out_map(map, &layout);
  int64_t index[CX_MAX_RANK] = {0}, offset[CX_MAP_OPERANDS] = {0};
  for (int d = 0; d < layout.rank;) {
    map_line(map, &layout, offset);
    for (d = 1; d < layout.rank; d++) {
      int64_t step = index[d] + 1 < layout.size[d] ? 1 : -index[d];
      index[d] += step;
      for (int k = 0; k < cx_row_of(map)->operands; k++) offset[k] += step * layout.stride[d][k];
      if (step == 1) break;
    }
  }
  return CX_OK;
}

cx_status cx_cpu_copy(cx_stream_context *ctx, const cx_view *from, const cx_view *to) {
  (void)ctx;
  cx_host_copy(from, to);
  return CX_OK;
}
