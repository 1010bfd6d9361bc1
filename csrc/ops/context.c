#include "ops/context.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static cx_status read_policy(cx_context *context) {
  if (!context->policy_known) CX_TRY(cx_read_device_policy(&context->policy));
  context->policy_known = true;
  return CX_OK;
}

cx_status cx_context_load_cudnn(cx_context *context) {
  cx_runtime runtime;
  CX_TRY(read_policy(context));
  if (context->cudnn || context->policy == CX_DEVICE_CPU) return CX_OK;
  CX_TRY(cx_load(&runtime));
  context->cudnn = runtime.cudnn;
  return CX_OK;
}

void cx_context_use_cpu(cx_context *context) {
  if (!context->policy_known) context->policy = CX_DEVICE_CPU;
  context->policy_known = true;
}

static cx_status create_stream(const cx_device *device, bool non_blocking, CUstream *handle) {
  enum { CU_STREAM_DEFAULT = 0, CU_STREAM_NON_BLOCKING = 1 };
  bool pushed;
  CX_TRY(cx_device_enter(device, &pushed));
  cx_status status =
      CX_CUDA(StreamCreate, handle, non_blocking ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT);
  cx_device_leave(pushed);
  return status;
}

static void destroy_stream(const cx_device *device, CUstream handle) {
  bool pushed;
  if (cx_device_enter(device, &pushed) != CX_OK) return;
  cx_cuda->StreamDestroy(handle);
  cx_device_leave(pushed);
}

/* A GPU's default stream is opened before its others, and so keeps its context alive for them. */
void cx_context_close(cx_context *context) {
  while (context->stream_count > 0) {
    cx_stream_context *ctx = context->streams[--context->stream_count];
    cx_device device = ctx->stream.device;
    CUstream handle = ctx->stream.home;
    cx_close_stream_context(ctx);
    if (context->stream_numbers[context->stream_count]) destroy_stream(&device, handle);
    free(ctx);
  }
}

static cx_status seek_gpu(cx_context *context) {
  if (context->gpu_sought) return CX_OK;
  CX_TRY(read_policy(context));
  if (context->policy == CX_DEVICE_CPU)
    cx_set_message("CUDNNX_DEVICE is cpu");
  else
    CX_TRY(cx_driver_open(&context->driver));
  if (!context->driver && context->policy == CX_DEVICE_GPU)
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
  const cx_cutorch *cutorch = &context->cutorch;
  *device = cutorch->current_device ? cutorch->current_device(cutorch->self) : -1;
  if (*device < 0) *device = context->device;
  return CX_OK;
}

cx_status cx_context_device(cx_context *context, int *device) {
  CX_TRY(seek_gpu(context));
  *device = CX_HOST;
  return context->driver && !context->prefer_cpu ? cx_context_gpu(context, device) : CX_OK;
}

cx_status cx_context_check_gpu(cx_context *context, int device) {
  CX_TRY(require_gpu(context));
  if (device >= 0 && device < context->driver->gpu_count) return CX_OK;
  return cx_fail(CX_BAD_INPUT, "there is no gpu %d: this process sees %d", device + 1,
                 context->driver->gpu_count);
}

static cx_status open_stream(cx_context *context, int device, CUstream handle,
                             cx_stream_context **ctx) {
  if (device != CX_HOST) CX_TRY(cx_context_check_gpu(context, device));
  if (context->stream_count == CX_COUNT(context->streams))
    return cx_fail(CX_FAILED, "one Lua state can use at most %d streams", CX_MAX_STREAMS);
  cx_stream_context *opened = malloc(sizeof *opened);
  if (!opened) return cx_fail(CX_NO_MEMORY, "out of host memory");
  cx_status status = cx_open_stream_context(opened, device, handle, &context->collector);
  if (status != CX_OK) {
    free(opened);
    return status;
  }
  opened->shared_with_cutorch = context->cutorch.current_stream != NULL;
  *ctx = context->streams[context->stream_count++] = opened;
  return CX_OK;
}

/* The operation that is waiting for memory may be halfway through a plan or a cache. Lua may
 * swallow a finalizer's error, so this one is printed too. */
static cx_status refuse_finalizer(cx_context *context) {
  cx_set_message("a finalizer (__gc) may only free tensors while cudnnx is collecting garbage to "
                 "make room, so its operation was not run");
  if (!context->told_finalizers) (void)fprintf(stderr, "cudnnx: %s\n", cx_message());
  context->told_finalizers = true;
  return CX_BAD_INPUT;
}

static cx_status begin_work(cx_context *context, cx_stream_context **ctx) {
  if (context->collector.running) return refuse_finalizer(context);
  /* First, since work on a GPU borrows host memory too. */
  return context->stream_count ? CX_OK : open_stream(context, CX_HOST, NULL, ctx);
}

static cx_status borrow_stream(cx_context *context, int device, CUstream handle,
                               cx_stream_context **ctx) {
  for (int i = 0; i < context->stream_count; i++) {
    *ctx = context->streams[i];
    if (cx_ordinal(*ctx) == device && (*ctx)->stream.home == handle) return CX_OK;
  }
  return open_stream(context, device, handle, ctx);
}

cx_status cx_context_numbered_stream(cx_context *context, int device, int number,
                                     cx_stream_context **ctx) {
  CX_TRY(begin_work(context, ctx));
  for (int i = 0; number && i < context->stream_count; i++) {
    *ctx = context->streams[i];
    if (cx_ordinal(*ctx) == device && context->stream_numbers[i] == number) return CX_OK;
  }
  CX_TRY(borrow_stream(context, device, NULL, ctx));
  if (number == 0) return CX_OK;
  const cx_device *gpu = &(*ctx)->stream.device;
  CUstream handle;
  CX_TRY(create_stream(gpu, context->non_blocking[number], &handle));
  cx_status status = open_stream(context, device, handle, ctx);
  if (status == CX_OK)
    context->stream_numbers[context->stream_count - 1] = number;
  else
    destroy_stream(gpu, handle);
  return status;
}

cx_status cx_context_stream(cx_context *context, int device, cx_stream_context **ctx) {
  if (context->stream_number && device != CX_HOST)
    return cx_context_numbered_stream(context, device, context->stream_number, ctx);
  CX_TRY(begin_work(context, ctx));
  const cx_cutorch *cutorch = &context->cutorch;
  bool chosen = device != CX_HOST && cutorch->current_stream;
  CUstream handle = chosen ? cutorch->current_stream(cutorch->self, device) : NULL;
  return borrow_stream(context, device, handle, ctx);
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
    if (!context->driver && context->policy == CX_DEVICE_AUTO) give_notice_once(context);
  }
  return cx_context_stream(context, device, ctx);
}

bool cx_context_is_capturing(const cx_context *context) {
  for (int i = 0; i < context->stream_count; i++)
    if (cx_is_capturing(&context->streams[i]->stream)) return true;
  return false;
}

cx_status cx_context_synchronize(cx_context *context) {
  for (int i = 0; i < context->stream_count; i++) {
    cx_scope scope;
    CX_TRY(cx_scope_begin(&scope, &context->streams[i]->stream));
    CX_TRY(cx_scope_end(&scope, cx_stream_drain(scope.stream)));
  }
  return CX_OK;
}

cx_status cx_context_reset(cx_context *context) {
  if (context->collector.running) return refuse_finalizer(context);
  for (int i = 0; i < context->stream_count; i++) {
    CX_TRY(cx_clear_caches(context->streams[i]));
    cx_empty_cache(cx_ordinal(context->streams[i]));
    cx_reset_peak_memory(cx_ordinal(context->streams[i]));
  }
  return CX_OK;
}
