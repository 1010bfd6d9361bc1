/* Every element-wise function, through one binding. */
#include "ops/map.h"

#include "binding/call.h"

enum { ANY_TENSOR = CX_MAY_BE_EMPTY | CX_MAY_BE_INTEGER, FIRST_OPERAND = 3 };

/* who, a row's number, its results, its inputs, its scalars. Results get the first input's sizes.
 * Gives the first result. */
static int map(lua_State *L) {
  cx_call call;
  cx_view views[CX_MAP_OPERANDS];
  cx_begin(&call, L);
  cx_map work = {.row = (cx_row)cx_read_integer(&call, 2, "the row", 0, CX_ROW_COUNT - 1)};
  const cx_row_info *row = &cx_map_rows[work.row];
  bool has_inputs = row->operands > row->results;
  for (int k = 0; k < row->operands; k++) {
    bool is_resized = has_inputs && k < row->results; /* so its storage may be too small for now */
    if (!is_resized || !cx_peek_tensor(&call, FIRST_OPERAND + k, &views[k]))
      cx_read_tensor_as(&call, FIRST_OPERAND + k, k < row->results ? "the result" : "an operand",
                        ANY_TENSOR, &views[k]);
    work.operands[k] = &views[k];
  }
  cx_check(&call, cx_check_map(&work));
  for (int i = 0; i < row->scalars; i++) {
    int index = FIRST_OPERAND + row->operands + i;
    /* As in Torch, a string may spell it. */
    double value =
        lua_isnumber(L, index) ? lua_tonumber(L, index) : cx_read_number(&call, index, "the value");
    work.scalars[i] = cx_number_for(work.type, value);
  }
  const cx_view *first = &views[row->results];
  for (int k = 0; has_inputs && k < row->results; k++)
    if (row->results > 1 || !views[k].data || !cx_same_shape(&views[k], first))
      cx_read_any_output(&call, FIRST_OPERAND + k, "the result", first->rank, first->size,
                         &views[k]);
  cx_check(&call, cx_apply_map(call.context, &work));
  lua_settop(L, FIRST_OPERAND);
  return 1;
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
  static const luaL_Reg functions[] = {{"map", map}, {"rows", rows}, {NULL, NULL}};
  cx_register(L, functions);
}
