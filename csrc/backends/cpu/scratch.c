#include "backends/cpu/scratch.h"

enum { CACHE_LINE = 64 };

static size_t padded_bytes(const cx_scratch *part) {
  return ((size_t)part->count * part->item_bytes / CACHE_LINE + 1) * CACHE_LINE;
}

cx_status cx_divide_workspace(cx_stream_context *ctx, const cx_scratch *parts, int count) {
  size_t bytes = CACHE_LINE;
  for (int i = 0; i < count; i++) bytes += padded_bytes(&parts[i]);
  CX_TRY(cx_ctx_reserve_workspace(ctx, bytes));
  char *next = ctx->workspace.data;
  next += -(uintptr_t)next % CACHE_LINE;
  for (int i = 0; i < count; i++) {
    *parts[i].data = next;
    next += padded_bytes(&parts[i]);
  }
  return CX_OK;
}
