/* Several buffers in one piece of scratch memory. */
#ifndef CX_BACKENDS_CPU_SCRATCH_H
#define CX_BACKENDS_CPU_SCRATCH_H

#include "backends/stream_context.h"

typedef struct {
  void **data;
  int64_t count;
  size_t item_bytes;
} cx_buffer;

/* Sets each buffer's pointer, aligned to a cache line. */
cx_status cx_scratch_buffers(cx_stream_context *ctx, const cx_buffer *parts, int count);

#endif
