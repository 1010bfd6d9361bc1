/* cudnn.benchmark and its siblings. They are read at the first call after a change. */
#include <math.h>

#include "binding/state.h"

/* These leave the field on the stack. */
static int push_field(const cx_call *call, int table, const char *name) {
  lua_getfield(call->L, table, name);
  return lua_gettop(call->L);
}

static bool read_flag(const cx_call *call, int table, const char *name) {
  return lua_toboolean(call->L, push_field(call, table, name));
}

static cx_settings read_table(const cx_call *call) {
  static const char *const apis[] = {"auto", "legacy", "graph", NULL};
  lua_State *L = call->L;
  luaL_checkstack(L, LUA_MINSTACK, "cudnnx");
  lua_rawgeti(L, LUA_REGISTRYINDEX, call->state->settings_table);
  int table = lua_gettop(L);
  cx_settings settings = {.workspace_limit = SIZE_MAX, .algorithm = CX_ANY_ALGORITHM};
  if (lua_istable(L, table)) {
    settings.benchmark = read_flag(call, table, "benchmark");
    settings.fastest = read_flag(call, table, "fastest");
    settings.verbose = read_flag(call, table, "verbose");
    settings.deterministic = read_flag(call, table, "deterministic");
    settings.allow_tf32 = read_flag(call, table, "allowTF32");
    settings.half_arithmetic = read_flag(call, table, "halfArithmetic");
    int api = push_field(call, table, "api"), bytes = push_field(call, table, "workspaceLimit");
    if (!lua_isnil(L, api))
      settings.api = (cx_conv_api)cx_read_choice(call, api, "cudnn.api", apis);
    double limit = cx_read_number_or(call, bytes, "cudnn.workspaceLimit", INFINITY);
    if (!(limit >= 0))
      cx_refuse(call, "cudnn.workspaceLimit must be nil or a number of bytes, got %g", limit);
    if (limit < (double)SIZE_MAX) settings.workspace_limit = (size_t)limit;
  }
  lua_settop(L, table - 1);
  return settings;
}

void cx_read_settings(const cx_call *call, cx_settings *settings) {
  cx_state *state = call->state;
  if (!state->settings_are_read) state->settings = read_table(call);
  state->settings_are_read = true;
  *settings = state->settings;
}

/* The table that holds them, whenever it has changed. */
static int use_settings(lua_State *L) {
  cx_state *state = cx_state_of(L);
  luaL_checktype(L, 1, LUA_TTABLE);
  lua_settop(L, 1);
  state->settings_are_read = false;
  if (state->settings_table == LUA_REFNIL)
    state->settings_table = luaL_ref(L, LUA_REGISTRYINDEX);
  else
    lua_rawseti(L, LUA_REGISTRYINDEX, state->settings_table);
  return 0;
}

void cx_open_settings(lua_State *L) {
  static const luaL_Reg functions[] = {{"useSettings", use_settings}, {NULL, NULL}};
  cx_register(L, functions);
}
