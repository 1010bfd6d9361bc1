#include "binding/state.h"

#include <string.h>

enum { MAX_RAISING_FINALIZERS = 1024 };

static const char registry_key[] = "cudnnx.state";

static int collect(lua_State *L) {
  lua_gc(L, LUA_GCCOLLECT, 0);
  return 0;
}

/* Raises nothing, and leaves a stopped collector stopped. A capture would take in the finalizers'
 * work, so it does not run during one. */
static size_t run_collector(void *self) {
  cx_state *state = self;
  lua_State *L = state->L;
  if (cx_context_is_capturing(&state->context) || !lua_checkstack(L, 2)) return 0;
  bool was_running = cx_collector_is_running(L);
  /* A finalizer that raises ends the cycle early. It is not run twice, so the next goes further. */
  for (int tries = 0; tries < MAX_RAISING_FINALIZERS && lua_cpcall(L, collect, NULL) != 0; tries++)
    lua_pop(L, 1);
  state->L = L;
  if (!was_running) lua_gc(L, LUA_GCSTOP, 0);
  return (size_t)lua_gc(L, LUA_GCCOUNT, 0) * 1024 + (size_t)lua_gc(L, LUA_GCCOUNTB, 0);
}

void cx_close_state(cx_state *state) {
  if (!state->closed) cx_context_close(&state->context);
  state->closed = true;
}

static int close_state(lua_State *L) {
  cx_close_state(lua_touserdata(L, 1));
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
  state->context.collector = (cx_collector){.run = run_collector, .self = state};
  state->settings_table = LUA_REFNIL;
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
  call->who = NULL;
  call->tensor_count = 0;
  call->state->L = L;
  if (call->state->closed) cx_refuse(call, "this Lua state is closing");
}
