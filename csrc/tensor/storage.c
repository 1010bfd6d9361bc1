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

static void free_outgrown(cx_storage *storage) {
  for (cx_block *next; storage->outgrown; storage->outgrown = next) {
    next = storage->outgrown->link;
    cx_free(storage->outgrown);
  }
}

void cx_storage_release(cx_storage *storage) {
  if (!storage || --storage->refcount > 0) return;
  if (storage->view) storage->view->views--;
  cx_storage_release(storage->view);
  cx_free(storage->block);
  free_outgrown(storage);
  free(storage);
}

static void replace_block(cx_storage *storage, cx_block *block, int64_t size) {
  if (storage->block) {
    storage->block->link = storage->outgrown;
    storage->outgrown = storage->block;
  }
  if (storage->views == 0) free_outgrown(storage);
  storage->block = block;
  storage->data = block ? block->data : NULL;
  storage->size = (ptrdiff_t)size;
}

void cx_storage_take(cx_storage *storage, cx_storage *other) {
  replace_block(storage, other->block, other->size);
  storage->device = other->device;
  other->block = NULL;
  replace_block(other, NULL, 0);
}

void cx_storage_show(cx_storage *storage, cx_storage *other, int64_t offset, int64_t size) {
  storage->data = (char *)other->data + (size_t)offset * cx_type_bytes(other->type);
  storage->size = (ptrdiff_t)size;
  storage->flag = TH_REFCOUNTED | TH_VIEW;
  storage->device = other->device;
  storage->view = other->view ? other->view : other;
  storage->view->refcount++;
  storage->view->views++;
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
  if (status == CX_OK)
    replace_block(storage, block, size);
  else
    cx_free(block);
  return status;
}
