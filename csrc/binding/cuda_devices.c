/* What the cutorch table needs: the current GPU and stream, and facts about each GPU.
 * Each function takes first the name that starts its errors. GPUs count from 1. */
#include "binding/cuda_classes.h"

static _Thread_local int thread_gpu;

int cx_thread_gpu(void) {
  return thread_gpu;
}

int cx_read_gpu(const cx_call *call, int index) {
  int64_t number = cx_read_truncated(call, index, "the device");

  cx_check(call, cx_context_check_gpu(call->context, 0));
  int count = call->context->driver->gpu_count;
  if (number >= 1 && number <= count) return (int)number - 1;
  cx_refuse(call, "there is no device %lld: they count from 1, and this process sees %d",
            (long long)number, count);
}

static int read_stream(const cx_call *call, int index) {
  int64_t number = cx_read_truncated(call, index, "the stream");
  if (number >= 0 && number <= call->context->reserved_streams) return (int)number;
  cx_refuse(call, "there is no stream %lld: %d are reserved, and 0 is the default one",
            (long long)number, call->context->reserved_streams);
}

static const cx_device *open_gpu(const cx_call *call, int device) {
  cx_stream_context *ctx;
  cx_check(call, cx_context_numbered_stream(call->context, device, 0, &ctx));
  return &ctx->stream.device;
}

/* Gives the number of GPUs, the driver's version and this state's address. Raises with no GPU. */
static int start(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  cx_check(&call, cx_context_check_gpu(call.context, 0));
  if (call.context->cutorch.current_stream) cx_refuse(&call, "another cutorch is in use");
  lua_pushinteger(L, call.context->driver->gpu_count);
  lua_pushinteger(L, call.context->driver->version);
  lua_pushlightuserdata(L, call.state);
  return 3;
}

static int get_device(lua_State *L) {
  lua_pushinteger(L, cx_state_of(L)->context.device + 1);
  return 1;
}

/* who, a GPU */
static int set_device(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  thread_gpu = call.context->device = cx_read_gpu(&call, 2);
  return 0;
}

/* who, a GPU */
static int synchronize(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  int device = cx_read_gpu(&call, 2);
  cx_check(&call, cx_device_synchronize(open_gpu(&call, device)));
  /* Each stream now lets go of its staging memory, and reports what its kernels found. */
  for (int i = 0; i < call.context->stream_count; i++) {
    cx_scope scope;
    if (cx_ordinal(call.context->streams[i]) != device) continue;
    cx_check(&call, cx_scope_begin(&scope, &call.context->streams[i]->stream));
    cx_check(&call, cx_scope_end(&scope, cx_stream_synchronize(scope.stream)));
  }
  return 0;
}

/* who, a count, whether the new ones do not wait for the default stream */
static int reserve_streams(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  int64_t count = cx_read_truncated(&call, 2, "the count");
  if (count >= CX_MAX_STREAMS)
    cx_refuse(&call, "the limit is %d streams, got %lld", CX_MAX_STREAMS - 1, (long long)count);
  while (call.context->reserved_streams < count)
    call.context->non_blocking[++call.context->reserved_streams] = lua_toboolean(L, 3);
  return 0;
}

static int get_stream(lua_State *L) {
  lua_pushinteger(L, cx_state_of(L)->context.stream_number);
  return 1;
}

static int stream_count(lua_State *L) {
  lua_pushinteger(L, cx_state_of(L)->context.reserved_streams);
  return 1;
}

/* who, a stream */
static int set_stream(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  call.context->stream_number = read_stream(&call, 2);
  return 0;
}

cx_stream *cx_read_gpu_stream(const cx_call *call, int index) {
  cx_stream_context *ctx;
  int device = cx_read_gpu(call, index), number = read_stream(call, index + 1);
  cx_check(call, cx_context_numbered_stream(call->context, device, number, &ctx));
  return &ctx->stream;
}

/* who, a GPU, a stream */
static int synchronize_stream(lua_State *L) {
  cx_call call;
  cx_scope scope;
  cx_begin(&call, L);
  cx_check(&call, cx_scope_begin(&scope, cx_read_gpu_stream(&call, 2)));
  cx_check(&call, cx_scope_end(&scope, cx_stream_synchronize(scope.stream)));
  return 0;
}

/* who, a GPU. Gives its name and its bytes of memory. */
static int describe(lua_State *L) {
  cx_call call;
  cx_gpu gpu;
  cx_begin(&call, L);
  int device = cx_read_gpu(&call, 2);
  cx_check(&call, cx_driver_describe(call.context->driver, device, &gpu));
  lua_pushstring(L, gpu.name);
  lua_pushnumber(L, (double)gpu.memory_bytes);
  return 2;
}

/* who, a GPU, a CUdevice_attribute */
static int attribute(lua_State *L) {
  cx_call call;
  int handle, value;
  cx_begin(&call, L);
  int device = cx_read_gpu(&call, 2);
  unsigned which = (unsigned)cx_read_integer(&call, 3, "the attribute", 1, INT32_MAX);
  cx_check(&call, CX_DRIVER(call.context->driver, DeviceGet, &handle, device));
  cx_check(&call, CX_DRIVER(call.context->driver, DeviceGetAttribute, &value, which, handle));
  lua_pushinteger(L, value);
  return 1;
}

/* who, a GPU. Cached blocks count as free. */
static int free_bytes(lua_State *L) {
  cx_call call;
  size_t bytes;
  cx_begin(&call, L);
  int device = cx_read_gpu(&call, 2);
  cx_check(&call, cx_device_free_bytes(open_gpu(&call, device), &bytes));
  lua_pushnumber(L, (double)(bytes + cx_reusable_bytes(device)));
  return 1;
}

/* who, a GPU */
static int empty_cache(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  cx_empty_cache(cx_read_gpu(&call, 2));
  return 0;
}

static int is_caching(lua_State *L) {
  lua_pushboolean(L, cx_allocator_is_caching());
  return 1;
}

void cx_add_device_functions(lua_State *L) {
  static const luaL_Reg functions[] = {{"start", start},
                                       {"getDevice", get_device},
                                       {"setDevice", set_device},
                                       {"synchronize", synchronize},
                                       {"reserveStreams", reserve_streams},
                                       {"getStream", get_stream},
                                       {"streamCount", stream_count},
                                       {"setStream", set_stream},
                                       {"synchronizeStream", synchronize_stream},
                                       {"describe", describe},
                                       {"attribute", attribute},
                                       {"freeBytes", free_bytes},
                                       {"emptyCache", empty_cache},
                                       {"isCaching", is_caching},
                                       {NULL, NULL}};
  cx_register(L, functions);
}
