/* Primary contexts, and each thread's stack of current ones. */
#include "driver.h"

enum { MAX_DEPTH = 32 };

static _Thread_local sim_context *stack[MAX_DEPTH];
static _Thread_local int depth;

sim_context *current_context(void) {
  return depth && !driver_gone() ? stack[depth - 1] : NULL;
}

static int check_context(const sim_context *context) {
  for (int i = 0; i < gpu_count; i++)
    if (context == &gpus[i] && context->retains) return 0;
  return misuse(CU_INVALID_CONTEXT, "not a live context");
}

SIM_EXPORT int cuDevicePrimaryCtxRetain(sim_context **context, int device) {
  ENTER(NEEDS_INIT);
  TRY(check_device(device));
  *context = &gpus[device];
  gpus[device].retains++;
  tally(LIVE, "contexts", 1);
  return 0;
}

static int release_context(int device) {
  TRY(check_device(device));
  sim_context *context = &gpus[device];
  if (!context->retains) return misuse(CU_INVALID_CONTEXT, "released more often than retained");
  tally(LIVE, "contexts", -1);
  if (--context->retains) return 0;
  (void)finish_context(context);
  unload_modules(context);
  context->poison = 0;
  context->peers = 0;
  for (int i = 0; i < gpu_count; i++) gpus[i].peers &= ~(1U << device);
  return 0;
}

SIM_EXPORT int cuDevicePrimaryCtxRelease(int device) {
  ENTER(NEEDS_INIT | RELEASES);
  return release_context(device);
}

SIM_EXPORT int cuDevicePrimaryCtxRelease_v2(int device) {
  ENTER(NEEDS_INIT | RELEASES);
  TRY(needs_version(11000));
  return release_context(device);
}

SIM_EXPORT int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) {
  ENTER(NEEDS_INIT);
  TRY(check_device(device));
  *flags = 0;
  *active = gpus[device].retains > 0;
  return 0;
}

SIM_EXPORT int cuCtxGetCurrent(sim_context **context) {
  ENTER(NEEDS_INIT);
  *context = current_context();
  return 0;
}

SIM_EXPORT int cuCtxSetCurrent(sim_context *context) {
  ENTER(NEEDS_INIT);
  if (context) TRY(check_context(context));
  if (depth) depth--;
  if (context) stack[depth++] = context;
  return 0;
}

SIM_EXPORT int cuCtxPushCurrent_v2(sim_context *context) {
  ENTER(NEEDS_INIT);
  TRY(check_context(context));
  if (depth == MAX_DEPTH) return misuse(CU_INVALID_VALUE, "contexts are pushed and never popped");
  stack[depth++] = context;
  return 0;
}

SIM_EXPORT int cuCtxPopCurrent_v2(sim_context **context) {
  ENTER(NEEDS_INIT | RELEASES);
  if (!depth) return misuse(CU_INVALID_CONTEXT, "no context is current");
  depth--;
  if (context) *context = stack[depth];
  return 0;
}

SIM_EXPORT int cuCtxGetDevice(int *device) {
  ENTER(NEEDS_INIT);
  if (!depth) return CU_INVALID_CONTEXT;
  *device = stack[depth - 1]->ordinal;
  return 0;
}

SIM_EXPORT int cuCtxSynchronize(void) {
  ENTER(NEEDS_CONTEXT);
  return synchronize_context();
}

static bool can_reach(int device, int peer) {
  return device != peer && sim_setting("SIM_PEER_ACCESS", 1) != 0;
}

SIM_EXPORT int cuDeviceCanAccessPeer(int *possible, int device, int peer) {
  ENTER(NEEDS_INIT);
  TRY(check_device(device));
  TRY(check_device(peer));
  *possible = can_reach(device, peer);
  return 0;
}

/* Access is one way: from the current context to the peer's memory. */
SIM_EXPORT int cuCtxEnablePeerAccess(const sim_context *peer, unsigned flags) {
  ENTER(NEEDS_CONTEXT);
  TRY(check_context(peer));
  sim_context *own = current_context();
  if (flags || peer == own) return misuse(CU_INVALID_VALUE, "flags, or the current context");
  if (!can_reach(own->ordinal, peer->ordinal)) return CU_PEER_ACCESS_UNSUPPORTED;
  if (own->peers >> peer->ordinal & 1) return CU_PEER_ACCESS_ALREADY_ENABLED;
  own->peers |= 1U << peer->ordinal;
  return 0;
}

SIM_EXPORT int cuCtxDisablePeerAccess(const sim_context *peer) {
  ENTER(NEEDS_CONTEXT);
  TRY(check_context(peer));
  sim_context *own = current_context();
  if (!(own->peers >> peer->ordinal & 1)) return CU_PEER_ACCESS_NOT_ENABLED;
  TRY(finish_context(own));
  own->peers &= ~(1U << peer->ordinal);
  return 0;
}

/* The ordinal of the calling thread's GPU, or -1, without counting as a call. */
SIM_EXPORT int simCurrentDevice(void) {
  return depth ? stack[depth - 1]->ordinal : -1;
}
