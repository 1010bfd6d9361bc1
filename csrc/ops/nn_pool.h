/* nn's max, adaptive and fractional pooling, and its unpooling. */
#ifndef CX_OPS_NN_POOL_H
#define CX_OPS_NN_POOL_H

#include "ops/context.h"

/* Checks the input against the axes and completes them. Gives the sizes of the output, and of the
 * indices, whose rank is 0 where there are none. */
cx_status cx_nn_pool_sizes(cx_nn_pooling *pooling, const cx_view *x, cx_view *output,
                           cx_view *indices);
/* For views of those sizes. */
cx_status cx_nn_pool(cx_context *context, cx_nn_pooling *pooling);

#endif
