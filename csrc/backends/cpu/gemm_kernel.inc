/* Defines the cx_gemm_kernel called KERNEL. Its functions have the attribute TARGET, and its tile
 * is TILE_ROWS by TILE_VECTORS vectors of VECTOR_BYTES. */
#include <string.h>

#include "backends/cpu/gemm_kernels.h"

#define PASTE(a, b) a##_##b
#define JOIN(a, b) PASTE(a, b)
#define NAMED(name) JOIN(KERNEL, TYPED(name))

#define CX_TEMPLATE "backends/cpu/gemm_packed.inc"
#include "backends/cpu/for_reals.h"

static const cx_gemm_kernel KERNEL = {TILE_ROWS, (TILE_VECTORS * VECTOR_BYTES),
                                      JOIN(KERNEL, multiply_float), JOIN(KERNEL, multiply_double)};

#undef PASTE
#undef JOIN
#undef NAMED
#undef KERNEL
#undef TARGET
#undef VECTOR_BYTES
#undef TILE_ROWS
#undef TILE_VECTORS
