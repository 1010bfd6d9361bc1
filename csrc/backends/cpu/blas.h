/* The BLAS, found at run time: the one in the process (Torch's), else OpenBLAS. */
#ifndef CX_BACKENDS_CPU_BLAS_H
#define CX_BACKENDS_CPU_BLAS_H

#include "base/os.h"

typedef struct {
  const char *name; /* where it came from, for reports */
  cx_function gemm_float, gemm_double, gemv_float, gemv_double; /* the Fortran routines */
} cx_blas;

/* Looks once for the whole process. NULL when there is none, or CUDNNX_BLAS is "off". */
const cx_blas *cx_find_blas(void);

#endif
