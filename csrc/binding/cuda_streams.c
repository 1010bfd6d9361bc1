/* The cutorch table's events, peer access and pinned memory. Arguments are as in cuda_devices.c. */
#include "backends/cuda/sleep.h"
#include "base/os.h"
#include "binding/cuda_classes.h"
#include "cuda/event.h"
#include "cuda/pinned.h"
#include "ops/peers.h"

static const char event_type[] = "cudnnx.Event";

static int destroy_event(lua_State *L) {
  cx_event_destroy(luaL_checkudata(L, 1, event_type));
  return 0;
}

/* who, a GPU, a stream. Gives an event. */
static int record_event(lua_State *L) {
  cx_call call;
  lua_settop(L, 3);
  cx_event *event = lua_newuserdata(L, sizeof *event);
  event->handle = NULL;
  luaL_getmetatable(L, event_type);
  lua_setmetatable(L, -2);
  cx_begin(&call, L);
  cx_check(&call, cx_event_record(event, cx_read_gpu_stream(&call, 2)));
  return 1;
}

/* who, a GPU, a stream, an event */
static int wait_event(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  const cx_event *event = luaL_checkudata(L, 4, event_type);
  if (event->handle) cx_check(&call, cx_stream_wait_event(cx_read_gpu_stream(&call, 2), event));
  return 0;
}

/* who, a GPU, a stream, clock cycles */
static int sleep_stream(lua_State *L) {
  cx_call call;
  cx_scope scope;
  cx_begin(&call, L);
  int64_t cycles = cx_read_truncated(&call, 4, "the cycles");
  cx_check(&call, cx_scope_begin(&scope, cx_read_gpu_stream(&call, 2)));
  cx_check(&call, cx_scope_end(&scope, cx_sleep(scope.stream, cycles)));
  return 0;
}

/* who, a GPU, another, and perhaps whether the first is to reach it. Gives whether it does. */
static int peer_access(lua_State *L) {
  cx_call call;
  bool on;
  cx_begin(&call, L);
  int device = cx_read_gpu(&call, 2), other = cx_read_gpu(&call, 3);
  if (!lua_isnone(L, 4))
    cx_check(&call, cx_set_peer_access(call.context, device, other, lua_toboolean(L, 4)));
  cx_check(&call, cx_peer_access(call.context, device, other, &on));
  lua_pushboolean(L, on);
  return 1;
}

/* Perhaps a new value. Gives the value. */
static int kernels_reach_peers(lua_State *L) {
  cx_context *context = &cx_state_of(L)->context;
  if (!lua_isnone(L, 1)) context->kernels_reach_peers = lua_toboolean(L, 1);
  lua_pushboolean(L, context->kernels_reach_peers);
  return 1;
}

typedef struct {
  void *(*allocate)(void *context, ptrdiff_t bytes);
  void *(*reallocate)(void *context, void *data, ptrdiff_t bytes);
  void (*release)(void *context, void *data);
} THAllocator;

typedef void (*th_error)(const char *file, int line, const char *format, ...);

/* Torch does not check the result, and expects its own kind of error, which does not return. */
static void *allocate_pinned(void *unused, ptrdiff_t bytes) {
  (void)unused;
  void *data = NULL;
  cx_status status = bytes < 0   ? cx_fail(CX_BAD_INPUT, "a size cannot be negative")
                     : bytes > 0 ? cx_pinned_allocate(cx_thread_gpu(), (size_t)bytes, &data)
                                 : CX_OK;
  th_error raise = status == CX_OK ? NULL : (th_error)cx_library_function(NULL, "_THError");
  if (raise) raise("cutorch", 0, "cudnnx: pinned memory: %s", cx_message());
  return data;
}

static void release_pinned(void *unused, void *data) {
  (void)unused;
  cx_pinned_free(data);
}

static int stop_pinning(lua_State *L) {
  (void)L;
  cx_pinned_release();
  return 0;
}

/* Gives the address of a THAllocator. Call it once for a Lua state. */
static int pinned_allocator(lua_State *L) {
  static THAllocator allocator = {allocate_pinned, NULL, release_pinned};
  lua_newuserdata(L, 1);
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, stop_pinning);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  cx_pinned_retain();
  (void)luaL_ref(L, LUA_REGISTRYINDEX);
  lua_pushnumber(L, (double)(uintptr_t)&allocator);
  return 1;
}

void cx_add_stream_functions(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"recordEvent", record_event},         {"waitEvent", wait_event},
      {"destroyEvent", destroy_event},       {"sleep", sleep_stream},
      {"peerAccess", peer_access},           {"kernelsReachPeers", kernels_reach_peers},
      {"pinnedAllocator", pinned_allocator}, {NULL, NULL}};
  cx_register(L, functions);
  luaL_newmetatable(L, event_type);
  lua_pushcfunction(L, destroy_event);
  lua_setfield(L, -2, "__gc");
  lua_pop(L, 1);
}
