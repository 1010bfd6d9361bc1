/* Reductions. Host tensors stay on the CPU. Each function may rewrite the structure that it is
 * given. An input after the first needs only as many elements, each in its own row-major order. */
#ifndef CX_OPS_REDUCE_H
#define CX_OPS_REDUCE_H

#include "ops/context.h"

/* The result's sizes, where `dimensions` has a bit for each one that is reduced. */
void cx_reduced_sizes(const cx_view *input, unsigned dimensions, int64_t *size);
/* Leaves the result on the device. It and the indices may overlap the inputs, and may have more or
 * fewer dimensions of size 1. */
cx_status cx_reduce(cx_context *context, cx_reduction *reduction, unsigned dimensions);
/* Reduces every dimension, and waits. It uses no result, alpha or beta. `index` may be NULL. */
cx_status cx_reduce_to_number(cx_context *context, cx_reduction *reduction, double *value,
                              int64_t *index);

#endif
