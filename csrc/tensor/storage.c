#include <stdlib.h>

#include "cuda/transfer.h"
#include "tensor/tensor.h"

cx_status cx_storage_new(cx_type type, int device, cx_storage **storage) {
  *storage = malloc(sizeof **storage);
  if (!*storage) return cx_fail(CX_NO_MEMORY, "out of host memory");
  **storage = (cx_storage){.refcount = 1,
                           .flag = TH_REFCOUNTED | TH_RESIZABLE | TH_FREEMEM,
                           .device = device,
                           .type = type};
  return CX_OK;
}

void cx_storage_release(cx_storage *storage) {
  if (!storage || --storage->refcount > 0) return;
  cx_free(storage->block);
  free(storage);
}

static cx_status copy_contents(cx_stream *stream, void *to, const void *from, size_t bytes) {
  cx_scope scope;
  if (bytes == 0) return CX_OK;
  CX_TRY(cx_scope_begin(&scope, stream));
  return cx_scope_end(&scope, cx_memcpy(stream, to, from, bytes));
}

cx_status cx_storage_resize(cx_storage *storage, cx_stream *stream, int64_t size) {
  size_t width = cx_type_bytes(storage->type);
  cx_block *block = NULL;
  if (size > 0) CX_TRY(cx_stream_allocate(stream, CX_STORAGE, (size_t)size * width, &block));
  void *data = block ? block->data : NULL;
  int64_t kept = size < storage->size ? size : storage->size;
  cx_status status = copy_contents(stream, data, storage->data, (size_t)kept * width);
  cx_free(status == CX_OK ? storage->block : block);
  CX_TRY(status);
  storage->block = block;
  storage->data = data;
  storage->size = (ptrdiff_t)size;
  return CX_OK;
}
