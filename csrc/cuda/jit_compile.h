/* A kernel's machine code: from the disk cache, or else from NVRTC. */
#ifndef CX_CUDA_JIT_COMPILE_H
#define CX_CUDA_JIT_COMPILE_H

#include "cuda/jit.h"
#include "cuda/jit_cache.h"
#include "loader/nvrtc.h"

typedef struct {
  const char *name, *text;
} cx_source;

/* The files of csrc/kernels, which the build embeds, and then a null name. */
extern const cx_source cx_kernel_sources[];

/* What NVRTC is given besides the target, and then NULL. */
extern const char *const cx_kernel_options[];

/* As C++ names it: "map<3,0,1>". */
const char *cx_variant_name(cx_arena *arena, const cx_variant *variant);

/* Needs the process lock. CX_UNSUPPORTED if this NVRTC is too old for the kernel. */
cx_status cx_find_image(cx_arena *arena, const cx_nvrtc *nvrtc, const cx_variant *variant,
                        cx_image *image);

#endif
