/* The packed product, compiled once for each width of vector. */
#ifndef CX_BACKENDS_CPU_GEMM_KERNELS_H
#define CX_BACKENDS_CPU_GEMM_KERNELS_H

#include "backends/cpu/gemm.h"

/* A packed block of b has so many rows of so many bytes. It lies on the stack, and in half of a
 * small second-level cache. The width is a whole number of every kernel's panels. */
enum { CX_BLOCK_TERMS = 256, CX_BLOCK_BYTES = 960 };

/* Some rows and columns of c, no wider than a packed block. */
typedef struct {
  int64_t row, rows, column, columns;
} cx_gemm_block;

typedef void (*cx_block_product)(const cx_product *, const cx_gemm_epilogue *, cx_gemm_block);

typedef struct {
  int tile_rows, tile_bytes; /* the part of c that registers hold */
  cx_block_product multiply_float, multiply_double;
} cx_gemm_kernel;

/* The kernels that this processor can run, with the fastest at rank 0. NULL after the last. */
const cx_gemm_kernel *cx_gemm_kernel_at(int rank);

static inline int64_t cx_row_step(cx_matrix matrix) {
  return matrix.transposed ? 1 : matrix.pitch;
}

static inline int64_t cx_column_step(cx_matrix matrix) {
  return matrix.transposed ? matrix.pitch : 1;
}

#endif
