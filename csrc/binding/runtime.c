/* The library, the GPUs and the lanes, as Lua sees them. */
#include "binding/state.h"
#include "ops/transfer.h"

/* Loads cuDNN, and tells whether there is one: under CUDNNX_DEVICE=cpu there is not. */
static int load(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  cx_check(&call, cx_context_load(call.context));
  lua_pushboolean(L, call.context->runtime.cudnn != NULL);
  return 1;
}

/* The loaded cuDNN's path, cudnnGetVersion, major, minor and patch; or nothing. */
static int library(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  const cx_cudnn *cudnn = call.context->runtime.cudnn;
  if (!cudnn) return 0;
  lua_pushstring(L, cudnn->path);
  lua_pushnumber(L, (double)cudnn->reported_version);
  lua_pushinteger(L, cudnn->major);
  lua_pushinteger(L, cudnn->minor);
  lua_pushinteger(L, cudnn->patch);
  return 5;
}

static cx_stream_context *gpu_lane(const cx_call *call) {
  int device;
  cx_stream_context *ctx;
  cx_check(call, cx_context_gpu(call->context, &device));
  cx_check(call, cx_context_stream(call->context, device, &ctx));
  return ctx;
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
  cx_check(&call, cx_context_set_gpu(call.context, number - 1));
  return 0;
}

/* A flag: while it is set, the CPU engine takes host tensors and new ones. */
static int prefer_cpu(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  call.context->prefer_cpu = lua_toboolean(L, 1);
  return 0;
}

static int handle(lua_State *L) {
  cx_call call;
  cx_scope scope;
  cx_begin(&call, L);
  cx_check(&call, cx_scope_begin(&scope, gpu_lane(&call)));
  cx_check(&call, cx_scope_end(&scope, cx_ctx_open_handle(scope.ctx)));
  lua_pushlightuserdata(L, scope.ctx->handle);
  return 1;
}

/* The least size, or nothing. Gives the current stream's workspace and its size. */
static int workspace(lua_State *L) {
  cx_call call;
  cx_scope scope;
  cx_begin(&call, L);
  int64_t bytes =
      lua_isnoneornil(L, 1) ? 0 : cx_read_integer(&call, 1, "the size", 0, CX_MAX_ELEMENTS);
  cx_check(&call, cx_scope_begin(&scope, gpu_lane(&call)));
  cx_check(&call, cx_scope_end(&scope, cx_ctx_reserve_workspace(scope.ctx, (size_t)bytes)));
  lua_pushlightuserdata(L, scope.ctx->workspace.data);
  lua_pushnumber(L, (double)scope.ctx->workspace.bytes);
  return 2;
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

static int release_memory(lua_State *L) {
  return act(L, cx_context_release_memory);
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
                                       {"handle", handle},
                                       {"workspace", workspace},
                                       {"synchronize", synchronize},
                                       {"releaseMemory", release_memory},
                                       {"reset", reset},
                                       {NULL, NULL}};
  cx_register(L, functions);
}
