/* Copies, fills and sums on the GPU, cut into the pieces that cuDNN accepts. */
#include <math.h>

#include "backends/cudnn/descriptors.h"
#include "backends/cudnn/operations.h"
#include "base/host_copy.h"

enum { LARGEST_RANK = 5, LARGEST_SUM_RANK = 4, MIN_TILE = 16 };

/* A batch of dense matrices to transpose, wide enough to fill the tiles of cuDNN's kernel. */
static bool is_tiled_transpose(const cx_view *from, const cx_view *to) {
  const int64_t *size = to->size;
  return to->rank == 3 && cx_is_contiguous(to) && size[1] >= MIN_TILE && size[2] >= MIN_TILE &&
         from->stride[0] == to->stride[0] && from->stride[1] == 1 && from->stride[2] == size[1];
}

/* With any other strides, TransformTensor takes up to 20 times as long as AddTensor. */
static bool sum_is_quicker(const cx_stream_context *ctx, const cx_view *from, const cx_view *to) {
  bool aligned = ((uintptr_t)from->data | (uintptr_t)to->data) % 4 == 0;
  return ctx->cudnn->can.quick_strided_sum && aligned && to->rank <= LARGEST_SUM_RANK &&
         !(cx_is_contiguous(from) && cx_is_contiguous(to)) && !is_tiled_transpose(from, to);
}

static cx_status transform(cx_stream_context *ctx, double alpha, const cx_view *from, double beta,
                           const cx_view *to) {
  cx_tensor_desc source, target;
  CX_TRY(cx_open_cudnn(ctx));
  CX_TRY(cx_describe_tensor(ctx, from, &source));
  CX_TRY(cx_describe_tensor(ctx, to, &target));
  if (cx_same_view(from, to)) {
    cx_scalar factor = cx_scalar_for(to->type, alpha + beta);
    return CX_CUDNN(ctx->cudnn, ScaleTensor, ctx->handle, target, to->data, &factor);
  }
  cx_scalar a = cx_scalar_for(to->type, alpha), b = cx_scalar_for(to->type, beta);
  if (sum_is_quicker(ctx, from, to)) {
    cx_status status =
        CX_CUDNN(ctx->cudnn, AddTensor, ctx->handle, &a, source, from->data, &b, target, to->data);
    if (status != CX_UNSUPPORTED) return status;
  }
  return CX_CUDNN(ctx->cudnn, TransformTensor, ctx->handle, &a, source, from->data, &b, target,
                  to->data);
}

static cx_status axpby_in_pieces(cx_stream_context *ctx, double alpha, const cx_view *from,
                                 double beta, const cx_view *to, int d, int64_t piece) {
  for (int64_t first = 0; first < to->size[d]; first += piece) {
    int64_t length = to->size[d] - first < piece ? to->size[d] - first : piece;
    cx_view source = cx_narrow(from, d, first, length), target = cx_narrow(to, d, first, length);
    CX_TRY(cx_gpu_axpby(ctx, alpha, &source, beta, &target));
  }
  return CX_OK;
}

/* cuDNN has no zero strides, so one slice is written and then doubled until it fills `to`. */
static cx_status expand(cx_stream_context *ctx, double alpha, const cx_view *from,
                        const cx_view *to, int d) {
  cx_view source = cx_narrow(from, d, 0, 1), target = cx_narrow(to, d, 0, 1);
  CX_TRY(cx_gpu_axpby(ctx, alpha, &source, 0, &target));
  for (int64_t done = 1; done < to->size[d]; done *= 2) {
    int64_t length = to->size[d] - done < done ? to->size[d] - done : done;
    source = cx_narrow(to, d, 0, length);
    target = cx_narrow(to, d, done, length);
    CX_TRY(cx_gpu_axpby(ctx, 1, &source, 0, &target));
  }
  return CX_OK;
}

static cx_status expand_and_add(cx_stream_context *ctx, double alpha, const cx_view *from,
                                double beta, const cx_view *to) {
  cx_view dense;
  CX_TRY(cx_scratch_like(&ctx->stream, from, false, &dense));
  CX_TRY(cx_gpu_axpby(ctx, 1, from, 0, &dense));
  return cx_gpu_axpby(ctx, alpha, &dense, beta, to);
}

