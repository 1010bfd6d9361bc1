/* The parameters of sort.cu. */
#ifndef CX_KERNELS_SORT_H
#define CX_KERNELS_SORT_H

#include "kernels/common.h"

/* A thread holds an odd number of items, so that a warp's fall in different banks. */
enum { CX_SORT_THREADS = 256, CX_SORT_ITEMS = 9, CX_SORT_TILE = CX_SORT_THREADS * CX_SORT_ITEMS };

/* Every array is dense rows. An item is an element's key with its position in the row. */
typedef struct {
  const void *input;
  const void *from; /* items; or null to make them from the input */
  void *to;         /* items; or null to write the values and the indices */
  void *values;
  int64_t *indices;
  int64_t rows, input_length, from_length, to_length;
  int64_t first; /* the place in the order at which the values start */
  /* Of an element's bits. The sign is 0 if there is none, and infinity is 0 for integers. */
  uint64_t sign, infinity;
  uint64_t flip;      /* all ones to descend */
  uint32_t tiles;     /* in a row */
  uint32_t run_tiles; /* in each run that merge_runs reads; a power of two */
  int sharers;        /* the threads of a tile; a power of two. Short rows share a block. */
  int kept;           /* how many of a tile's first items are written */
  int element_bytes;
} cx_sort_parameters;

#endif
