/* A tile's sums, one row of its panel and one value of a nearly fill the vector registers. */
#include "backends/cpu/gemm_kernels.h"

/* NOLINTBEGIN(readability-duplicate-include) */
#define KERNEL baseline
#define TARGET
#define VECTOR_BYTES 16
#ifdef __aarch64__
#define TILE_ROWS 8
#define TILE_VECTORS 3
#else
#define TILE_ROWS 6
#define TILE_VECTORS 2
#endif
#include "backends/cpu/gemm_kernel.inc"

#if defined(__x86_64__) && !defined(CX_NO_AVX)
#define KERNEL avx
#define TARGET __attribute__((target("avx")))
#define VECTOR_BYTES 32
#define TILE_ROWS 6
#define TILE_VECTORS 2
#include "backends/cpu/gemm_kernel.inc"

#define KERNEL avx2
#define TARGET __attribute__((target("avx2,fma")))
#define VECTOR_BYTES 32
#define TILE_ROWS 6
#define TILE_VECTORS 2
#include "backends/cpu/gemm_kernel.inc"

#define KERNEL avx512
#define TARGET __attribute__((target("avx512f,fma")))
#define VECTOR_BYTES 64
#define TILE_ROWS 8
#define TILE_VECTORS 3
#include "backends/cpu/gemm_kernel.inc"
#endif
/* NOLINTEND(readability-duplicate-include) */

const cx_gemm_kernel *cx_gemm_kernel_at(int rank) {
#if defined(__x86_64__) && !defined(CX_NO_AVX)
  if (__builtin_cpu_supports("avx512f") && rank-- == 0) return &avx512;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && rank-- == 0) return &avx2;
  if (__builtin_cpu_supports("avx") && rank-- == 0) return &avx;
#endif
  return rank == 0 ? &baseline : NULL;
}
