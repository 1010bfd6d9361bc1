#include "binding/collector.h"

/* LuaJIT does not guard the C stack, of which each level takes several kilobytes. */
enum { MAX_NESTED_COLLECTIONS = 64 };

static bool run_collector(cx_state *state, lua_State *L, lua_CFunction how) {
  if (state->collections == MAX_NESTED_COLLECTIONS || cx_context_is_capturing(&state->context) ||
      !lua_checkstack(L, 2))
    return false;
  bool was_running = cx_collector_is_running(L);
  state->collections++;
  bool ran = lua_cpcall(L, how, NULL) == 0;
  state->collections--;
  state->L = L;
  if (!ran) lua_pop(L, 1);
  if (!was_running) lua_gc(L, LUA_GCSTOP, 0);
  return ran;
}

static int collect(lua_State *L) {
  lua_gc(L, LUA_GCCOLLECT, 0);
  lua_gc(L, LUA_GCCOLLECT, 0); /* what finalizers let go of in the first */
  return 0;
}

static int finish_cycle(lua_State *L) {
  cx_step_collector_to_end(L);
  return 0;
}

bool cx_collect_garbage(cx_state *state, lua_State *L) {
  return run_collector(state, L, collect);
}

bool cx_finish_collector_cycle(cx_state *state, lua_State *L) {
  return run_collector(state, L, finish_cycle);
}
