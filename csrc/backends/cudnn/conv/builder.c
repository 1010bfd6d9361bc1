#include "backends/cudnn/conv/builder.h"

cx_backend_desc cx_builder_create(cx_builder *builder, cx_enum kind) {
  cx_backend_desc descriptor = NULL;
  if (builder->status == CX_OK && builder->count == CX_MAX_BUILT)
    builder->status = cx_fail(CX_FAILED, "a graph needed over %d descriptors", CX_MAX_BUILT);
  if (builder->status == CX_OK)
    builder->status = CX_CUDNN(builder->cudnn, BackendCreateDescriptor, kind, &descriptor);
  if (builder->status == CX_OK) builder->built[builder->count++] = descriptor;
  return descriptor;
}

void cx_builder_set(cx_builder *builder, cx_backend_desc descriptor, cx_enum attribute,
                    cx_enum type, int64_t count, const void *values) {
  if (builder->status == CX_OK)
    builder->status =
        CX_CUDNN(builder->cudnn, BackendSetAttribute, descriptor, attribute, type, count, values);
}

void cx_builder_link(cx_builder *builder, cx_backend_desc descriptor, cx_enum attribute,
                     cx_backend_desc part) {
  cx_builder_set(builder, descriptor, attribute, CX_CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &part);
}

cx_backend_desc cx_builder_finalize(cx_builder *builder, cx_backend_desc descriptor) {
  if (builder->status == CX_OK)
    builder->status = CX_CUDNN(builder->cudnn, BackendFinalize, descriptor);
  return descriptor;
}

int cx_builder_get(cx_builder *builder, cx_backend_desc descriptor, cx_enum attribute, cx_enum type,
                   int room, void *values) {
  int64_t count = 0;
  if (builder->status == CX_OK)
    builder->status = CX_CUDNN(builder->cudnn, BackendGetAttribute, descriptor, attribute, type,
                               room, &count, values);
  if (builder->status != CX_OK) return 0;
  return count < room ? (int)count : room;
}

void cx_builder_release(cx_builder *builder) {
  while (builder->count > 0)
    CX_CUDNN_DESTROY(builder->cudnn, BackendDestroyDescriptor, builder->built[--builder->count]);
}
