/* The parameters of mask.cu. */
#ifndef CX_KERNELS_MASK_H
#define CX_KERNELS_MASK_H

#include "kernels/common.h"

/* A warp has one part of the mask. */
enum { CX_MASK_THREADS = 128, CX_MASK_PART = 512, CX_MASK_RANK = 8 };

/* The elements where the mask is not zero are the chosen ones. */
typedef enum {
  CX_COUNT_CHOSEN, /* in each part */
  CX_LIST_CHOSEN,  /* packed = their subscripts, as longs from 1 */
  CX_PACK_CHOSEN,  /* packed = those of spread */
  CX_SPREAD_CHOSEN /* those of spread = packed */
} cx_mask_action;

/* Every array is dense. The mask has any type for the first two actions, and is otherwise bytes. */
typedef struct {
  const void *mask;
  void *spread, *packed;
  int64_t *ends; /* for each part: how many are chosen in it, and after a scan, up to its end */
  int64_t count;
  uint64_t value_bits; /* of an element of the mask: all but a real's sign */
  cx_divisor size[CX_MASK_RANK];
  int rank;
} cx_mask_parameters;

#endif
