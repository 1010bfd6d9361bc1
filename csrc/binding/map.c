/* Every element-wise function, through one binding. */
#include "binding/map.h"

#include "base/host_copy.h"
#include "ops/map.h"
#include "ops/peers.h"

enum { ANY_TENSOR = CX_MAY_BE_EMPTY | CX_MAY_BE_INTEGER, FIRST_OPERAND = 3 };

/* Torch's operands have been checked: any that are on another GPU, the current one can reach.
 * Gives a bit for each such GPU. */
static uint64_t reach_peers(const cx_call *call, cx_view *views, int count) {
  uint64_t peers = 0;
  for (int k = 0; call->context->kernels_reach_peers && k < count; k++) {
    if (views[k].rank && views[k].device != call->context->device)
      peers |= UINT64_C(1) << views[k].device;
    views[k].device = call->context->device;
  }
  return peers;
}

/* Even work that failed may have queued a kernel. */
static cx_status lead_peers(cx_context *context, uint64_t peers, cx_status status) {
  for (int other = 0; peers; other++, peers >>= 1)
    if (peers & 1) CX_TRY(cx_lead_peer(context, context->device, other));
  return status;
}

static cx_number read_scalar(const cx_call *call, int index, const cx_map *work) {
  /* As in Torch, a string may spell it. */
  double value = lua_isnumber(call->L, index) ? lua_tonumber(call->L, index)
                                              : cx_read_number(call, index, "the value");
  /* A half must compare as equal to the number that it was made from. */
  char letter = cx_map_rows[work->row].letters[0];
  if (work->type == CX_HALF && (letter == 'm' || letter == 'r')) {
    cx_number element;
    cx_store_real(&element, CX_HALF, 0, value);
    value = cx_load_real(&element, CX_HALF, 0);
  }
  return cx_number_for(work->type, value);
}

void cx_call_map(cx_call *call, cx_row number, const int *tensors, const int *scalars,
                 bool as_torch) {
  cx_view views[CX_MAP_OPERANDS];
  cx_map work = {.row = number};
  const cx_row_info *row = &cx_map_rows[number];
  int count = row->operands, results = row->results;
  bool has_inputs = count > results;
  for (int k = 0; k < count; k++) {
    bool is_resized = has_inputs && k < results; /* so its storage may be too small for now */
    if (!is_resized || !cx_peek_tensor(call, tensors[k], &views[k]))
      cx_read_tensor_as(call, tensors[k], k < results ? "the result" : "an operand", ANY_TENSOR,
                        &views[k]);
    work.operands[k] = &views[k];
  }
  uint64_t peers = as_torch ? reach_peers(call, views, count) : 0;
  cx_check(call, cx_check_map(&work));
  for (int i = 0; i < row->scalars; i++) work.scalars[i] = read_scalar(call, scalars[i], &work);
  const cx_view *first = &views[results];
  for (int k = 0; has_inputs && k < results; k++)
    if (results > 1 || !views[k].data || !cx_same_shape(&views[k], first))
      cx_read_any_output(call, tensors[k], "the result", first->rank, first->size, &views[k]);
  if (as_torch) peers |= reach_peers(call, views, count);
  cx_status status = (as_torch ? cx_apply_map_in_order : cx_apply_map)(call->context, &work);
  cx_check(call, lead_peers(call->context, peers, status));
}

/* who, a row's number, its results, its inputs, its scalars. Gives the first result. */
static int map(lua_State *L) {
  cx_call call;
  int places[CX_MAP_OPERANDS + CX_MAX_SCALARS];
  cx_begin(&call, L);
  cx_row row = (cx_row)cx_read_integer(&call, 2, "the row", 0, CX_ROW_COUNT - 1);
  for (int i = 0; i < CX_COUNT(places); i++) places[i] = FIRST_OPERAND + i;
  cx_call_map(&call, row, places, places + cx_map_rows[row].operands, false);
  lua_settop(L, FIRST_OPERAND);
  return 1;
}

/* As `map`, for a row whose one result is among its inputs. That keeps its sizes, and may repeat
 * elements. */
static int map_in_place(lua_State *L) {
  cx_call call;
  cx_view views[CX_MAP_OPERANDS];
  cx_begin(&call, L);
  cx_map work = {.row = (cx_row)cx_read_integer(&call, 2, "the row", 0, CX_ROW_COUNT - 1)};
  const cx_row_info *row = &cx_map_rows[work.row];
  if (row->results > 1) cx_refuse(&call, "%s has several results", row->name);
  for (int k = 0; k < row->operands; k++) {
    cx_read_tensor_as(&call, FIRST_OPERAND + k, "an operand", ANY_TENSOR, &views[k]);
    work.operands[k] = &views[k];
  }
  cx_check(&call, cx_check_map(&work));
  for (int i = 0; i < row->scalars; i++)
    work.scalars[i] = read_scalar(&call, FIRST_OPERAND + row->operands + i, &work);
  cx_check(&call, cx_apply_map_in_order(call.context, &work));
  return 0;
}

static void set_number(lua_State *L, const char *name, int value) {
  lua_pushinteger(L, value);
  lua_setfield(L, -2, name);
}

static void push_row(lua_State *L, int number) {
  const cx_row_info *row = &cx_map_rows[number];
  lua_newtable(L);
  set_number(L, "number", number);
  set_number(L, "results", row->results);
  set_number(L, "inputs", row->operands - row->results);
  set_number(L, "scalars", row->scalars);
  lua_pushstring(L, row->letters);
  lua_setfield(L, -2, "letters");
  lua_newtable(L);
  for (int type = 0; type < CX_TYPE_COUNT; type++) {
    lua_pushboolean(L, (int)(row->types >> type & 1));
    lua_setfield(L, -2, cx_type_names[type]);
  }
  lua_setfield(L, -2, "types");
}

/* Gives each row by its name: { number, results, inputs, scalars, letters, types }. */
static int rows(lua_State *L) {
  lua_newtable(L);
  for (int number = 0; number < CX_ROW_COUNT; number++) {
    push_row(L, number);
    lua_setfield(L, -2, cx_map_rows[number].name);
  }
  return 1;
}

void cx_open_map(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"map", map}, {"mapInPlace", map_in_place}, {"rows", rows}, {NULL, NULL}};
  cx_register(L, functions);
}
