/* Numbers into and out of our tensor: nested tables, and random draws. */
#include <string.h>

#include "base/host_copy.h"
#include "binding/state.h"
#include "ops/host_random.h"

static void read_shape(const cx_call *call, int index, cx_view *shape) {
  lua_State *L = call->L;
  lua_pushvalue(L, index);
  for (shape->rank = 0; lua_istable(L, -1); shape->rank++) {
    if (shape->rank == CX_MAX_RANK) cx_refuse(call, "data is nested over %d deep", CX_MAX_RANK);
    shape->size[shape->rank] = (int64_t)cx_list_length(L, -1);
    if (shape->size[shape->rank] == 0) cx_refuse(call, "data has an empty list");
    lua_rawgeti(L, -1, 1);
    lua_remove(L, -2);
  }
  lua_pop(L, 1);
  if (shape->rank == 0)
    cx_refuse(call, "data must be a table of numbers or a tensor, got %s",
              cx_value_text(L, index).text);
  if (!cx_sizes_fit(shape->rank, shape->size))
    cx_refuse(call, "data (%s) is too large: the limit is 2^40 elements", cx_shape(shape).text);
}

_Noreturn static void refuse_entry(const cx_call *call, const cx_view *shape, int depth,
                                   const int *path) {
  lua_State *L = call->L;
  cx_text got = cx_value_text(L, -1);
  cx_set_message("data is ragged or not all numbers: it starts as %s, but data",
                 cx_shape(shape).text);
  for (int d = 0; d < depth; d++) cx_set_message("%s[%d]", cx_message(), path[d]);
  if (lua_istable(L, -1))
    cx_refuse(call, "%s is a list of %zu", cx_message(), cx_list_length(L, -1));
  cx_refuse(call, "%s is %s", cx_message(), got.text);
}

/* Reads the value on top of the stack, and returns where the next number goes. */
static double *read_entries(const cx_call *call, const cx_view *shape, int depth, int *path,
                            double *next) {
  lua_State *L = call->L;
  if (depth == shape->rank) {
    if (lua_type(L, -1) != LUA_TNUMBER) refuse_entry(call, shape, depth, path);
    *next = lua_tonumber(L, -1);
    return next + 1;
  }
  if (!lua_istable(L, -1) || (int64_t)cx_list_length(L, -1) != shape->size[depth])
    refuse_entry(call, shape, depth, path);
  for (path[depth] = 1; path[depth] <= shape->size[depth]; path[depth]++) {
    lua_rawgeti(L, -1, path[depth]);
    next = read_entries(call, shape, depth + 1, path, next);
    lua_pop(L, 1);
  }
  return next;
}

/* who, nested tables. Gives a double tensor on the host. */
static int from_table(lua_State *L) {
  cx_call call;
  cx_view shape;
  int path[CX_MAX_RANK];
  cx_begin(&call, L);
  lua_settop(L, 2);
  read_shape(&call, 2, &shape);
  cx_tensor *tensor = cx_push_tensor(&call, CX_DOUBLE, CX_HOST);
  cx_resize_own_tensor(&call, tensor, shape.rank, shape.size);
  lua_pushvalue(L, 2);
  read_entries(&call, &shape, 0, path, tensor->storage->data);
  lua_pop(L, 1);
  return 1;
}

static void read_host_numbers(cx_call *call, cx_view *view) {
  cx_read_tensor(call, 2, "the tensor", view);
  if (view->device != CX_HOST || view->type == CX_HALF || !cx_is_contiguous(view))
    cx_refuse(call, "expected a contiguous float or double tensor on the cpu");
}

static void push_entries(lua_State *L, const cx_view *view, int depth, int64_t *next) {
  if (depth == view->rank) {
    lua_pushnumber(L, cx_load_real(view->data, view->type, (*next)++));
    return;
  }
  lua_createtable(L, (int)view->size[depth], 0);
  for (int i = 1; i <= view->size[depth]; i++) {
    push_entries(L, view, depth + 1, next);
    lua_rawseti(L, -2, i);
  }
}

/* who, tensor */
static int to_table(lua_State *L) {
  enum { MAX_ENTRIES = 1 << 26 }; /* what both interpreters' tables can hold */
  cx_call call;
  cx_view view;
  int64_t next = 0;
  cx_begin(&call, L);
  read_host_numbers(&call, &view);
  if (cx_elements(&view) > MAX_ENTRIES)
    cx_refuse(&call, "%s is too large for a table: the limit is 2^26 elements",
              cx_shape(&view).text);
  push_entries(L, &view, 0, &next);
  return 1;
}

/* who, tensor, then low and high for a uniform draw, or nothing for a standard normal one */
static int randomize(lua_State *L) {
  cx_call call;
  cx_view view;
  cx_begin(&call, L);
  read_host_numbers(&call, &view);
  if (lua_isnoneornil(L, 3)) {
    cx_host_normal(&call.state->random, &view);
  } else {
    double low = cx_read_number(&call, 3, "low");
    cx_host_uniform(&call.state->random, &view, low, cx_read_number(&call, 4, "high"));
  }
  return 0;
}

/* who, seed */
static int seed(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  call.state->random = (uint64_t)cx_read_integer(&call, 2, "the seed", 0, (int64_t)1 << 53);
  call.state->seedings++;
  return 0;
}

static int seedings(lua_State *L) {
  lua_pushnumber(L, cx_state_of(L)->seedings);
  return 1;
}

/* Gives the generator's state, as a string. Given such a string, it goes back there. */
static int random_state(lua_State *L) {
  uint64_t *random = &cx_state_of(L)->random;
  size_t length = 0;
  const char *saved = luaL_optlstring(L, 1, NULL, &length);
  if (length == sizeof *random) memcpy(random, saved, length);
  lua_pushlstring(L, (const char *)random, sizeof *random);
  return 1;
}

void cx_open_values(lua_State *L) {
  static const luaL_Reg functions[] = {{"fromTable", from_table},
                                       {"toTable", to_table},
                                       {"randomize", randomize},
                                       {"seed", seed},
                                       {"seedings", seedings},
                                       {"randomState", random_state},
                                       {NULL, NULL}};
  cx_register(L, functions);
  cx_state *state = cx_find_state(L);
  state->random = (uint64_t)(cx_seconds() * 1e9) ^ (uintptr_t)state;
}
