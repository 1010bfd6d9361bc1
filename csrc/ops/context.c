#include "ops/context.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

typedef cx_status (*lane_action)(cx_stream_context *ctx);

static cx_status act_on(cx_stream_context *ctx, lane_action action) {
  bool switched;
  CX_TRY(cx_ctx_enter(ctx, &switched));
  cx_status status = action(ctx);
  cx_ctx_leave(ctx, switched);
  return status;
}

static cx_status act_on_all(cx_context *context, lane_action action) {
  if (context->loaded) CX_TRY(act_on(&context->cpu, action));
  for (int i = 0; i < context->lane_count; i++) CX_TRY(act_on(context->lanes[i], action));
  return CX_OK;
}

/* Inside act_on, a greater depth means that an operation is using the ctx. */
static bool is_idle(const cx_stream_context *ctx) {
  return ctx->depth == 1;
}

static cx_status release_memory(cx_stream_context *ctx) {
  if (!ctx->workspace_in_use) cx_ctx_release_workspace(ctx);
  cx_ctx_release_spare_buffers(ctx);
  return CX_OK;
}

static cx_status reset(cx_stream_context *ctx) {
  if (!is_idle(ctx)) return CX_OK;
  CX_TRY(cx_ctx_synchronize(ctx));
  cx_cache_clear(&ctx->replays);
  cx_cache_clear(&ctx->plans);
  cx_cache_clear(&ctx->descriptors);
  return release_memory(ctx);
}

static void reclaim(void *owner) {
  cx_context *context = owner;
  if (context->host.collect_garbage) context->host.collect_garbage(context->host.self);
  (void)act_on_all(context, release_memory);
}

static void start(cx_context *context, cx_runtime runtime) {
  context->runtime = runtime;
  cx_ctx_open_cpu(&context->cpu);
  context->cpu.reclaim = reclaim;
  context->cpu.owner = context;
  context->loaded = true;
}

cx_status cx_context_load(cx_context *context) {
  if (context->loaded) return CX_OK;
  cx_runtime runtime;
  CX_TRY(cx_load(&runtime));
  start(context, runtime);
  return CX_OK;
}

void cx_context_load_as_cpu(cx_context *context) {
  if (!context->loaded) start(context, (cx_runtime){.policy = CX_DEVICE_CPU});
}

void cx_context_close(cx_context *context) {
  while (context->lane_count > 0) {
    cx_stream_context *ctx = context->lanes[--context->lane_count];
    cx_ctx_close(ctx);
    free(ctx);
  }
  if (context->loaded) cx_ctx_close(&context->cpu);
}

static cx_status seek_gpu(cx_context *context) {
  if (context->gpu_sought) return CX_OK;
  CX_TRY(cx_context_load(context));
  if (context->runtime.policy == CX_DEVICE_CPU)
    cx_set_message("CUDNNX_DEVICE is cpu");
  else
    CX_TRY(cx_driver_open(&context->driver));
  if (!context->driver && context->runtime.policy == CX_DEVICE_GPU)
    return cx_fail(CX_FAILED,
                   "CUDNNX_DEVICE is gpu, but there is no GPU: %s. Run `cudnnx doctor`, or unset "
                   "the variable to use the CPU engine",
                   cx_message());
  if (!context->driver)
    (void)snprintf(context->no_gpu_reason, sizeof context->no_gpu_reason, "%s", cx_message());
  context->gpu_sought = true;
  return CX_OK;
}

static cx_status require_gpu(cx_context *context) {
  CX_TRY(seek_gpu(context));
  if (context->driver) return CX_OK;
  return cx_fail(CX_FAILED,
                 "there is no GPU to use: %s. Keep tensors on the cpu, or run `cudnnx doctor`",
                 context->no_gpu_reason);
}

cx_status cx_context_gpu(cx_context *context, int *device) {
  CX_TRY(require_gpu(context));
  const cx_host *host = &context->host;
  *device = host->current_device ? host->current_device(host->self) : -1;
  if (*device < 0) *device = context->device;
  return CX_OK;
}

cx_status cx_context_device(cx_context *context, int *device) {
  CX_TRY(seek_gpu(context));
  *device = CX_HOST;
  return context->driver && !context->prefer_cpu ? cx_context_gpu(context, device) : CX_OK;
}

static cx_status check_gpu(cx_context *context, int device) {
  CX_TRY(require_gpu(context));
  if (device >= 0 && device < context->driver->gpu_count) return CX_OK;
  return cx_fail(CX_BAD_INPUT, "there is no gpu %d: this process sees %d", device + 1,
                 context->driver->gpu_count);
}

cx_status cx_context_set_gpu(cx_context *context, int device) {
  CX_TRY(check_gpu(context, device));
  context->device = device;
  return CX_OK;
}

static cx_status open_lane(cx_context *context, int device, CUstream stream,
                           cx_stream_context **ctx) {
  CX_TRY(check_gpu(context, device));
  CX_TRY(cx_driver_check_fork(context->driver));
  if (context->lane_count == CX_MAX_STREAMS)
    return cx_fail(CX_FAILED, "one Lua state can use at most %d streams", CX_MAX_STREAMS);
  cx_stream_context *opened = malloc(sizeof *opened);
  if (!opened) return cx_fail(CX_NO_MEMORY, "out of host memory");
  cx_status status =
      cx_ctx_open_gpu(opened, context->driver, context->runtime.cudnn, device, stream);
  if (status != CX_OK) {
    free(opened);
    return status;
  }
  opened->has_company = context->host.current_stream != NULL;
  opened->reclaim = reclaim;
  opened->owner = context;
  *ctx = context->lanes[context->lane_count++] = opened;
  return CX_OK;
}

cx_status cx_context_stream(cx_context *context, int device, cx_stream_context **ctx) {
  if (device == CX_HOST) {
    *ctx = &context->cpu;
    return cx_context_load(context);
  }
  const cx_host *host = &context->host;
  CUstream stream = host->current_stream ? host->current_stream(host->self, device) : NULL;
  for (int i = 0; i < context->lane_count; i++) {
    *ctx = context->lanes[i];
    if ((*ctx)->device == device && (*ctx)->home_stream == stream) return CX_OK;
  }
  return open_lane(context, device, stream, ctx);
}

static void give_notice_once(const cx_context *context) {
  static atomic_flag given = ATOMIC_FLAG_INIT;
  if (atomic_flag_test_and_set(&given)) return;
  (void)fprintf(stderr,
                "cudnnx: no GPU (%s), so this runs on the CPU. CUDNNX_DEVICE=cpu hides this.\n",
                context->no_gpu_reason);
}

cx_status cx_context_compute_stream(cx_context *context, int device, cx_stream_context **ctx) {
  if (device == CX_HOST) {
    CX_TRY(cx_context_device(context, &device));
    if (!context->driver && context->runtime.policy == CX_DEVICE_AUTO) give_notice_once(context);
  }
  return cx_context_stream(context, device, ctx);
}

bool cx_context_is_capturing(const cx_context *context) {
  for (int i = 0; i < context->lane_count; i++)
    if (cx_ctx_is_capturing(context->lanes[i])) return true;
  return false;
}

cx_status cx_context_synchronize(cx_context *context) {
  return act_on_all(context, cx_ctx_synchronize);
}

cx_status cx_context_release_memory(cx_context *context) {
  return act_on_all(context, release_memory);
}

cx_status cx_context_reset(cx_context *context) {
  return act_on_all(context, reset);
}
