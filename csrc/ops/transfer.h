/* Moving elements to, from and within one entered ctx. */
#ifndef CX_OPS_TRANSFER_H
#define CX_OPS_TRANSFER_H

#include "backends/backend.h"

/* A lane that has been entered, and how much of its scratch memory was then in use. */
typedef struct {
  cx_stream_context *ctx;
  bool switched, workspace_in_use;
  int temporaries, pinned;
} cx_scope;

cx_status cx_scope_begin(cx_scope *scope, cx_stream_context *ctx);
/* Releases what the visit took, and passes on its status. */
cx_status cx_scope_end(const cx_scope *scope, cx_status status);

/* Between views of one shape that are apart in memory, each on the host or on the lane's device.
 * Types may differ unless both are on a GPU. A write to the host is waited for. */
cx_status cx_transfer(cx_stream_context *ctx, const cx_view *from, const cx_view *to);

#endif
