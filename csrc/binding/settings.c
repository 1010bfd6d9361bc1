/* cudnn.benchmark and its siblings, which are read afresh at each call. */
#include <math.h>

#include "binding/state.h"

enum {
  BENCHMARK,
  FASTEST,
  VERBOSE,
  DETERMINISTIC,
  ALLOW_TF32,
  HALF_ARITHMETIC,
  API,
  WORKSPACE_LIMIT,
  SETTINGS
};

static const char *const names[SETTINGS] = {[BENCHMARK] = "benchmark",
                                            [FASTEST] = "fastest",
                                            [VERBOSE] = "verbose",
                                            [DETERMINISTIC] = "deterministic",
                                            [ALLOW_TF32] = "allowTF32",
                                            [HALF_ARITHMETIC] = "halfArithmetic",
                                            [API] = "api",
                                            [WORKSPACE_LIMIT] = "workspaceLimit"};

void cx_read_settings(const cx_call *call, cx_settings *settings) {
  static const char *const apis[] = {"auto", "legacy", "graph", NULL};
  lua_State *L = call->L;
  *settings = (cx_settings){.workspace_limit = SIZE_MAX, .algorithm = CX_ANY_ALGORITHM};
  if (call->state->settings == LUA_REFNIL) return;
  lua_rawgeti(L, LUA_REGISTRYINDEX, call->state->settings);
  int table = lua_gettop(L), first = cx_push_fields(call, &call->state->settings_reader, table);
  settings->benchmark = lua_toboolean(L, first + BENCHMARK);
  settings->fastest = lua_toboolean(L, first + FASTEST);
  settings->verbose = lua_toboolean(L, first + VERBOSE);
  settings->deterministic = lua_toboolean(L, first + DETERMINISTIC);
  settings->allow_tf32 = lua_toboolean(L, first + ALLOW_TF32);
  settings->half_arithmetic = lua_toboolean(L, first + HALF_ARITHMETIC);
  if (!lua_isnil(L, first + API))
    settings->api = (cx_conv_api)cx_read_choice(call, first + API, "cudnn.api", apis);
  double limit = cx_read_number_or(call, first + WORKSPACE_LIMIT, "cudnn.workspaceLimit", INFINITY);
  if (!(limit >= 0))
    cx_refuse(call, "cudnn.workspaceLimit must be nil or a number of bytes, got %g", limit);
  if (limit < (double)SIZE_MAX) settings->workspace_limit = (size_t)limit;
  lua_settop(L, table - 1);
}

/* The table that holds them. */
static int use_settings(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  luaL_checktype(L, 1, LUA_TTABLE);
  lua_settop(L, 1);
  int table = luaL_ref(L, LUA_REGISTRYINDEX);
  luaL_unref(L, LUA_REGISTRYINDEX, call.state->settings);
  call.state->settings = table;
  return 0;
}

void cx_open_settings(lua_State *L) {
  static const luaL_Reg functions[] = {{"useSettings", use_settings}, {NULL, NULL}};
  cx_open_field_reader(L, &cx_find_state(L)->settings_reader, SETTINGS, names);
  cx_register(L, functions);
}
