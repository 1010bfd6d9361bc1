/* The adapter for the real cutorch, which chooses the device and the stream, and shares the GPU's
 * memory with us. Its functions are found among the process's symbols. */
#include "base/os.h"
#include "binding/state.h"

enum { cudaErrorMemoryAllocation = 2 };

/* As it has been since November 2016. */
typedef struct {
  int (*allocate)(void *state, void **data, size_t bytes, CUstream stream);
  cx_function reallocate;
  int (*release)(void *state, void *data);
  int (*empty_cache)(void *state);
  int (*cache_info)(void *state, int device, size_t *total, size_t *largest);
  void *state;
} THCDeviceAllocator;

/* The process has one cache, which outlives each Lua state's cutorch. */
static const THCDeviceAllocator *_Atomic cache;
static int (*_Atomic take_last_error)(void);

static cx_status allocate(void **data, size_t bytes, CUstream stream) {
  int error = cache->allocate(cache->state, data, bytes, stream);
  if (!error) return CX_OK;
  take_last_error(); /* or cutorch would raise it after its next kernel */
  return error == cudaErrorMemoryAllocation
             ? cx_fail(CX_NO_MEMORY, "out of memory, even with cutorch's cache emptied")
             : cx_fail(CX_FAILED, "cutorch's allocator failed with CUDA error %d", error);
}

static void release(void *data) {
  cache->release(cache->state, data);
}

static void empty_cache(void) {
  cache->empty_cache(cache->state);
}

static size_t cached_bytes(int ordinal) {
  size_t total = 0, largest = 0;
  cache->cache_info(cache->state, ordinal, &total, &largest);
  return total;
}

/* Since December 2016 cutorch turns its caches of GPU and pinned memory on together. Only the
 * second can be asked about in every release from then on. */
static const THCDeviceAllocator *cache_in_use(void *state) {
  cx_function pinned_cache = cx_library_function(NULL, "THCCachingHostAllocator");
  cx_function pinned = cx_library_function(NULL, "THCState_getCudaHostAllocator");
  cx_function get = cx_library_function(NULL, "THCCachingAllocator_get");
  if (!pinned_cache || !pinned || !get) return NULL;
  bool in_use = (uintptr_t)((void *(*)(void *))pinned)(state) == (uintptr_t)pinned_cache;
  return in_use ? ((const THCDeviceAllocator *(*)(void))get)() : NULL;
}

static void share_memory(void *state) {
  static const cx_neighbor lending = {allocate, release, empty_cache, cached_bytes};
  /* A CUDA runtime that was linked statically cannot be made to forget a failed allocation. */
  static const cx_neighbor caching = {.empty_cache = empty_cache, .cached_bytes = cached_bytes};
  static const cx_neighbor plain = {0};
  const THCDeviceAllocator *found = cache_in_use(state);
  if (!found && cache) return; /* blocks may have been borrowed for another Lua state */
  take_last_error = (int (*)(void))cx_library_function(NULL, "cudaGetLastError");
  cache = found;
  cx_allocator_set_neighbor(!found ? &plain : take_last_error ? &lending : &caching);
}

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

/* cutorch puts a storage that grows on its current GPU, whichever one it was on. */
bool cx_place_cutorch_result(const cx_call *call, int index, const cx_view *found, bool resized) {
  int device = call->tensor_count ? call->tensors[0].view->device : CX_HOST;
  bool misplaced = found->data && found->device != device;
  if (device == CX_HOST || !(resized || misplaced)) return false;
  for (int i = 1; i < call->tensor_count; i++) {
    int other = call->tensors[i].view->device;
    if (other != device && other != CX_HOST) return false; /* the operation names the culprit */
  }
  int current = cutorch_device(call->state);
  if (current != device && (misplaced || !found->data))
    cx_refuse(call,
              "the input is on %s, but cutorch makes the result on %s: call cutorch.setDevice(%d)",
              cx_device_text(device).text, cx_device_text(current).text, device + 1);
  if (!misplaced) return false;
  lua_getfield(call->L, index, "set");
  lua_pushvalue(call->L, index);
  lua_call(call->L, 1, 0);
  call->state->L = call->L; /* a finalizer may have called us from another coroutine */
  return true;
}

static int close_first(lua_State *L) {
  cx_close_state(*(cx_state **)lua_touserdata(L, 1));
  return 0;
}

/* cutorch's finalizer destroys its streams and its state. Lua runs the newest finalizer first, so
 * this one closes our state before that, whichever library was loaded first. */
static void close_before_cutorch(lua_State *L, cx_state *state) {
  *(cx_state **)lua_newuserdata(L, sizeof(cx_state *)) = state;
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, close_first);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  (void)luaL_ref(L, LUA_REGISTRYINDEX);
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
  share_memory(state->cutorch.state);
  close_before_cutorch(L, state);
  return 0;
}

void cx_open_cutorch(lua_State *L) {
  static const luaL_Reg functions[] = {{"useCutorch", use_cutorch}, {NULL, NULL}};
  cx_register(L, functions);
}
