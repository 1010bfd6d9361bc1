#include "backends/cuda/map.h"

#include "backends/cpu/operations.h"
#include "backends/cuda/fallback.h"
#include "base/host_copy.h"
#include "base/integers.h"
#include "cuda/transfer.h"

_Static_assert((int)CX_MAP_RANK == (int)CX_MAX_RANK, "the kernels take a view of any rank");

static const cx_kernel packed_kernel = {"kernels/pointwise.cu", "map_packed", 3};
static const cx_kernel strided_kernel = {"kernels/pointwise.cu", "map_strided", 4};
static const cx_kernel chain_kernel = {"kernels/pointwise.cu", "map_chain", 4 + CX_MAX_LINKS};
static const cx_kernel transpose_kernel = {"kernels/pointwise.cu", "transpose", 2};

/* A narrower matrix would leave most of a tile's threads idle. */
enum { MIN_TILED_SIDE = 12 };

typedef struct {
  cx_row row;
  const cx_chain *chain;
  int operands;
  cx_type type, stored[CX_MAP_OPERANDS];
  cx_map_layout layout;
  cx_strided_map parameters;
} launch;

static cx_type integer_of(size_t bytes) {
  return bytes == 8 ? CX_LONG : bytes == 4 ? CX_INT : bytes == 2 ? CX_SHORT : CX_BYTE;
}

/* These only move bits, so all types of one size share their kernels. */
static bool moves_bits(cx_row row, const cx_type *stored) {
  return row == CX_ROW_fill || (row == CX_ROW_copy && stored[0] == stored[1]);
}

static int types_choice(int operands, const cx_type *stored) {
  int choice = 0;
  for (int k = 0; k < operands; k++) choice |= (int)stored[k] << CX_TYPE_BITS * k;
  return choice;
}

/* The elements in a packet, or 0 if the operands cannot move in packets. */
static size_t packet_size(const launch *call) {
  int operands = call->operands;
  size_t widest = 1;
  if (call->layout.rank > 1) return 0;
  for (int k = 0; k < operands; k++)
    if (cx_type_bytes(call->stored[k]) > widest) widest = cx_type_bytes(call->stored[k]);
  size_t size = 16 / widest;
  for (int k = 0; k < operands; k++)
    if (call->layout.stride[0][k] != 1 ||
        (uintptr_t)call->parameters.map.data[k] & (size * cx_type_bytes(call->stored[k]) - 1))
      return 0;
  return size;
}

static cx_grid grid_for(int64_t count, size_t per_thread) {
  int64_t blocks = cx_divide_up(count, CX_MAP_THREADS * (int64_t)per_thread);
  return (cx_grid){.blocks = {(unsigned)blocks}, .threads = {CX_MAP_THREADS}};
}

/* A copy of dense lines can move wider elements, where everything is a multiple of those. */
static void widen_elements(launch *call) {
  cx_map_layout *layout = &call->layout;
  int64_t bytes = (int64_t)cx_type_bytes(call->type);
  if (layout->stride[0][0] != 1 || layout->stride[0][1] != 1) return;
  uint64_t bits = 8 | (uint64_t)(layout->size[0] * bytes);
  for (int k = 0; k < 2; k++) {
    bits |= (uintptr_t)call->parameters.map.data[k];
    for (int d = 1; d < layout->rank; d++) bits |= (uint64_t)(layout->stride[d][k] * bytes);
  }
  size_t wider = (size_t)(bits & (~bits + 1));
  int64_t factor = (int64_t)wider / bytes;
  call->type = call->stored[0] = call->stored[1] = integer_of(wider);
  layout->count /= factor;
  layout->size[0] /= factor;
  for (int d = 1; d < layout->rank; d++)
    for (int k = 0; k < 2; k++) layout->stride[d][k] /= factor;
}

static cx_map_scalar scalar_for(cx_type type, cx_number number) {
  cx_map_scalar scalar = {.integer = 0}; /* a fill reads all of its bits */
  if (cx_wide_type(type) == CX_FLOAT)
    scalar.single = (float)number.real;
  else
    scalar.integer = number.integer;
  return scalar;
}

static cx_status launch_chain(cx_stream *stream, const launch *call, int access, cx_grid grid) {
  const cx_chain *chain = call->chain;
  cx_chain_map parameters = {.strided = call->parameters};
  cx_variant variant = {
      &chain_kernel,
      {call->type, types_choice(call->operands, call->stored), call->operands - 1, access}};
  for (int i = 0; i < CX_MAX_LINKS; i++) {
    variant.choices[4 + i] = i < chain->count ? chain->links[i] : -1;
    for (int k = 0; k < CX_LINK_SCALARS; k++)
      parameters.scalars[i * CX_LINK_SCALARS + k] = scalar_for(call->type, chain->scalars[i][k]);
  }
  return cx_launch(stream, &variant, &grid, &parameters, sizeof parameters);
}