static int widest_dimension(const cx_view *view) {
  int widest = 0;
  for (int d = 1; d < view->rank; d++)
    if ((view->size[d] - 1) * view->stride[d] > (view->size[widest] - 1) * view->stride[widest])
      widest = d;
  return widest;
}

static int shortest_dimension(const cx_view *view) {
  int shortest = 0;
  for (int d = 1; d < view->rank; d++)
    if (view->size[d] < view->size[shortest]) shortest = d;
  return shortest;
}

cx_status cx_gpu_axpby(cx_stream_context *ctx, double alpha, const cx_view *from, double beta,
                       const cx_view *to) {
  cx_view source = *from, target = *to;
  cx_sort_dimensions(&source, &target);
  cx_merge_dimensions(&source, &target);
  if (alpha == 1 && beta == 0) {
    if (cx_same_view(&source, &target)) return CX_OK;
    if (cx_is_contiguous(&source) && cx_is_contiguous(&target))
      return cx_memcpy(&ctx->stream, target.data, source.data, cx_bytes(&target));
  }
  for (int d = 0; d < source.rank; d++)
    if (source.stride[d] == 0)
      return beta == 0 ? expand(ctx, alpha, &source, &target, d)
                       : expand_and_add(ctx, alpha, &source, beta, &target);

  int peeled = cx_overlapping_dimension(&source);
  if (peeled < 0 && source.rank > LARGEST_RANK) peeled = shortest_dimension(&source);
  if (peeled >= 0) return axpby_in_pieces(ctx, alpha, &source, beta, &target, peeled, 1);

  const cx_view *wider = cx_span(&source) > cx_span(&target) ? &source : &target;
  if (cx_span(wider) <= CX_MAX_SPAN) return transform(ctx, alpha, &source, beta, &target);
  int halved = widest_dimension(wider);
  return axpby_in_pieces(ctx, alpha, &source, beta, &target, halved, (wider->size[halved] + 1) / 2);
}

static bool suits_conversion(const cx_view *view) {
  return cx_wide_type(view->type) == CX_FLOAT && cx_is_contiguous(view) && cx_is_word_aligned(view);
}

cx_status cx_gpu_copy(cx_stream_context *ctx, const cx_view *from, const cx_view *to) {
  bool dense = cx_is_contiguous(from) && cx_is_contiguous(to);
  if (from->type == to->type && (dense || cx_is_real(to->type)))
    return cx_gpu_axpby(ctx, 1, from, 0, to);
  /* cuDNN documents one change of type: its element-wise operations may mix float and half. */
  if (suits_conversion(from) && suits_conversion(to)) {
    CX_TRY(cx_open_cudnn(ctx));
    if (ctx->cudnn->can.mixed_op_tensor)
      return cx_cudnn_binary_op(ctx, &(cx_binary_op){CX_MAXIMUM, 1, *from, 1, *from, *to});
  }
  cx_view source, target;
  CX_TRY(cx_mirror_on_host(&ctx->stream, from, true, &source));
  CX_TRY(cx_mirror_on_host(&ctx->stream, to, false, &target));
  cx_host_copy(&source, &target);
  return cx_write_back(&ctx->stream, &target, to);
}

cx_status cx_gpu_fill(cx_stream_context *ctx, const cx_view *to, double value) {
  static const int64_t one = 1;
  bool zero = value == 0 && !signbit(value);
  if (zero && cx_is_contiguous(to)) return cx_zero(&ctx->stream, to);
  cx_view given = cx_contiguous_view(&value, CX_DOUBLE, CX_HOST, 1, &one);
  cx_view element = cx_contiguous_view(NULL, to->type, to->device, 1, &one);
  CX_TRY(cx_scratch(&ctx->stream, cx_bytes(&element), &element.data));
  CX_TRY(zero ? cx_zero(&ctx->stream, &element) : cx_upload(&ctx->stream, &given, &element));
  cx_view repeated = cx_repeated_view(element.data, to);
  return cx_gpu_copy(ctx, &repeated, to);
}
