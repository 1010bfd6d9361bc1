/* core.newRecording() and core.replay(who, recording, tensor, work, argument). */
#include "backends/cudnn/recording.h"

#include <stdio.h>

#include "binding/call.h"
#include "binding/collector.h"

enum { RECORDING = 2, TENSOR, WORK, ARGUMENT };

static const char type_name[] = "cudnnx.Recording";

typedef struct {
  cx_recording recording;
  cx_settings settings; /* the settings that the work last ran under */
  bool rehearsed;
  bool refused; /* a capture failed, and would again until something changes */
} replay_state;

static bool same_plans(const cx_settings *a, const cx_settings *b) {
  return a->workspace_limit == b->workspace_limit && a->api == b->api &&
         a->benchmark == b->benchmark && a->fastest == b->fastest &&
         a->deterministic == b->deterministic && a->allow_tf32 == b->allow_tf32 &&
         a->half_arithmetic == b->half_arithmetic;
}

static bool is_unchanged(const replay_state *state, const cx_settings *settings,
                         const cx_stream_context *ctx) {
  return same_plans(settings, &state->settings) && cx_recording_is_current(&state->recording, ctx);
}

/* A graph writes to the first temporaries, which an operation that was interrupted may hold. */
static bool is_ready(const replay_state *state, const cx_settings *settings,
                     const cx_stream_context *ctx) {
  return is_unchanged(state, settings, ctx) && state->rehearsed && !state->refused &&
         cx_can_record(ctx) && ctx->temporaries.used == 0;
}

/* Work from a finalizer would be captured too, so the collector waits. */
static bool run_uninterrupted(lua_State *L) {
  bool collecting = cx_collector_is_running(L);
  lua_gc(L, LUA_GCSTOP, 0);
  lua_pushvalue(L, WORK);
  lua_pushvalue(L, ARGUMENT);
  bool ran = lua_pcall(L, 1, 0, 0) == 0;
  if (collecting) lua_gc(L, LUA_GCRESTART, 0);
  return ran;
}

static cx_status capture(lua_State *L, cx_recording *recording, cx_stream_context *ctx) {
  CX_TRY(cx_recording_begin(ctx));
  bool ran = run_uninterrupted(L);
  cx_status status = cx_recording_end(recording, ctx, ran);
  if (ran) return status;
  return cx_fail(CX_FAILED, "%s", lua_isstring(L, -1) ? lua_tostring(L, -1) : "the work failed");
}

/* Not being able to capture is no error: it leaves the state without a graph. */
static cx_status launch(lua_State *L, replay_state *state, cx_stream_context *ctx) {
  bool switched;
  CX_TRY(cx_ctx_enter(ctx, &switched));
  if (!state->recording.launcher) state->refused = capture(L, &state->recording, ctx) != CX_OK;
  if (state->refused && state->settings.verbose)
    (void)fprintf(stderr, "cudnnx: running without a CUDA graph: %s\n", cx_message());
  cx_status status = state->refused ? CX_OK : cx_recording_launch(&state->recording, ctx);
  cx_ctx_leave(ctx, switched);
  return status;
}

/* Does what work(argument) does, on the tensor's GPU, and tells whether a graph did it.
 * `work` must make the same calls each time, on tensors that stay where they are. */
static int replay(lua_State *L) {
  cx_call call;
  cx_view view;
  cx_stream_context *ctx;
  cx_settings settings;
  cx_begin(&call, L);
  lua_settop(L, ARGUMENT);
  replay_state *state = luaL_checkudata(L, RECORDING, type_name);
  cx_read_settings(&call, &settings);
  cx_read_tensor(&call, TENSOR, "tensor", &view);
  luaL_checktype(L, WORK, LUA_TFUNCTION);
  cx_check(&call, cx_context_stream(call.context, view.device, &ctx));

  bool ready = is_ready(state, &settings, ctx);
  /* Near the end of a cycle, LuaJIT runs finalizers even though its collector is stopped. */
  if (ready && !state->recording.launcher)
    ready = cx_finish_collector_cycle(call.state, L) && is_ready(state, &settings, ctx);
  if (!is_unchanged(state, &settings, ctx)) state->refused = false;
  state->settings = settings;
  if (ready) cx_check(&call, launch(L, state, ctx));
  bool launched = ready && !state->refused;
  if (!launched) {
    cx_recording_rehearse(&state->recording, ctx);
    state->rehearsed = false; /* and stays so if the work raises */
    lua_pushvalue(L, WORK);
    lua_pushvalue(L, ARGUMENT);
    lua_call(L, 1, 0);
    state->rehearsed = true;
  }
  lua_pushboolean(L, launched);
  return 1;
}

static int collect(lua_State *L) {
  replay_state *state = luaL_checkudata(L, 1, type_name);
  cx_recording_clear(&state->recording);
  return 0;
}

static int new_recording(lua_State *L) {
  replay_state *state = lua_newuserdata(L, sizeof *state);
  *state = (replay_state){0};
  if (luaL_newmetatable(L, type_name)) {
    lua_pushcfunction(L, collect);
    lua_setfield(L, -2, "__gc");
  }
  lua_setmetatable(L, -2);
  return 1;
}

void cx_open_recording(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"newRecording", new_recording}, {"replay", replay}, {NULL, NULL}};
  cx_register(L, functions);
}
