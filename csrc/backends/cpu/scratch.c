#include "backends/cpu/scratch.h"

enum { CACHE_LINE = 64 };

static size_t padded_bytes(const cx_buffer *part) {
  return ((size_t)part->count * part->item_bytes / CACHE_LINE + 1) * CACHE_LINE;
}

cx_status cx_scratch_buffers(cx_stream_context *ctx, const cx_buffer *parts, int count) {
  size_t bytes = CACHE_LINE;
  for (int i = 0; i < count; i++) bytes += padded_bytes(&parts[i]);
  void *memory;
  CX_TRY(cx_scratch(&ctx->stream, bytes, &memory));
  char *next = memory;
  next += -(uintptr_t)next % CACHE_LINE;
  for (int i = 0; i < count; i++) {
    *parts[i].data = next;
    next += padded_bytes(&parts[i]);
  }
  return CX_OK;
}
