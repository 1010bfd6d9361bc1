#ifndef CX_OPS_BINARY_OP_H
#define CX_OPS_BINARY_OP_H

#include "backends/binary_op.h"
#include "ops/context.h"

/* Checks everything and runs, on views with any strides. It may rewrite `binary`. */
cx_status cx_apply_binary_op(cx_context *context, cx_binary_op *binary);

#endif
