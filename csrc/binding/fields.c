#include "binding/fields.h"

#include "binding/state.h"

static void push_source(lua_State *L, int count, const char *const *names) {
  lua_pushliteral(L, "local rawget = rawget return function(t) return");
  for (int i = 0; i < count; i++) {
    lua_pushfstring(L, " (rawget(t, '%s'))%s", names[i], i + 1 < count ? "," : " end");
    lua_concat(L, 2);
  }
}

void cx_open_field_reader(lua_State *L, cx_field_reader *reader, int count,
                          const char *const *names) {
  if (reader->count) return;
  push_source(L, count, names);
  if (luaL_loadbuffer(L, lua_tostring(L, -1), lua_objlen(L, -1), "=cudnnx") != 0) lua_error(L);
  lua_call(L, 0, 1);
  *reader = (cx_field_reader){luaL_ref(L, LUA_REGISTRYINDEX), count};
  lua_pop(L, 1);
}

int cx_push_fields(const cx_call *call, const cx_field_reader *reader, int table) {
  lua_State *L = call->L;
  int first = lua_gettop(L) + 1;
  luaL_checkstack(L, reader->count + LUA_MINSTACK, "cudnnx");
  lua_rawgeti(L, LUA_REGISTRYINDEX, reader->function);
  lua_pushvalue(L, table);
  lua_call(L, 1, reader->count);
  call->state->L = L; /* a hook or a finalizer may have called us from another coroutine */
  return first;
}
