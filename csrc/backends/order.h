/* Sorts and scans. */
#ifndef CX_BACKENDS_ORDER_H
#define CX_BACKENDS_ORDER_H

#include "base/view.h"

/* The views are dense and apart, and the rows run along their last dimension. The results get as
 * many of each row's order as they have room for. NaN is the greatest; equals keep their order. */
typedef struct {
  cx_view input, values, indices; /* the indices are longs, from 1 */
  int64_t first;                  /* the place in the order at which the results start */
  bool descending;
  bool mode; /* gives the least of the most frequent values instead, and its last place */
} cx_sort;

/* The views are dense, of one shape and type. They may be the very same. */
typedef struct {
  cx_view from, to;
  int dimension;
  bool product;
} cx_scan;

#endif
