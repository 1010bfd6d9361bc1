/* Reads and writes through indices and masks, and joining tensors. */
#ifndef CX_BACKENDS_INDEX_H
#define CX_BACKENDS_INDEX_H

#include "base/view.h"
#include "kernels/cat.h"
#include "kernels/index.h"
#include "kernels/mask.h"

/* `walked` has the sizes of `indexed`, but along the dimension. The one that is written overlaps
 * nothing. A bad index reads 0, writes nothing, and is reported by the next wait. */
typedef struct {
  cx_index_action action;
  const char *index_name;  /* a literal, such as "gather: an index" */
  cx_view indexed, walked; /* any strides; CX_INDEX_FILL has no `walked` */
  /* Of any type, from 1. A vector names whole slices, and is dense for CX_INDEX_ADD, which takes
   * nothing else. Any other has the sizes of `walked`. */
  cx_view indices;
  int dimension;
  double value;
} cx_indexing;

/* The views are dense and apart, as kernels/mask.h describes them. CX_COUNT_CHOSEN comes first, and
 * leaves the total as the last of `ends`: a long for each CX_MASK_PART of the mask. */
typedef struct {
  cx_mask_action action;
  cx_view mask, ends, spread, packed;
} cx_masking;

/* The parts fill the result along the dimension, from `first` on. They have its type and rank, and
 * are apart from it. Any strides will do. */
typedef struct {
  cx_view result, parts[CX_CAT_PARTS];
  int64_t first;
  int count, dimension;
} cx_cat;

#endif
