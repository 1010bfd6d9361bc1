/* What the raw layer needs in order to call cuDNN through the FFI. */
#include "binding/call.h"

/* The lane of the current device and stream, or NULL where work runs on the CPU engine. */
static cx_stream_context *current_lane(const cx_call *call) {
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
  const cx_stream_context *ctx = current_lane(&call);
  if (ctx) lua_pushinteger(L, ctx->device + 1);
  return ctx != NULL;
}

/* who. Returns the free bytes of the current GPU, or 0 on the CPU engine. */
static int free_bytes(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  cx_stream_context *ctx = current_lane(&call);
  size_t available = 0, total;
  if (ctx) {
    bool switched;
    cx_check(&call, cx_ctx_enter(ctx, &switched));
    cx_status status = CX_DRIVER(ctx->driver, MemGetInfo, &available, &total);
    cx_ctx_leave(ctx, switched);
    cx_check(&call, status);
  }
  lua_pushnumber(L, (lua_Number)available);
  return 1;
}

/* who, a function, its arguments. Returns its result. */
static int call_in_context(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  luaL_checkany(L, 2);
  cx_stream_context *ctx = current_lane(&call);
  bool switched = false;
  if (ctx) cx_check(&call, cx_ctx_enter(ctx, &switched));
  int failed = lua_pcall(L, lua_gettop(L) - 2, 1, 0);
  if (ctx) cx_ctx_leave(ctx, switched);
  if (failed) cx_refuse(&call, "%s", lua_isstring(L, -1) ? lua_tostring(L, -1) : "the call failed");
  return 1;
}

void cx_open_raw(lua_State *L) {
  static const luaL_Reg functions[] = {{"rawDevice", device_number},
                                       {"rawFreeBytes", free_bytes},
                                       {"rawCall", call_in_context},
                                       {NULL, NULL}};
  cx_register(L, functions);
}
