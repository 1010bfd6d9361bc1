#include "cuda/jit.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/os.h"
#include "cuda/jit_compile.h"

enum { BUCKET_BITS = 8 };

typedef struct loaded {
  cx_variant variant;
  struct loaded *next;
  CUfunction function; /* NULL if NVRTC is too old for it */
  CUmodule module;
  char refusal[];
} loaded;

/* Changed under the process lock. While a stream is open its GPU's lists only grow, at their heads,
 * so reading them needs no lock. */
static struct {
  _Atomic(loaded *) buckets[1 << BUCKET_BITS];
  int streams;
} gpus[CX_MAX_GPUS];

static _Atomic(loaded *) *bucket_of(const cx_stream *stream, const cx_variant *variant) {
  uint64_t hash = (uintptr_t)variant->kernel;
  for (int i = 0; i < variant->kernel->choice_count; i++)
    hash = hash * 31 + (unsigned)variant->choices[i];
  hash *= UINT64_C(0x9e3779b97f4a7c15);
  return &gpus[stream->device.ordinal].buckets[hash >> (64 - BUCKET_BITS)];
}

static const loaded *look_up(const cx_stream *stream, const cx_variant *variant) {
  const loaded *each = atomic_load_explicit(bucket_of(stream, variant), memory_order_acquire);
  while (each && (each->variant.kernel != variant->kernel ||
                  memcmp(each->variant.choices, variant->choices, sizeof variant->choices) != 0))
    each = each->next;
  return each;
}

static cx_status open_nvrtc(const cx_stream *stream, const cx_nvrtc **nvrtc) {
  return cx_nvrtc_open(cx_cuda->version, stream->gpu.capability, nvrtc);
}

bool cx_has_nvrtc(cx_stream *stream) {
  if (!stream->sought_nvrtc) {
    const cx_nvrtc *nvrtc;
    cx_status status = open_nvrtc(stream, &nvrtc); /* a launch reports any other failure */
    stream->lacks_nvrtc = status == CX_UNSUPPORTED;
    stream->sought_nvrtc = status == CX_OK || stream->lacks_nvrtc;
  }
  return !stream->lacks_nvrtc;
}

static cx_status load_image(const cx_image *image, loaded *entry) {
  CX_TRY(CX_CUDA(ModuleLoadData, &entry->module, image->code));
  cx_status status = CX_CUDA(ModuleGetFunction, &entry->function, entry->module, image->symbol);
  if (status != CX_OK) cx_cuda->ModuleUnload(entry->module);
  return status;
}

static cx_status add(cx_arena *arena, const cx_stream *stream, const cx_variant *variant) {
  const cx_nvrtc *nvrtc;
  cx_image image;
  CX_TRY(open_nvrtc(stream, &nvrtc));
  cx_status status = cx_find_image(arena, nvrtc, variant, &image);
  if (status != CX_OK && status != CX_UNSUPPORTED) return status;
  const char *refusal = status == CX_OK ? "" : cx_message();
  loaded *entry = calloc(1, sizeof *entry + strlen(refusal) + 1);
  if (!entry) return cx_fail(CX_NO_MEMORY, "out of host memory");
  memcpy(entry->refusal, refusal, strlen(refusal) + 1);
  status = status == CX_OK ? load_image(&image, entry) : CX_OK;
  if (status != CX_OK) {
    free(entry);
    return status;
  }
  entry->variant = *variant;
  entry->next = *bucket_of(stream, variant);
  *bucket_of(stream, variant) = entry;
  return CX_OK;
}

/* Loading may wait for the GPU, which would void another thread's capture: hence the lock. */
static cx_status add_once(const cx_stream *stream, const cx_variant *variant) {
  cx_arena arena = {0};
  cx_process_lock();
  cx_status status = look_up(stream, variant) ? CX_OK : add(&arena, stream, variant);
  cx_process_unlock();
  cx_arena_release(&arena);
  return status;
}

static cx_status find(cx_stream *stream, const cx_variant *variant, CUfunction *function) {
  const loaded *found = look_up(stream, variant);
  if (!found) {
    if (cx_is_capturing(stream))
      return cx_fail(CX_UNSUPPORTED, "the kernel %s was not loaded before the capture",
                     variant->kernel->name);
    cx_status status = add_once(stream, variant);
    if (status == CX_NO_MEMORY) { /* code needs room on the GPU too */
      cx_reclaim_memory(stream->device.ordinal, stream->collector);
      status = add_once(stream, variant);
    }
    CX_TRY(status);
    found = look_up(stream, variant);
  }
  *function = found->function;
  return found->function ? CX_OK : cx_fail(CX_UNSUPPORTED, "%s", found->refusal);
}

cx_status cx_load_kernel(cx_stream *stream, const cx_variant *variant) {
  CUfunction function;
  return find(stream, variant, &function);
}

static unsigned at_least_one(unsigned size) {
  return size ? size : 1;
}

cx_status cx_launch(cx_stream *stream, const cx_variant *variant, const cx_grid *grid,
                    const void *parameters, size_t bytes) {
  CUfunction function;
  CX_TRY(find(stream, variant, &function));
  /* CU_LAUNCH_PARAM_BUFFER_POINTER, CU_LAUNCH_PARAM_BUFFER_SIZE and CU_LAUNCH_PARAM_END */
  void *extra[] = {(void *)1, (void *)parameters, (void *)2, &bytes, NULL};
  const unsigned *blocks = grid->blocks, *threads = grid->threads;
  return CX_CUDA(LaunchKernel, function, at_least_one(blocks[0]), at_least_one(blocks[1]),
                 at_least_one(blocks[2]), at_least_one(threads[0]), at_least_one(threads[1]),
                 at_least_one(threads[2]), grid->shared_bytes, stream->handle, NULL, extra);
}

bool cx_falls_back(const cx_stream *stream, cx_status status) {
  static atomic_flag told = ATOMIC_FLAG_INIT;
  if (status != CX_UNSUPPORTED || cx_is_capturing(stream)) return false;
  if (!atomic_flag_test_and_set(&told))
    (void)fprintf(stderr, "cudnnx: some GPU work runs on the CPU, which is slow, because %s\n",
                  cx_message());
  return true;
}

void cx_retain_kernels(const cx_device *device) {
  cx_process_lock();
  gpus[device->ordinal].streams++;
  cx_process_unlock();
}

static void unload_all(const cx_device *device) {
  bool pushed, reachable = cx_device_enter(device, &pushed) == CX_OK;
  for (int i = 0; i < 1 << BUCKET_BITS; i++)
    for (loaded *each = atomic_exchange(&gpus[device->ordinal].buckets[i], NULL), *next; each;
         each = next) {
      next = each->next;
      if (reachable && each->function) cx_cuda->ModuleUnload(each->module);
      free(each);
    }
  cx_device_leave(pushed);
}

void cx_release_kernels(const cx_device *device) {
  cx_process_lock();
  if (--gpus[device->ordinal].streams == 0) unload_all(device);
  cx_process_unlock();
}
