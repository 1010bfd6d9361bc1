#include "backends/cpu/gemm.h"

#include <string.h>

#include "backends/cpu/blas.h"

/* A BLAS may take 32- or 64-bit integers under the same names. On a little-endian machine, a
 * pointer to the wider serves both. */
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
typedef int32_t fortran_int;
#else
typedef int64_t fortran_int;
#endif

enum { TILE_ROWS = 6, TILE_PACKETS = 2, BLOCK_ROWS = 32 * TILE_ROWS, BLOCK_TERMS = 256 };

/* Some rows and columns of c, and some of the k terms of each. */
typedef struct {
  int64_t row, rows, column, columns, term, terms;
} block;

static inline int64_t row_step(cx_matrix matrix) {
  return matrix.transposed ? 1 : matrix.pitch;
}

static inline int64_t column_step(cx_matrix matrix) {
  return matrix.transposed ? matrix.pitch : 1;
}

#define CX_TEMPLATE "backends/cpu/gemm_blas.inc"
#include "backends/cpu/for_reals.h"
#define CX_TEMPLATE "backends/cpu/gemm_portable.inc"
#include "backends/cpu/for_reals.h"

static bool fits_32_bits(const cx_product *p) {
  return (p->m | p->n | p->k | p->a.pitch | p->b.pitch | p->c_pitch) <= INT32_MAX;
}

void cx_gemm(cx_type type, const cx_product *product) {
  const cx_blas *blas = cx_find_blas();
  if (blas && fits_32_bits(product))
    CX_FOR_TYPE(type, multiply_by_blas)(blas, product);
  else
    CX_FOR_TYPE(type, multiply_portably)(product);
}
