#include "ops/transfer.h"

#include <stdio.h>

/* Uploads go in chunks, so that packing one overlaps with sending the one before. */
enum { UPLOAD_CHUNK_BYTES = 4 << 20, STAGING_BYTES = 64 << 20 };

cx_status cx_scope_begin(cx_scope *scope, cx_stream_context *ctx) {
  *scope = (cx_scope){ctx, false, ctx->workspace_in_use, ctx->temporaries.used, ctx->pinned.used};
  return cx_ctx_enter(ctx, &scope->switched);
}

/* cuDNN reports a fault in earlier work as its own failure. The driver knows better. */
static void add_drivers_view(cx_stream_context *ctx) {
  char first[2048];
  (void)snprintf(first, sizeof first, "%s", cx_message());
  if (cx_ctx_synchronize(ctx) != CX_OK) cx_set_message("%s. Then %s", first, cx_message());
}

cx_status cx_scope_end(const cx_scope *scope, cx_status status) {
  cx_stream_context *ctx = scope->ctx;
  if (status == CX_FAILED) add_drivers_view(ctx);
  ctx->workspace_in_use = scope->workspace_in_use;
  ctx->temporaries.used = scope->temporaries;
  ctx->pinned.used = scope->pinned;
  cx_ctx_leave(ctx, scope->switched);
  return status;
}

typedef struct {
  cx_stream_context *ctx;
  bool upward;
  char *memory;
  size_t capacity, used;
} staging;

static cx_status move_chunk(staging *s, const cx_view *host, const cx_view *device) {
  cx_stream_context *ctx = s->ctx;
  size_t bytes = cx_bytes(device);
  if (s->used + bytes > s->capacity) {
    CX_TRY(cx_ctx_synchronize(ctx));
    s->used = 0;
  }
  cx_view packed =
      cx_contiguous_view(s->memory + s->used, device->type, CX_HOST, host->rank, host->size);
  if (s->upward) {
    s->used += bytes;
    ctx->pinned_in_flight = ctx->pinned.used;
    CX_TRY(cx_cpu_backend.axpby(NULL, 1, host, 0, &packed));
    return CX_DRIVER(ctx->driver, MemcpyHtoDAsync, (uintptr_t)device->data, packed.data, bytes,
                     ctx->stream);
  }
  CX_TRY(CX_DRIVER(ctx->driver, MemcpyDtoHAsync, packed.data, (uintptr_t)device->data, bytes,
                   ctx->stream));
  CX_TRY(cx_ctx_synchronize(ctx));
  return cx_cpu_backend.axpby(NULL, 1, &packed, 0, host);
}

/* `device` is contiguous. */
static cx_status move_chunks(staging *s, const cx_view *host, const cx_view *device, int d) {
  size_t most = s->upward ? UPLOAD_CHUNK_BYTES : STAGING_BYTES, bytes = cx_bytes(device);
  if (bytes <= most) return move_chunk(s, host, device);
  int64_t size = device->size[d], piece = (int64_t)(most / (bytes / (size_t)size));
  if (piece == 0) piece = 1;
  for (int64_t first = 0; first < size; first += piece) {
    int64_t length = size - first < piece ? size - first : piece;
    cx_view near = cx_narrow(host, d, first, length), far = cx_narrow(device, d, first, length);
    CX_TRY(move_chunks(s, &near, &far, d + 1));
  }
  return CX_OK;
}

static cx_status cross(cx_stream_context *ctx, bool upward, const cx_view *host,
                       const cx_view *device) {
  size_t bytes = cx_bytes(device);
  staging s = {ctx, upward, NULL, bytes < STAGING_BYTES ? bytes : STAGING_BYTES, 0};
  void *memory;
  CX_TRY(cx_ctx_pinned(ctx, s.capacity, &memory));
  s.memory = memory;
  return move_chunks(&s, host, device, 0);
}

cx_status cx_transfer(cx_stream_context *ctx, const cx_view *from, const cx_view *to) {
  if (from->device == to->device) return ctx->backend->axpby(ctx, 1, from, 0, to);
  bool upward = from->device == CX_HOST;
  const cx_view *host = upward ? from : to, *device = upward ? to : from;
  if (cx_is_contiguous(device)) return cross(ctx, upward, host, device);

  cx_view dense; /* the GPU rearranges far faster than the host would */
  CX_TRY(cx_ctx_temporary_like(ctx, device, false, &dense));
  if (!upward) CX_TRY(ctx->backend->axpby(ctx, 1, device, 0, &dense));
  CX_TRY(cross(ctx, upward, host, &dense));
  return upward ? ctx->backend->axpby(ctx, 1, &dense, 0, device) : CX_OK;
}