static cx_status launch_strided(cx_stream *stream, launch *call) {
  if (call->row == CX_ROW_copy && moves_bits(call->row, call->stored)) widen_elements(call);
  const cx_map_layout *layout = &call->layout;
  cx_strided_map *parameters = &call->parameters;
  parameters->map.count = layout->count;
  parameters->rank = layout->rank;
  for (int d = 0; d + 1 < layout->rank; d++) parameters->size[d] = cx_divisor_of(layout->size[d]);
  bool large = layout->count > INT32_MAX;
  for (int k = 0; k < call->operands; k++) {
    int64_t last = 0;
    for (int d = 0; d < layout->rank; d++) {
      parameters->stride[d][k] = layout->stride[d][k];
      last += (layout->size[d] - 1) * layout->stride[d][k];
    }
    large |= last > INT32_MAX;
  }
  cx_grid grid = grid_for(layout->count, large ? 1 : CX_STRIDED_UNROLL);
  if (call->chain) return launch_chain(stream, call, large ? CX_STRIDED_64 : CX_STRIDED_32, grid);
  cx_variant variant = {&strided_kernel,
                        {call->row, call->type, types_choice(call->operands, call->stored), large}};
  return cx_launch(stream, &variant, &grid, parameters, sizeof *parameters);
}

/* The dimension along which a copy's source is dense, if it suits tiles; or else 0. */
static int transposed_dimension(const cx_map_layout *layout) {
  if (layout->stride[0][0] != 1 || layout->stride[0][1] <= 1 || layout->size[0] < MIN_TILED_SIDE)
    return 0;
  for (int d = 1; d < layout->rank; d++)
    if (layout->stride[d][1] == 1 && layout->size[d] >= MIN_TILED_SIDE) return d;
  return 0;
}

static cx_status launch_transpose(cx_stream *stream, const launch *call, int across) {
  const cx_map_layout *layout = &call->layout;
  cx_transpose parameters = {.to = call->parameters.map.data[0],
                             .from = call->parameters.map.data[1],
                             .columns = layout->size[0],
                             .rows = layout->size[across],
                             .to_row_stride = layout->stride[across][0],
                             .from_column_stride = layout->stride[0][1],
                             .rank = layout->rank};
  int64_t blocks = 1;
  for (int d = 0; d < layout->rank; d++) {
    int given = d == 1 ? across : d == across ? 1 : d;
    int64_t size = cx_divide_up(layout->size[given], d < 2 ? CX_TILE : 1);
    parameters.size[d] = cx_divisor_of(size);
    parameters.to_stride[d] = layout->stride[given][0];
    parameters.from_stride[d] = layout->stride[given][1];
    blocks *= size;
  }
  cx_variant variant = {&transpose_kernel, {call->stored[0], call->stored[1]}};
  cx_grid grid = {.blocks = {(unsigned)blocks}, .threads = {CX_TILE, CX_TILE_ROWS}};
  return cx_launch(stream, &variant, &grid, &parameters, sizeof parameters);
}

static cx_status launch_map(cx_stream *stream, const cx_map *map) {
  const cx_row_info *row = cx_row_of(map);
  launch call; /* not zeroed: it is large, and this is the hot path */
  cx_packed_map *parameters = &call.parameters.map;
  cx_lay_out_map(map, &call.layout);
  call.row = map->row;
  call.chain = map->chain;
  call.operands = row->operands;
  call.type = call.stored[0] = call.stored[1] = map->type;
  *parameters = (cx_packed_map){.count = call.layout.count};
  for (int k = 0; k < row->operands; k++) {
    call.stored[k] = map->operands[k]->type;
    parameters->data[k] = map->operands[k]->data;
  }
  for (int i = 0; i < row->scalars; i++)
    parameters->scalars[i] = scalar_for(map->type, map->scalars[i]);
  if (map->row == CX_ROW_fill && map->type == CX_HALF) {
    cx_map_scalar bits = {.integer = 0};
    cx_store_real(&bits, CX_HALF, 0, map->scalars[0].real);
    parameters->scalars[0] = bits;
  }

  if (moves_bits(map->row, call.stored)) {
    const int64_t *step = call.layout.stride[0];
    const cx_view *to = map->operands[0];
    bool dense = call.layout.rank == 1 && step[0] == 1;
    if (dense && map->row == CX_ROW_fill && parameters->scalars[0].integer == 0)
      return cx_zero(stream, to);
    if (dense && map->row == CX_ROW_copy && step[1] == 1)
      return cx_memcpy(stream, to->data, parameters->data[1], cx_bytes(to));
    call.type = call.stored[0] = call.stored[1] = integer_of(cx_type_bytes(map->type));
  }
  int across = map->row == CX_ROW_copy ? transposed_dimension(&call.layout) : 0;
  if (across) return launch_transpose(stream, &call, across);
  size_t size = packet_size(&call);
  if (!size) return launch_strided(stream, &call);
  cx_grid grid = grid_for(call.layout.count, size * CX_PACKETS_PER_THREAD(16 / size));
  if (call.chain) return launch_chain(stream, &call, CX_PACKED, grid);
  cx_variant variant = {&packed_kernel,
                        {call.row, call.type, types_choice(call.operands, call.stored)}};
  return cx_launch(stream, &variant, &grid, parameters, sizeof *parameters);
}

