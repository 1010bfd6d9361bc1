/* support.states: further Lua states, on this thread or on their own. They allocate with malloc,
 * so that the sanitizers see inside userdata, and any one of their allocations can be refused. */
#include <lualib.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "binding/lua_api.h"

#define STATE "support.state"

typedef struct {
  lua_State *L;
  long until_failure;
  pthread_t thread;
  bool threaded, succeeded;
  char result[4096];
} state;

static void *allocate(void *owner, void *block, size_t old_bytes, size_t bytes) {
  state *self = owner;
  if (bytes == 0) {
    free(block);
    return NULL;
  }
  if (bytes > old_bytes && self->until_failure > 0 && --self->until_failure == 0) return NULL;
  return realloc(block, bytes);
}

/* failLuaAllocation(n) refuses the nth from now, or none for 0. Gives what was left of the last. */
static int fail_allocation(lua_State *L) {
  state *self = lua_touserdata(L, lua_upvalueindex(1));
  long left = self->until_failure;
  self->until_failure = (long)luaL_checkinteger(L, 1);
  lua_pushinteger(L, left);
  return 1;
}

static void close_lua(state *self) {
  if (self->L) lua_close(self->L);
  self->L = NULL;
}

static state *open_state(lua_State *L) {
  state *self = memset(lua_newuserdata(L, sizeof *self), 0, sizeof *self);
  luaL_getmetatable(L, STATE);
  lua_setmetatable(L, -2);
  self->L = lua_newstate(allocate, self);
  if (!self->L) luaL_error(L, "this interpreter takes no allocator");
  luaL_openlibs(self->L);
  lua_pushlightuserdata(self->L, self);
  lua_pushcclosure(self->L, fail_allocation, 1);
  lua_setglobal(self->L, "failLuaAllocation");
  return self;
}

/* The chunk is argument `first`, and those after it are passed to it as strings. */
static void load_chunk(lua_State *L, state *self, int first, int last) {
  if (luaL_loadstring(self->L, luaL_checkstring(L, first)))
    luaL_error(L, "%s", lua_tostring(self->L, -1));
  for (int i = first + 1; i <= last; i++) lua_pushstring(self->L, luaL_checkstring(L, i));
}

static void call_chunk(state *self) {
  self->succeeded = lua_pcall(self->L, lua_gettop(self->L) - 1, 1, 0) == 0;
  const char *result = lua_tostring(self->L, -1);
  (void)snprintf(self->result, sizeof self->result, "%s", result ? result : "");
  lua_settop(self->L, 0);
}

static int hand_back(lua_State *L, const state *self) {
  lua_pushstring(L, self->result);
  return self->succeeded ? 1 : lua_error(L);
}

static int states_open(lua_State *L) {
  open_state(L);
  return 1;
}

/* state:run(source, ...) gives the chunk's result as a string, or raises its error. */
static int state_run(lua_State *L) {
  state *self = luaL_checkudata(L, 1, STATE);
  luaL_argcheck(L, !self->threaded && self->L, 1, "closed, or on another thread");
  load_chunk(L, self, 2, lua_gettop(L));
  call_chunk(self);
  return hand_back(L, self);
}

static void *run_and_close(void *self) {
  call_chunk(self);
  close_lua(self);
  return NULL;
}

/* states.spawn(source, ...) runs the chunk in a new state on a new thread, which then closes it. */
static int states_spawn(lua_State *L) {
  int last = lua_gettop(L);
  state *self = open_state(L);
  load_chunk(L, self, 1, last);
  self->threaded = pthread_create(&self->thread, NULL, run_and_close, self) == 0;
  return self->threaded ? 1 : luaL_error(L, "cannot start a thread");
}

static int state_close(lua_State *L) {
  state *self = luaL_checkudata(L, 1, STATE);
  if (self->threaded) pthread_join(self->thread, NULL);
  self->threaded = false;
  close_lua(self);
  return 0;
}

/* state:join() waits for a spawned chunk, and ends as run does. */
static int state_join(lua_State *L) {
  state_close(L);
  return hand_back(L, lua_touserdata(L, 1));
}

int luaopen_support_states(lua_State *L) {
  static const luaL_Reg methods[] = {{"run", state_run},
                                     {"join", state_join},
                                     {"close", state_close},
                                     {"__gc", state_close},
                                     {NULL, NULL}};
  static const luaL_Reg functions[] = {
      {"open", states_open}, {"spawn", states_spawn}, {NULL, NULL}};
  luaL_newmetatable(L, STATE);
  luaL_register(L, NULL, methods);
  lua_pushvalue(L, -1);
  lua_setfield(L, -2, "__index");
  lua_newtable(L);
  luaL_register(L, NULL, functions);
  return 1;
}
