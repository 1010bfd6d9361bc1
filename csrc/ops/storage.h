/* The memory under cudnnx's own tensors, shared by their views. */
#ifndef CX_OPS_STORAGE_H
#define CX_OPS_STORAGE_H

#include "ops/context.h"

typedef struct {
  void *data;
  size_t bytes;
  cx_stream_context *ctx; /* the one that allocated it */
  int references;
} cx_storage;

/* Creates the storage if it is NULL. Its contents are kept, and a failure changes nothing. */
cx_status cx_storage_grow(cx_context *context, cx_storage **storage, int device, size_t bytes);
/* Gives up one reference, and returns how many bytes that freed. */
size_t cx_storage_release(cx_storage *storage);

#endif
