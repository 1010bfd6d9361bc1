/* Sorts and scans along a dimension, on any strides. They run only on a GPU, which has every view.
 * Inputs may overlap results, and are read as they were. */
#ifndef CX_OPS_ORDER_H
#define CX_OPS_ORDER_H

#include "ops/context.h"

cx_status cx_sort_along(cx_context *context, cx_sort *sort, int dimension);
cx_status cx_scan_along(cx_context *context, cx_scan *scan);

#endif
