/* core.newCudaGraph() and core.runAsGraph(who, graph, tensor, work, argument). */
#include "ops/cuda_graph.h"

#include "binding/state.h"

enum { GRAPH = 2, TENSOR, WORK, ARGUMENT };

static const char type_name[] = "cudnnx.CudaGraph";

/* A finalizer's work would be captured too, so the collector is held during a capture. Near the
 * end of a cycle LuaJIT runs finalizers even then, so the cycle is finished first. */
static int finish_cycle(lua_State *L) {
  bool collecting = cx_collector_is_running(L);
  cx_step_collector_to_end(L);
  if (!collecting) lua_gc(L, LUA_GCSTOP, 0);
  return 0;
}

/* Leaves an error on the stack. */
static cx_status call_work(cx_stream_context *ctx, void *state) {
  lua_State *L = state;
  bool held = cx_is_capturing(&ctx->stream) && cx_collector_is_running(L);
  if (held) lua_gc(L, LUA_GCSTOP, 0);
  lua_settop(L, ARGUMENT);
  lua_pushvalue(L, WORK);
  lua_pushvalue(L, ARGUMENT);
  bool ran = lua_pcall(L, 1, 0, 0) == 0;
  if (held) lua_gc(L, LUA_GCRESTART, 0);
  if (ran) return CX_OK;
  return cx_fail(CX_BAD_INPUT, "%s", lua_isstring(L, -1) ? lua_tostring(L, -1) : "the work failed");
}

/* Does what work(argument) does, on the tensor's GPU, and tells whether a graph did it. */
static int run_as_graph(lua_State *L) {
  cx_call call;
  cx_view view;
  cx_stream_context *ctx;
  cx_settings settings;
  bool launched;
  cx_begin(&call, L);
  lua_settop(L, ARGUMENT);
  cx_cuda_graph *graph = luaL_checkudata(L, GRAPH, type_name);
  cx_read_settings(&call, &settings);
  cx_read_tensor(&call, TENSOR, "tensor", &view);
  luaL_checktype(L, WORK, LUA_TFUNCTION);
  cx_check(&call, cx_context_stream(call.context, view.device, &ctx));
  if (cx_cuda_graph_is_due(graph, ctx, &settings) && lua_cpcall(L, finish_cycle, NULL) != 0)
    graph->warm = false; /* a finalizer raised, and others may still be due */
  call.state->L = L;
  lua_settop(L, ARGUMENT);
  cx_status status = cx_cuda_graph_run(graph, ctx, &settings, call_work, L, &launched);
  if (status != CX_OK && lua_gettop(L) > ARGUMENT) return lua_error(L);
  cx_check(&call, status);
  lua_pushboolean(L, launched);
  return 1;
}

static int collect(lua_State *L) {
  cx_cuda_graph_clear(luaL_checkudata(L, 1, type_name));
  return 0;
}

static int new_graph(lua_State *L) {
  *(cx_cuda_graph *)lua_newuserdata(L, sizeof(cx_cuda_graph)) = (cx_cuda_graph){0};
  if (luaL_newmetatable(L, type_name)) {
    lua_pushcfunction(L, collect);
    lua_setfield(L, -2, "__gc");
  }
  lua_setmetatable(L, -2);
  return 1;
}

void cx_open_cuda_graph(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"newCudaGraph", new_graph}, {"runAsGraph", run_as_graph}, {NULL, NULL}};
  cx_register(L, functions);
}
