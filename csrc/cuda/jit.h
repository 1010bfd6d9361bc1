/* Our own kernels: compiled at first use, kept on disk, and loaded once for each GPU.
 * docs/kernels.md says how to add one. */
#ifndef CX_CUDA_JIT_H
#define CX_CUDA_JIT_H

#include "cuda/stream.h"

enum { CX_MAX_CHOICES = 20 };

/* `template <int...> __global__ void name(one struct)` in a file of csrc/kernels. Make it static
 * const: its address stands for it. */
typedef struct {
  const char *file; /* "kernels/pointwise.cu" */
  const char *name;
  int choice_count; /* its template arguments; 0 for a plain function */
} cx_kernel;

/* One instantiation. Choices past the kernel's count must be zero. */
typedef struct {
  const cx_kernel *kernel;
  int choices[CX_MAX_CHOICES];
} cx_variant;

/* A size that is left out is 1. */
typedef struct {
  unsigned blocks[3], threads[3];
  unsigned shared_bytes; /* dynamic, up to 48 KB */
} cx_grid;

/* Needs a scope. CX_UNSUPPORTED means that nothing was queued, and another way may work: there is
 * no NVRTC, it is too old for this kernel, or the kernel is new and the stream is being captured.
 */
cx_status cx_launch(cx_stream *stream, const cx_variant *variant, const cx_grid *grid,
                    const void *parameters, size_t bytes);
/* The same without the launch, for a choice that must be made beforehand. */
cx_status cx_load_kernel(cx_stream *stream, const cx_variant *variant);

/* False on a machine without NVRTC. It is quick after the first call, and gives no notice. */
bool cx_has_nvrtc(cx_stream *stream);
/* Takes what cx_launch has just returned. True if the CPU engine should do the work instead, of
 * which the user is then told, once. Never true in a capture. */
bool cx_falls_back(const cx_stream *stream, cx_status status);

/* Each open stream holds its GPU's kernels. The last one to let go unloads them. */
void cx_retain_kernels(const cx_device *device);
void cx_release_kernels(const cx_device *device);

/* For CI, which compiles every instantiation: see backends/cuda/families.h. */
typedef struct {
  cx_arena *arena;
  cx_variant *at;
  int count;
} cx_variants;

static inline void cx_add_variant(cx_variants *list, cx_variant variant) {
  CX_APPEND(list->arena, list, variant);
}

#endif
