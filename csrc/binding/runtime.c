/* The library, the GPUs and their memory, as Lua sees them. */
#include "base/os.h"
#include "binding/state.h"

/* Loads cuDNN, and tells whether there is one: under CUDNNX_DEVICE=cpu there is not. */
static int load(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  cx_check(&call, cx_context_load_cudnn(call.context));
  lua_pushboolean(L, call.context->cudnn != NULL);
  return 1;
}

/* The loaded cuDNN's path, cudnnGetVersion, major, minor and patch; or nothing. */
static int library(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  const cx_cudnn *cudnn = call.context->cudnn;
  if (!cudnn) return 0;
  lua_pushstring(L, cudnn->path);
  lua_pushnumber(L, (double)cudnn->reported_version);
  lua_pushinteger(L, cudnn->major);
  lua_pushinteger(L, cudnn->minor);
  lua_pushinteger(L, cudnn->patch);
  return 5;
}

/* The current GPU's number and name, how many there are, and the driver's path. */
static int gpu(lua_State *L) {
  cx_call call;
  cx_gpu described;
  int device;
  cx_begin(&call, L);
  cx_check(&call, cx_context_gpu(call.context, &device));
  const cx_driver *driver = call.context->driver;
  cx_check(&call, cx_driver_check_fork(driver));
  cx_check(&call, cx_driver_describe(driver, device, &described));
  lua_pushinteger(L, device + 1);
  lua_pushstring(L, described.name);
  lua_pushinteger(L, driver->gpu_count);
  lua_pushstring(L, driver->path);
  return 4;
}

/* who, a GPU's number */
static int set_gpu(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  int number = (int)cx_read_integer(&call, 2, "the GPU", 1, INT32_MAX);
  cx_check(&call, cx_context_check_gpu(call.context, number - 1));
  call.context->device = number - 1;
  return 0;
}

/* A flag: while it is set, the CPU engine takes host tensors and new ones. */
static int prefer_cpu(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  call.context->prefer_cpu = lua_toboolean(L, 1);
  return 0;
}

/* who, then 'cpu', a GPU's number, or nil for where work runs. Gives bytes: in use, cached, peak.
 */
static int memory(lua_State *L) {
  cx_call call;
  int device = CX_HOST;
  cx_begin(&call, L);
  if (lua_isnoneornil(L, 2)) {
    cx_check(&call, cx_context_device(call.context, &device));
  } else if (lua_type(L, 2) == LUA_TSTRING) {
    cx_read_choice(&call, 2, "the device, unless it is a GPU's number,",
                   (const char *[]){"cpu", NULL});
  } else {
    device = (int)cx_read_integer(&call, 2, "the GPU", 1, CX_MAX_GPUS) - 1;
    cx_check(&call, cx_context_check_gpu(call.context, device));
  }
  cx_memory_usage usage = cx_memory_usage_of(device);
  lua_pushnumber(L, (double)usage.in_use);
  lua_pushnumber(L, (double)usage.cached);
  lua_pushnumber(L, (double)usage.peak);
  return 3;
}

/* A monotonic clock, and the bytes that this Lua state has sent to GPUs and fetched from them. */
static int counters(lua_State *L) {
  cx_call call;
  uint64_t uploaded = 0, downloaded = 0;
  cx_begin(&call, L);
  for (int i = 0; i < call.context->stream_count; i++) {
    uploaded += call.context->streams[i]->stream.uploaded;
    downloaded += call.context->streams[i]->stream.downloaded;
  }
  lua_pushnumber(L, cx_seconds());
  lua_pushnumber(L, (double)uploaded);
  lua_pushnumber(L, (double)downloaded);
  return 3;
}

static int act(lua_State *L, cx_status (*action)(cx_context *context)) {
  cx_call call;
  cx_begin(&call, L);
  cx_check(&call, action(call.context));
  return 0;
}

static int synchronize(lua_State *L) {
  return act(L, cx_context_synchronize);
}

static int reset(lua_State *L) {
  return act(L, cx_context_reset);
}

void cx_open_runtime(lua_State *L) {
  static const luaL_Reg functions[] = {{"load", load},
                                       {"library", library},
                                       {"gpu", gpu},
                                       {"setGpu", set_gpu},
                                       {"preferCpu", prefer_cpu},
                                       {"memory", memory},
                                       {"synchronize", synchronize},
                                       {"counters", counters},
                                       {"reset", reset},
                                       {NULL, NULL}};
  cx_register(L, functions);
}
