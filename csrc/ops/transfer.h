/* Moving elements to, from and within one entered lane. */
#ifndef CX_OPS_TRANSFER_H
#define CX_OPS_TRANSFER_H

#include "backends/backend.h"

/* A lane that has been entered, and how much of its scratch memory was then in use. */
typedef struct {
  cx_lane *lane;
  bool switched, workspace_in_use;
  int temporaries, pinned;
} cx_visit;

cx_status cx_visit_begin(cx_visit *visit, cx_lane *lane);
/* Releases what the visit took, and passes on its status. */
cx_status cx_visit_end(const cx_visit *visit, cx_status status);

/* Between views of one shape that are apart in memory, each on the host or on the lane's device.
 * Types may differ unless both are on a GPU. A write to the host is waited for. */
cx_status cx_transfer(cx_lane *lane, const cx_view *from, const cx_view *to);

#endif
