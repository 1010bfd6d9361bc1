#include "binding/state.h"

#include <string.h>

#include "binding/collector.h"

static const char registry_key[] = "cudnnx.state";

static void collect_for_context(void *self) {
  cx_state *state = self;
  (void)cx_collect_garbage(state, state->L);
}

static int close_state(lua_State *L) {
  cx_state *state = lua_touserdata(L, 1);
  if (!state->closed) cx_context_close(&state->context);
  state->closed = true;
  return 0;
}

cx_state *cx_find_state(lua_State *L) {
  lua_getfield(L, LUA_REGISTRYINDEX, registry_key);
  cx_state *state = lua_touserdata(L, -1);
  lua_pop(L, 1);
  return state;
}

void cx_open_state(lua_State *L) {
  if (cx_find_state(L)) return;
  cx_state *state = lua_newuserdata(L, sizeof *state);
  memset(state, 0, sizeof *state);
  state->context.host = (cx_host){.self = state, .collect_garbage = collect_for_context};
  state->settings = LUA_REFNIL;
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, close_state);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  lua_setfield(L, LUA_REGISTRYINDEX, registry_key);
}

void cx_register(lua_State *L, const luaL_Reg *functions) {
  for (; functions->name; functions++) {
    lua_getfield(L, LUA_REGISTRYINDEX, registry_key);
    lua_pushcclosure(L, functions->func, 1);
    lua_setfield(L, -2, functions->name);
  }
}

void cx_begin(cx_call *call, lua_State *L) {
  call->L = L;
  call->state = cx_state_of(L);
  call->context = &call->state->context;
  call->tensor_count = 0;
  call->state->L = L;
  if (call->state->closed) cx_refuse(call, "this Lua state is closing");
}
