#ifndef CX_OPS_BINARY_OP_H
#define CX_OPS_BINARY_OP_H

#include "backends/binary_op.h"
#include "ops/context.h"

/* Checks everything and runs, on views with any strides. It may rewrite `combination`. */
cx_status cx_combine(cx_context *context, cx_combination *combination);

#endif
