/* What the raw layer needs in order to call cuDNN through the FFI. */
#include "binding/call.h"

/* The context of the current device and stream, or NULL where work runs on the CPU engine. */
static cx_stream_context *current_stream(const cx_call *call) {
  int device;
  cx_stream_context *ctx = NULL;
  cx_check(call, cx_context_device(call->context, &device));
  if (device != CX_HOST) cx_check(call, cx_context_stream(call->context, device, &ctx));
  return ctx;
}

/* who. Returns cutorch's number for the current GPU, or nothing. */
static int device_number(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  const cx_stream_context *ctx = current_stream(&call);
  if (ctx) lua_pushinteger(L, cx_ordinal(ctx) + 1);
  return ctx != NULL;
}

/* who. Returns the free bytes of the current GPU, with those that are cached, or 0 on the CPU
 * engine. */
static int free_bytes(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  cx_stream_context *ctx = current_stream(&call);
  size_t available = 0;
  if (ctx) {
    cx_check(&call, cx_device_free_bytes(&ctx->stream.device, &available));
    available += cx_reusable_bytes(cx_ordinal(ctx));
  }
  lua_pushnumber(L, (lua_Number)available);
  return 1;
}

/* who. Returns cuDNN's handle for the current GPU and stream. */
static int handle(lua_State *L) {
  cx_call call;
  cx_scope scope;
  cx_stream_context *ctx;
  int device;
  cx_begin(&call, L);
  cx_check(&call, cx_context_gpu(call.context, &device));
  cx_check(&call, cx_context_stream(call.context, device, &ctx));
  cx_check(&call, cx_scope_begin(&scope, &ctx->stream));
  cx_check(&call, cx_scope_end(&scope, cx_open_cudnn(ctx)));
  lua_pushlightuserdata(L, ctx->handle);
  return 1;
}

/* who, a function, its arguments. Returns its result. */
static int call_in_context(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  luaL_checkany(L, 2);
  cx_stream_context *ctx = current_stream(&call);
  bool pushed = false;
  if (ctx) cx_check(&call, cx_device_enter(&ctx->stream.device, &pushed));
  int failed = lua_pcall(L, lua_gettop(L) - 2, 1, 0);
  cx_device_leave(pushed);
  if (failed) cx_refuse(&call, "%s", lua_isstring(L, -1) ? lua_tostring(L, -1) : "the call failed");
  return 1;
}

void cx_open_raw(lua_State *L) {
  static const luaL_Reg functions[] = {{"rawDevice", device_number},
                                       {"rawFreeBytes", free_bytes},
                                       {"handle", handle},
                                       {"rawCall", call_in_context},
                                       {NULL, NULL}};
  cx_register(L, functions);
}
