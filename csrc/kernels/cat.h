/* The parameters of cat.cu. */
#ifndef CX_KERNELS_CAT_H
#define CX_KERNELS_CAT_H

#include "kernels/common.h"

enum { CX_CAT_THREADS = 256, CX_CAT_PARTS = 32 };

/* Each part is a dense matrix, and fills some columns of the result. All counts are of words. */
typedef struct {
  struct {
    const void *from;
    void *to;
    cx_divisor columns;
  } parts[CX_CAT_PARTS];
  int64_t rows, row_stride;
} cx_cat_parameters;

#endif
