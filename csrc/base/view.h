/* A view: where a tensor's elements are. It owns nothing. */
#ifndef CX_BASE_VIEW_H
#define CX_BASE_VIEW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/dtype.h"

enum { CX_MAX_RANK = 8, CX_HOST = -1 };

/* Far above any memory, and low enough that byte counts cannot overflow. */
#define CX_MAX_ELEMENTS ((int64_t)1 << 40)

typedef struct {
  void *data; /* NULL for an empty or absent tensor, whose rank is 0 */
  cx_type type;
  int device; /* a GPU's ordinal, or CX_HOST */
  int rank;
  int64_t size[CX_MAX_RANK];
  int64_t stride[CX_MAX_RANK]; /* in elements; 0 on an expanded dimension; never negative */
} cx_view;

/* Returned by value so that it can stand in an argument list: cx_shape(&view).text. */
typedef struct {
  char text[CX_MAX_RANK * 21];
} cx_text;

static inline int64_t cx_elements(const cx_view *view) {
  int64_t count = view->rank > 0;
  for (int d = 0; d < view->rank; d++) count *= view->size[d];
  return count;
}

static inline size_t cx_bytes(const cx_view *view) {
  return (size_t)cx_elements(view) * cx_type_bytes(view->type);
}

cx_text cx_sizes_text(int rank, const int64_t *size); /* "2x3x4" */
cx_text cx_shape(const cx_view *view);
cx_text cx_device_text(int device);

/* Whether every size is positive and their product is within CX_MAX_ELEMENTS. */
bool cx_sizes_fit(int rank, const int64_t *size);
bool cx_has_sizes(const cx_view *view, int rank, const int64_t *size);
bool cx_same_shape(const cx_view *a, const cx_view *b);

/* The elements from the first to the last, gaps included. */
int64_t cx_span(const cx_view *view);
bool cx_is_contiguous(const cx_view *view);
bool cx_is_channels_last(const cx_view *view);
/* A dimension that may revisit elements (expanded or unfolded), or -1 if there is none. */
int cx_overlapping_dimension(const cx_view *view);
/* Whether the address ranges of two views meet. */
bool cx_ranges_meet(const cx_view *a, const cx_view *b);
bool cx_same_view(const cx_view *a, const cx_view *b);

cx_view cx_contiguous_view(void *data, cx_type type, int device, int rank, const int64_t *size);
/* A view of the rank of `shape`, with each size of 1 repeated to the size there. */
cx_view cx_expand(const cx_view *view, const cx_view *shape);
void cx_set_contiguous_strides(cx_view *view);
void cx_set_channels_last_strides(cx_view *view);
cx_view cx_narrow(const cx_view *view, int dimension, int64_t first, int64_t length);
/* Inserts a dimension of size 1. The rank must be below CX_MAX_RANK. */
void cx_unsqueeze(cx_view *view, int dimension);
/* Takes a dimension to another place. The others keep their order. */
void cx_move_dimension(cx_view *view, int from, int to);
/* Reorders the dimensions of two views of one shape so that b's strides descend. */
void cx_sort_dimensions(cx_view *a, cx_view *b);
/* Rewrites two views of one shape with the fewest dimensions that pair the same elements. */
void cx_merge_dimensions(cx_view *a, cx_view *b);

/* cuDNN needs four-byte alignment, even of half data. */
static inline bool cx_is_word_aligned(const cx_view *view) {
  return view->rank == 0 || (uintptr_t)view->data % 4 == 0;
}

#endif
