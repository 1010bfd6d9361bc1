/* Several buffers in the lane's one workspace. */
#ifndef CX_BACKENDS_CPU_SCRATCH_H
#define CX_BACKENDS_CPU_SCRATCH_H

#include "backends/stream_context.h"

typedef struct {
  void **data;
  int64_t count;
  size_t item_bytes;
} cx_scratch;

/* Sets each part's pointer, aligned to a cache line. They last as the workspace's contents do. */
cx_status cx_divide_workspace(cx_stream_context *ctx, const cx_scratch *parts, int count);

#endif
