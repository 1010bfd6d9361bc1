/* Random numbers for our own tensor, drawn on the host. Any 64 bits are a generator's state. */
#ifndef CX_OPS_HOST_RANDOM_H
#define CX_OPS_HOST_RANDOM_H

#include "base/view.h"

/* These fill a contiguous host view. */
void cx_host_uniform(uint64_t *state, const cx_view *view, double low, double high);
void cx_host_normal(uint64_t *state, const cx_view *view);

#endif
