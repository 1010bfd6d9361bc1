#include "backends/cudnn/layers.h"

typedef struct {
  cx_enum op, arithmetic;
} operator_key;

static cx_status create_operator(cx_stream_context *ctx, const void *key, void **descriptor) {
  const operator_key *wanted = key;
  CX_TRY(CX_CUDNN(ctx->cudnn, CreateOpTensorDescriptor, (cx_operator_desc *)descriptor));
  return CX_CUDNN(ctx->cudnn, SetOpTensorDescriptor, *descriptor, wanted->op, wanted->arithmetic,
                  CX_CUDNN_PROPAGATE_NAN);
}

static void release_operator(void *ctx, void *descriptor) {
  CX_CUDNN_DESTROY(((cx_stream_context *)ctx)->cudnn, DestroyOpTensorDescriptor, descriptor);
}

static cx_status combine_chunk(cx_stream_context *ctx, void *descriptor, const cx_binary_op *whole,
                               cx_view a, cx_view b, cx_view to) {
  cx_tensor_desc a_tensor, b_tensor, to_tensor;
  CX_TRY(cx_describe_tensor(ctx, &a, &a_tensor));
  CX_TRY(cx_describe_tensor(ctx, &b, &b_tensor));
  CX_TRY(cx_describe_tensor(ctx, &to, &to_tensor));
  cx_scalar alpha = cx_scalar_for(to.type, whole->alpha);
  cx_scalar beta = cx_scalar_for(to.type, whole->beta), zero = cx_scalar_for(to.type, 0);
  return CX_CUDNN(ctx->cudnn, OpTensor, ctx->handle, descriptor, &alpha, a_tensor, a.data, &beta,
                  b_tensor, b.data, &zero, to_tensor, to.data);
}

/* For views of one shape and layout. */
static cx_status combine_rows(cx_stream_context *ctx, void *descriptor, const cx_binary_op *whole) {
  for (int64_t first = 0; first < cx_elements(&whole->to); first += CX_LONGEST_ROW)
    CX_TRY(combine_chunk(ctx, descriptor, whole, cx_row_at(&whole->a, first),
                         cx_row_at(&whole->b, first), cx_row_at(&whole->to, first)));
  return CX_OK;
}

static cx_status combine_samples(cx_stream_context *ctx, void *descriptor,
                                 const cx_binary_op *whole) {
  int64_t batch = whole->to.size[0], most = cx_chunk_samples(ctx, &whole->to);
  for (int64_t first = 0; first < batch; first += most) {
    int64_t count = batch - first < most ? batch - first : most;
    cx_view b = whole->b.size[0] == 1 ? whole->b : cx_narrow(&whole->b, 0, first, count);
    CX_TRY(combine_chunk(ctx, descriptor, whole, cx_narrow(&whole->a, 0, first, count), b,
                         cx_narrow(&whole->to, 0, first, count)));
  }
  return CX_OK;
}

cx_status cx_cudnn_binary_op(cx_stream_context *ctx, const cx_binary_op *binary) {
  static const cx_descriptor_kind kind = {sizeof(operator_key), create_operator, release_operator};
  static const cx_enum operators[] = {[CX_ADD] = CX_CUDNN_OP_TENSOR_ADD,
                                      [CX_MULTIPLY] = CX_CUDNN_OP_TENSOR_MUL,
                                      [CX_MINIMUM] = CX_CUDNN_OP_TENSOR_MIN,
                                      [CX_MAXIMUM] = CX_CUDNN_OP_TENSOR_MAX};
  operator_key key = {operators[binary->op], cx_data_type(cx_wide_type(binary->to.type))};
  void *descriptor;
  CX_TRY(cx_describe(ctx, &kind, &key, &descriptor));
  return cx_same_shape(&binary->a, &binary->b) ? combine_rows(ctx, descriptor, binary)
                                               : combine_samples(ctx, descriptor, binary);
}
