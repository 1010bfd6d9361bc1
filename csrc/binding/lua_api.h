/* Lua's C API, made the same on LuaJIT, 5.1 and 5.2. Include this instead of Lua's headers.
 * Keep to 5.1's names, which are all that Torch's LuaJIT has, and do without what 5.2 dropped:
 * LUA_GLOBALSINDEX, environments, lua_equal and lua_lessthan. */
#ifndef CX_BINDING_LUA_API_H
#define CX_BINDING_LUA_API_H

#include <lauxlib.h>
#include <lua.h>
#include <stdbool.h>

#if LUA_VERSION_NUM == 502
/* Some builds have these already, under LUA_COMPAT_ALL. */
#undef lua_objlen
#undef lua_cpcall
#undef luaL_register
#define lua_objlen lua_rawlen
#define lua_cpcall(L, function, data)                                                              \
  (lua_pushcfunction(L, function), lua_pushlightuserdata(L, data), lua_pcall(L, 1, 0, 0))
/* Only with NULL for the name: it fills the table on top of the stack. */
#define luaL_register(L, name, functions) luaL_setfuncs(L, functions, 0)
#elif LUA_VERSION_NUM != 501
#error "cudnnx needs the headers of LuaJIT, Lua 5.1 or Lua 5.2: set LUA_INCDIR to their folder"
#endif

/* False if it has been stopped, where Lua can tell. */
static inline bool cx_collector_is_running(lua_State *L) {
  enum { IS_RUNNING = 9 }; /* in LuaJIT 2.1 and Lua 5.2; the others answer -1 */
  return lua_gc(L, IS_RUNNING, 0) != 0;
}

/* Runs the collector to the end of a cycle. A finalizer may raise. */
static inline void cx_step_collector_to_end(lua_State *L) {
#if LUA_VERSION_NUM == 502
  lua_gc(L, LUA_GCCOLLECT, 0); /* in generational mode, steps may never report an end */
#else
  while (!lua_gc(L, LUA_GCSTEP, 0)) continue;
#endif
}

#endif
