/* Matrix products. Host tensors stay on the CPU. */
#ifndef CX_OPS_MATMUL_H
#define CX_OPS_MATMUL_H

#include "ops/context.h"

/* Checks the sizes of a and b, and gives c's. The two are matrices, or batches of them. */
cx_status cx_matmul_sizes(const cx_view *a, const cx_view *b, int64_t *size);
/* Takes any strides, and a c that overlaps the others. Half is summed in float. With a beta of
 * zero, c is not read. It rewrites the structure that it is given. */
cx_status cx_apply_matmul(cx_context *context, cx_matmul *matmul);
/* The same, but beta multiplies `term`, which has c's sizes and may overlap anything. NULL stands
 * for c. */
cx_status cx_add_matmul(cx_context *context, cx_matmul *matmul, const cx_view *term);

#endif
