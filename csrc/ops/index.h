/* Indices and masks, on any strides. They run only on a GPU, which has every view but perhaps the
 * indices. Inputs may overlap results, and are read as they were. */
#ifndef CX_OPS_INDEX_H
#define CX_OPS_INDEX_H

#include "ops/context.h"

/* Checks the indices' shape, and gives the sizes that `walked` must have. */
cx_status cx_walked_sizes(const cx_indexing *indexing, bool by_slices, int64_t *size);
/* Checks a source's shape against those. As in Torch, a slice may have another shape with as many
 * elements, and a scatter's source may be too long. */
cx_status cx_index(cx_context *context, cx_indexing *indexing, bool by_slices);

/* Fills `ends`. If `total` is not NULL, this waits for it. */
cx_status cx_count_chosen(cx_context *context, const cx_masking *masking, int64_t *total);
/* Comes after that. */
cx_status cx_move_chosen(cx_context *context, cx_masking *masking);

/* Here the parts must be apart from the result. */
cx_status cx_concatenate(cx_context *context, const cx_cat *cat);

#endif
