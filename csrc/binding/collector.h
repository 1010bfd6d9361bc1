/* Runs Lua's collector, and with it the user's finalizers, which may call cudnnx in turn. */
#ifndef CX_BINDING_COLLECTOR_H
#define CX_BINDING_COLLECTOR_H

#include "binding/state.h"

/* These two raise nothing, and leave a stopped collector stopped. They return false if a finalizer
 * raised, or if they did nothing: when nested too deeply, or during a capture, which would take in
 * the finalizers' work. */
bool cx_collect_garbage(cx_state *state, lua_State *L);
bool cx_finish_collector_cycle(cx_state *state, lua_State *L);

#endif
