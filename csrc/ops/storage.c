#include "ops/storage.h"

#include <stdlib.h>

#include "ops/copy.h"

static cx_status allocate(cx_stream_context *ctx, size_t bytes, void **data) {
  bool switched;
  CX_TRY(cx_ctx_enter(ctx, &switched));
  cx_status status = cx_ctx_allocate(ctx, bytes, data);
  cx_ctx_leave(ctx, switched);
  return status;
}

/* The driver waits for queued work before it frees. One that has gone has freed everything. */
static void release(cx_stream_context *ctx, void *data) {
  bool switched;
  /* A second try, since nobody else will ever free this. */
  cx_status status = cx_ctx_enter(ctx, &switched);
  if (status != CX_OK && cx_ctx_enter(ctx, &switched) != CX_OK) return;
  cx_ctx_free(ctx, data);
  cx_ctx_leave(ctx, switched);
}

static cx_status move_contents(cx_context *context, const cx_storage *from, void *to) {
  int64_t halves = (int64_t)(from->bytes / cx_type_bytes(CX_HALF));
  cx_view source = cx_contiguous_view(from->data, CX_HALF, from->ctx->device, 1, &halves);
  cx_view target = source;
  target.data = to;
  return cx_copy(context, &source, &target);
}

cx_status cx_storage_grow(cx_context *context, cx_storage **storage, int device, size_t bytes) {
  cx_storage *old = *storage, grown = {NULL, bytes, NULL, 1};
  if (old && old->bytes >= bytes) return CX_OK;
  CX_TRY(cx_context_stream(context, device, &grown.ctx));
  CX_TRY(allocate(grown.ctx, bytes, &grown.data));
  cx_storage *home = old ? old : malloc(sizeof *home);
  cx_status status = !home ? cx_fail(CX_NO_MEMORY, "out of host memory")
                     : old ? move_contents(context, old, grown.data)
                           : CX_OK;
  if (status != CX_OK) {
    release(grown.ctx, grown.data);
    return status;
  }
  if (old) {
    release(old->ctx, old->data);
    grown.references = old->references;
  }
  *home = grown;
  *storage = home;
  return CX_OK;
}

size_t cx_storage_release(cx_storage *storage) {
  if (!storage || --storage->references > 0) return 0;
  size_t bytes = storage->bytes;
  release(storage->ctx, storage->data);
  free(storage);
  return bytes;
}