static cx_status run_on_host(cx_stream_context *ctx, void *map) {
  return cx_cpu_map(ctx, map);
}

static cx_status map_on_host(cx_stream_context *ctx, const cx_map *map) {
  _Static_assert((int)CX_MAP_OPERANDS <= (int)CX_MAX_MIRRORED, "each operand needs a twin");
  const cx_row_info *row = cx_row_of(map);
  cx_view views[CX_MAP_OPERANDS];
  cx_mirrored mirrored[CX_MAP_OPERANDS];
  cx_map twin = *map;
  for (int k = 0; k < row->operands; k++) {
    views[k] = *map->operands[k];
    twin.operands[k] = &views[k];
    mirrored[k] = (cx_mirrored){&views[k], .read = k >= row->results, .written = k < row->results};
  }
  return cx_run_on_host(ctx, mirrored, row->operands, run_on_host, &twin);
}

cx_status cx_gpu_map(cx_stream_context *ctx, const cx_map *map) {
  if (map->row == CX_ROW_copy && cx_same_view(map->operands[0], map->operands[1])) return CX_OK;
  cx_status status = launch_map(&ctx->stream, map);
  return cx_falls_back(&ctx->stream, status) ? map_on_host(ctx, map) : status;
}

/* Tries every type for the operands from number k on. */
static void list_row(cx_variants *list, cx_row row, cx_type type, cx_type *stored, int k) {
  if (k < cx_map_rows[row].operands) {
    for (int each = 0; each < CX_TYPE_COUNT; each++) {
      stored[k] = (cx_type)each;
      if (cx_letter_allows(cx_map_rows[row].letters[k], type, stored[k]))
        list_row(list, row, type, stored, k + 1);
    }
    return;
  }
  if (moves_bits(row, stored) && type != integer_of(cx_type_bytes(type))) return;
  int types = types_choice(cx_map_rows[row].operands, stored);
  cx_add_variant(list, (cx_variant){&packed_kernel, {row, type, types}});
  for (int large = 0; large < 2; large++)
    cx_add_variant(list, (cx_variant){&strided_kernel, {row, type, types, large}});
  if (row == CX_ROW_copy) cx_add_variant(list, (cx_variant){&transpose_kernel, {stored[0], type}});
}

/* Chains are past counting, so this lists one of the longest, with every input, for each type. */
static void list_chains(cx_variants *list) {
  enum { ROW = CX_ROW_axpby << CX_VALUE_BITS * CX_LINK_INPUTS, OPERANDS = 1 + CX_MAX_INPUTS };
  for (int type = CX_FLOAT; type <= CX_HALF; type++)
    for (int access = CX_PACKED; access <= CX_STRIDED_64; access++) {
      cx_type stored[OPERANDS];
      for (int k = 0; k < OPERANDS; k++) stored[k] = (cx_type)type;
      cx_variant variant = {&chain_kernel,
                            {type, types_choice(OPERANDS, stored), CX_MAX_INPUTS, access}};
      for (int i = 0; i < CX_MAX_LINKS; i++)
        variant.choices[4 + i] =
            ROW | (i % CX_MAX_INPUTS) << CX_VALUE_BITS | (CX_MAX_INPUTS - 1 + i);
      cx_add_variant(list, variant);
    }
}

void cx_list_map_kernels(cx_variants *list) {
  list_chains(list);
  cx_type stored[CX_MAP_OPERANDS] = {0};
  for (int row = 0; row < CX_ROW_COUNT; row++)
    for (int type = 0; type < CX_TYPE_COUNT; type++)
      if (cx_map_rows[row].types >> type & 1) list_row(list, (cx_row)row, (cx_type)type, stored, 0);
}
