/* Moving elements between views. The host's side is finished with when a call returns. */
#ifndef CX_OPS_COPY_H
#define CX_OPS_COPY_H

#include "ops/context.h"

/* Between views of one shape, whatever their strides, types and devices. */
cx_status cx_copy(cx_context *context, const cx_view *from, const cx_view *to);
/* to = alpha * from + beta * to, for one shape, real type and device. Host views stay on the CPU.
 */
cx_status cx_axpby(cx_context *context, double alpha, const cx_view *from, double beta,
                   const cx_view *to);
cx_status cx_fill(cx_context *context, const cx_view *to, double value);

/* cx_copy inside a scope, for views that are apart in memory, each on the host or on the stream's
 * device. */
cx_status cx_transfer(cx_stream_context *ctx, const cx_view *from, const cx_view *to);

#endif
