#include "ops/map.h"

#include "ops/checks.h"

static const char *operand_name(const cx_row_info *row, int k) {
  static const char *const results[] = {"the result", "the second result", "the third result"};
  static const char *const inputs[] = {"the first tensor", "the second tensor",
                                       "the third tensor", "the fourth tensor",
                                       "the fifth tensor", "the sixth tensor"};
  return k < row->results ? results[(unsigned)k % CX_MAX_RESULTS]
                          : inputs[(unsigned)(k - row->results) % CX_MAX_INPUTS];
}

static cx_status expect_count(const cx_map *map, int k, int model) {
  const cx_row_info *row = cx_row_of(map);
  if (cx_elements(map->operands[k]) == cx_elements(map->operands[model])) return CX_OK;
  return cx_fail(CX_BAD_INPUT, "%s (%s) must have as many elements as %s (%s)",
                 operand_name(row, k), cx_shape(map->operands[k]).text, operand_name(row, model),
                 cx_shape(map->operands[model]).text);
}

cx_status cx_check_map(cx_map *map) {
  const cx_row_info *row = cx_row_of(map);
  int lead = row->results;
  while (lead < row->operands && row->letters[lead] != 'x') lead++;
  if (lead == row->operands) lead = 0;
  const cx_view *model = map->operands[lead];
  map->type = model->type;
  if (!(row->types >> map->type & 1))
    return cx_fail(CX_BAD_INPUT, "it is not defined for %s tensors", cx_type_name(map->type));
  for (int k = 0; k < row->operands; k++) {
    const cx_view *view = map->operands[k];
    cx_type type = view->type;
    if (!cx_letter_allows(row->letters[k], map->type, type))
      type = row->letters[k] == 'w' ? cx_wide_type(map->type) : map->type;
    if (view->type != type || view->device != model->device)
      return cx_expect_type(operand_name(row, k), view, type, operand_name(row, lead), model);
    if (k > row->results) CX_TRY(expect_count(map, k, row->results));
  }
  return CX_OK;
}

/* Replaces an operand with a dense temporary. */
static cx_status stage(cx_stream_context *ctx, const cx_view **operand, bool read, cx_view *dense) {
  const cx_view *given = *operand;
  CX_TRY(cx_scratch_like(&ctx->stream, given, false, dense));
  *operand = dense;
  return read ? ctx->backend->copy(ctx, given, dense) : CX_OK;
}

static bool is_overwritten(const cx_map *map, const cx_view *input) {
  for (int k = 0; k < cx_row_of(map)->results; k++) {
    const cx_view *result = map->operands[k];
    if (result != input && cx_ranges_meet(result, input) && !cx_same_view(result, input))
      return true;
  }
  return false;
}

/* A dense operand can take any shape. So all take that of the first one which is not dense, and
 * only another such, of another shape, needs a temporary. */
static cx_status run(cx_stream_context *ctx, const cx_map *given) {
  const cx_row_info *row = cx_row_of(given);
  cx_view views[CX_MAP_OPERANDS];
  cx_map map = *given;
  const cx_view *shape = given->operands[0];
  for (int k = 1; k < row->operands; k++)
    if (!cx_same_shape(shape, given->operands[k]) && cx_is_contiguous(shape))
      shape = given->operands[k];
  for (int k = 0; k < row->operands; k++) {
    bool is_input = k >= row->results;
    if (!cx_same_shape(map.operands[k], shape)) {
      if (!cx_is_contiguous(map.operands[k]))
        CX_TRY(stage(ctx, &map.operands[k], is_input, &views[k]));
      const cx_view *dense = map.operands[k];
      views[k] =
          cx_contiguous_view(dense->data, dense->type, dense->device, shape->rank, shape->size);
      map.operands[k] = &views[k];
    }
    if (is_input && is_overwritten(&map, map.operands[k])) {
      cx_view overlapping = *map.operands[k];
      map.operands[k] = &overlapping;
      CX_TRY(stage(ctx, &map.operands[k], true, &views[k]));
    }
  }
  CX_TRY(ctx->backend->map(ctx, &map));
  for (int k = 0; k < row->results; k++) {
    const cx_view *to = given->operands[k];
    if (map.operands[k]->data == to->data) continue;
    cx_view dense =
        cx_contiguous_view(map.operands[k]->data, to->type, to->device, to->rank, to->size);
    CX_TRY(ctx->backend->copy(ctx, &dense, to));
  }
  return CX_OK;
}

cx_status cx_apply_map(cx_context *context, const cx_map *map) {
  const cx_row_info *row = cx_row_of(map);
  for (int k = 0; k < row->results; k++) {
    CX_TRY(expect_count(map, k, row->operands - 1));
    CX_TRY(cx_expect_writable(operand_name(row, k), map->operands[k]));
    for (int other = 0; other < k; other++)
      if (map->operands[k]->rank && map->operands[k]->data == map->operands[other]->data)
        return cx_fail(CX_BAD_INPUT, "%s overlaps %s", operand_name(row, k),
                       operand_name(row, other));
  }
  if (map->operands[0]->rank == 0) return CX_OK;
  cx_stream_context *ctx;
  cx_scope scope;
  CX_TRY(cx_context_stream(context, map->operands[0]->device, &ctx));
  CX_TRY(cx_scope_begin(&scope, &ctx->stream));
  return cx_scope_end(&scope, run(ctx, map));
}

/* For operands of one shape. Repeats of an element keep their row-major order. */
static cx_status run_slices(cx_stream_context *ctx, const cx_map *map) {
  const cx_view *result = map->operands[0];
  if (cx_overlapping_dimension(result) < 0) return run(ctx, map);
  int along = 0; /* the first expanded dimension, or else the first of any kind */
  while (result->size[along] == 1) along++;
  for (int d = result->rank - 1; d >= 0; d--)
    if (result->size[d] > 1 && result->stride[d] == 0) along = d;
  cx_view views[CX_MAP_OPERANDS];
  cx_map slice = *map;
  for (int64_t i = 0; i < result->size[along]; i++) {
    for (int k = 0; k < cx_row_of(map)->operands; k++) {
      views[k] = cx_narrow(map->operands[k], along, i, 1);
      slice.operands[k] = &views[k];
    }
    CX_TRY(run_slices(ctx, &slice));
  }
  return CX_OK;
}

static cx_status run_in_order(cx_stream_context *ctx, const cx_map *given) {
  const cx_view *result = given->operands[0];
  cx_view views[CX_MAP_OPERANDS];
  cx_map map = *given;
  for (int k = 1; k < cx_row_of(&map)->operands; k++) {
    if (cx_same_shape(map.operands[k], result) && !is_overwritten(&map, map.operands[k])) continue;
    CX_TRY(stage(ctx, &map.operands[k], true, &views[k]));
    views[k] = cx_contiguous_view(views[k].data, views[k].type, views[k].device, result->rank,
                                  result->size);
  }
  return run_slices(ctx, &map);
}

cx_status cx_apply_map_in_order(cx_context *context, const cx_map *map) {
  const cx_view *result = map->operands[0];
  if (cx_overlapping_dimension(result) < 0) return cx_apply_map(context, map);
  cx_stream_context *ctx;
  cx_scope scope;
  CX_TRY(expect_count(map, 0, cx_row_of(map)->operands - 1));
  CX_TRY(cx_context_stream(context, result->device, &ctx));
  CX_TRY(cx_scope_begin(&scope, &ctx->stream));
  return cx_scope_end(&scope, run_in_order(ctx, map));
}
