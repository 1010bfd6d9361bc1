#include "backends/cudnn/descriptors.h"

#include <string.h>

enum { MIN_RANK = 4 };

cx_status cx_describe(cx_stream_context *ctx, const cx_descriptor_kind *kind, const void *key,
                      void **descriptor) {
  struct {
    const cx_descriptor_kind *kind;
    unsigned char key[CX_MAX_DESCRIPTOR_KEY];
  } full;
  if (kind->key_bytes > sizeof full.key) return cx_fail(CX_FAILED, "a descriptor key is too long");
  size_t bytes = sizeof full - sizeof full.key + kind->key_bytes;
  full.kind = kind;
  memcpy(full.key, key, kind->key_bytes);
  *descriptor = cx_cache_find(&ctx->descriptors, &full, bytes);
  if (*descriptor) return CX_OK;

  cx_status status = kind->create(ctx, key, descriptor);
  if (status == CX_OK)
    return cx_cache_add(&ctx->descriptors, &full, bytes, *descriptor, kind->release);
  if (*descriptor) kind->release(ctx, *descriptor);
  return status;
}

typedef struct {
  cx_enum type;
  int rank, size[CX_MAX_RANK], stride[CX_MAX_RANK];
} tensor_key;

static cx_status create_tensor(cx_stream_context *ctx, const void *key, void **descriptor) {
  const tensor_key *tensor = key;
  cx_tensor_desc created;
  CX_TRY(CX_CUDNN(ctx->cudnn, CreateTensorDescriptor, &created));
  *descriptor = created;
  return CX_CUDNN(ctx->cudnn, SetTensorNdDescriptor, created, tensor->type, tensor->rank,
                  tensor->size, tensor->stride);
}

static void release_tensor(void *ctx, void *descriptor) {
  CX_CUDNN_DESTROY(((cx_stream_context *)ctx)->cudnn, DestroyTensorDescriptor, descriptor);
}

cx_status cx_describe_tensor(cx_stream_context *ctx, const cx_view *view,
                             cx_tensor_desc *descriptor) {
  static const cx_descriptor_kind kind = {sizeof(tensor_key), create_tensor, release_tensor};
  int64_t span = cx_span(view);
  if (span > CX_MAX_SPAN)
    return cx_fail(CX_UNSUPPORTED, "%s is past cuDNN's limit of 2^31-1 elements at once",
                   cx_shape(view).text);
  tensor_key key = {cx_data_type(view->type), view->rank, {0}, {0}};
  for (int d = 0; d < view->rank; d++) {
    int64_t stride = view->stride[d];
    /* A lone element's stride is arbitrary, and cuDNN refuses some values. */
    if (view->size[d] == 1 && (stride == 0 || stride > CX_MAX_SPAN)) stride = span;
    key.size[d] = (int)view->size[d];
    key.stride[d] = (int)stride;
  }
  for (; key.rank < MIN_RANK; key.rank++) {
    key.size[key.rank] = 1;
    key.stride[key.rank] = key.stride[view->rank - 1];
  }
  void *found = NULL;
  cx_status status = cx_describe(ctx, &kind, &key, &found);
  *descriptor = found;
  return status;
}

typedef struct {
  cx_enum mode, nan_rule;
  double ceiling;
} activation_key;

static cx_status create_activation(cx_stream_context *ctx, const void *key, void **descriptor) {
  const activation_key *activation = key;
  cx_activation_desc created;
  CX_TRY(CX_CUDNN(ctx->cudnn, CreateActivationDescriptor, &created));
  *descriptor = created;
  return CX_CUDNN(ctx->cudnn, SetActivationDescriptor, created, activation->mode,
                  activation->nan_rule, activation->ceiling);
}

static void release_activation(void *ctx, void *descriptor) {
  CX_CUDNN_DESTROY(((cx_stream_context *)ctx)->cudnn, DestroyActivationDescriptor, descriptor);
}

static cx_status describe_activation(cx_stream_context *ctx, activation_key key,
                                     cx_activation_desc *descriptor) {
  static const cx_descriptor_kind kind = {sizeof key, create_activation, release_activation};
  void *found = NULL;
  cx_status status = cx_describe(ctx, &kind, &key, &found);
  *descriptor = found;
  return status;
}

cx_status cx_describe_activation(cx_stream_context *ctx, cx_enum mode, double ceiling,
                                 cx_activation_desc *descriptor) {
  return describe_activation(ctx, (activation_key){mode, CX_CUDNN_PROPAGATE_NAN, ceiling},
                             descriptor);
}

cx_status cx_describe_fused_activation(cx_stream_context *ctx, cx_enum mode,
                                       cx_activation_desc *descriptor) {
  return describe_activation(ctx, (activation_key){mode, CX_CUDNN_NOT_PROPAGATE_NAN, 0},
                             descriptor);
}

int64_t cx_samples_at_once(const cx_view *view) {
  int64_t excess = cx_span(view) - CX_MAX_SPAN;
  if (excess <= 0) return view->size[0];
  if (view->stride[0] == 0) return 1;
  int64_t samples = view->size[0] - (excess + view->stride[0] - 1) / view->stride[0];
  return samples > 1 ? samples - samples % 2 : 1;
}
