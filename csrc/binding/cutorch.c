/* The adapter for the real cutorch, which chooses the device and the stream. */
#include "binding/state.h"

static int cutorch_device(void *self) {
  cx_state *state = self;
  lua_State *L = state->L;
  lua_rawgeti(L, LUA_REGISTRYINDEX, state->cutorch.get_device);
  int device = lua_pcall(L, 0, 1, 0) == 0 ? (int)lua_tointeger(L, -1) - 1 : -1;
  lua_pop(L, 1);
  return device;
}

static CUstream cutorch_stream(void *self, int device) {
  cx_state *state = self;
  if (state->cutorch.stream_on_device)
    return state->cutorch.stream_on_device(state->cutorch.state, device);
  return cutorch_device(self) == device ? state->cutorch.current_stream(state->cutorch.state)
                                        : NULL;
}

int cx_cutorch_device(const cx_call *call, const char *class, const cx_storage *storage) {
  if (!call->state->cutorch.state)
    cx_refuse(call, "got a %s, but cutorch was not in use when cudnnx was loaded", class);
  /* Before October 2016 a storage did not know its device, and had to be on the current one. */
  if (!storage || !storage->data || !call->state->cutorch.storage_device)
    return cutorch_device(call->state);
  return call->state->cutorch.storage_device(call->state->cutorch.state, storage);
}

/* who, cutorch._state, cutorch.getDevice */
static int use_cutorch(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  cx_state *state = call.state;
  state->cutorch.current_stream =
      (CUstream(*)(void *))cx_library_function(NULL, "THCState_getCurrentStream");
  state->cutorch.stream_on_device =
      (CUstream(*)(void *, int))cx_library_function(NULL, "THCState_getCurrentStreamOnDevice");
  state->cutorch.storage_device =
      (int (*)(void *, const void *))cx_library_function(NULL, "THCudaStorage_getDevice");
  if (!lua_islightuserdata(L, 2) || !lua_isfunction(L, 3) || !state->cutorch.current_stream)
    cx_refuse(&call, "this cutorch has no _state, getDevice or THCState_getCurrentStream");
  lua_settop(L, 3);
  state->cutorch.get_device = luaL_ref(L, LUA_REGISTRYINDEX);
  state->cutorch.state = lua_touserdata(L, 2);
  state->context.cutorch = (cx_cutorch){state, cutorch_device, cutorch_stream};
  return 0;
}

void cx_open_cutorch(lua_State *L) {
  static const luaL_Reg functions[] = {{"useCutorch", use_cutorch}, {NULL, NULL}};
  cx_register(L, functions);
}
