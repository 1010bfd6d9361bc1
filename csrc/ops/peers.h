/* Work that involves two GPUs. */
#ifndef CX_OPS_PEERS_H
#define CX_OPS_PEERS_H

#include "ops/context.h"

/* Whether a GPU can reach another's memory directly. That is turned on at first need. */
cx_status cx_peer_access(cx_context *context, int device, int other, bool *on);
cx_status cx_set_peer_access(cx_context *context, int device, int other, bool on);

/* Before a kernel on `device` takes another GPU's tensor: orders it after that GPU's queued work.
 */
cx_status cx_follow_peer(cx_context *context, int device, int other);

/* After it: that GPU's later work, and so any reuse of its memory, waits for the kernel. */
cx_status cx_lead_peer(cx_context *context, int device, int other);

/* cx_copy between two GPUs. It runs on the source's stream, after what the destination's has
 * queued and before what it queues next. The host does not wait. */
cx_status cx_copy_between_gpus(cx_context *context, const cx_view *from, const cx_view *to);

#endif
