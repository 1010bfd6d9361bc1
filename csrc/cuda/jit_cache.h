/* Compiled kernels on disk, a file each. A miss only costs a compilation. */
#ifndef CX_CUDA_JIT_CACHE_H
#define CX_CUDA_JIT_CACHE_H

#include <stdint.h>

#include "base/arena.h"

typedef struct {
  const char *symbol; /* the kernel's name in the code */
  const char *code;   /* a cubin, or PTX with its final zero */
  size_t bytes;
} cx_image;

/* NULL when there is none to use. */
const char *cx_kernel_folder(cx_arena *arena);

bool cx_read_image(cx_arena *arena, const char *folder, uint64_t key, cx_image *image);
void cx_write_image(cx_arena *arena, const char *folder, uint64_t key, const cx_image *image);

#endif
