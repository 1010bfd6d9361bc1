/* Copies on the GPU. Without NVRTC, cuDNN changes the strides, in the pieces that it accepts. */
#include "backends/cudnn/descriptors.h"
#include "backends/cudnn/operations.h"
#include "cuda/jit.h"

enum { LARGEST_RANK = 5, LARGEST_SUM_RANK = 4, MIN_TILE = 16 };

/* A batch of dense matrices to transpose, wide enough to fill the tiles of cuDNN's kernel. */
static bool is_tiled_transpose(const cx_view *from, const cx_view *to) {
  const int64_t *size = to->size;
  return to->rank == 3 && cx_is_contiguous(to) && size[1] >= MIN_TILE && size[2] >= MIN_TILE &&
         from->stride[0] == to->stride[0] && from->stride[1] == 1 && from->stride[2] == size[1];
}

/* With any other strides, TransformTensor takes up to 20 times as long as AddTensor. */
static bool sum_is_quicker(const cx_stream_context *ctx, const cx_view *from, const cx_view *to) {
  return ctx->cudnn->can.quick_strided_sum && cx_is_word_aligned(from) && cx_is_word_aligned(to) &&
         to->rank <= LARGEST_SUM_RANK && !is_tiled_transpose(from, to);
}

static cx_status transform(cx_stream_context *ctx, const cx_view *from, const cx_view *to) {
  cx_tensor_desc source, target;
  CX_TRY(cx_open_cudnn(ctx));
  CX_TRY(cx_describe_tensor(ctx, from, &source));
  CX_TRY(cx_describe_tensor(ctx, to, &target));
  cx_scalar one = cx_scalar_for(to->type, 1), zero = cx_scalar_for(to->type, 0);
  if (sum_is_quicker(ctx, from, to)) {
    cx_status status = CX_CUDNN(ctx->cudnn, AddTensor, ctx->handle, &one, source, from->data, &zero,
                                target, to->data);
    if (status != CX_UNSUPPORTED) return status;
  }
  return CX_CUDNN(ctx->cudnn, TransformTensor, ctx->handle, &one, source, from->data, &zero, target,
                  to->data);
}

static cx_status copy_in_pieces(cx_stream_context *ctx, const cx_view *from, const cx_view *to,
                                int d, int64_t piece) {
  for (int64_t first = 0; first < to->size[d]; first += piece) {
    int64_t length = to->size[d] - first < piece ? to->size[d] - first : piece;
    cx_view source = cx_narrow(from, d, first, length), target = cx_narrow(to, d, first, length);
    CX_TRY(cx_gpu_copy(ctx, &source, &target));
  }
  return CX_OK;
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

static cx_status copy_by_kernel(cx_stream_context *ctx, const cx_view *from, const cx_view *to) {
  return cx_gpu_map(ctx, &(cx_map){.row = CX_ROW_copy, .type = from->type, .operands = {to, from}});
}

cx_status cx_gpu_copy(cx_stream_context *ctx, const cx_view *from, const cx_view *to) {
  if (from->type != to->type || !cx_is_real(to->type) || cx_same_view(from, to) ||
      cx_overlapping_dimension(from) >= 0)
    return copy_by_kernel(ctx, from, to);
  cx_view source = *from, target = *to;
  cx_sort_dimensions(&source, &target);
  cx_merge_dimensions(&source, &target);
  if ((cx_is_contiguous(&source) && cx_is_contiguous(&target)) || cx_has_nvrtc(&ctx->stream))
    return copy_by_kernel(ctx, &source, &target);
  if (source.rank > LARGEST_RANK)
    return copy_in_pieces(ctx, &source, &target, shortest_dimension(&source), 1);
  const cx_view *wider = cx_span(&source) > cx_span(&target) ? &source : &target;
  if (cx_span(wider) <= CX_MAX_SPAN) return transform(ctx, &source, &target);
  int halved = widest_dimension(wider);
  return copy_in_pieces(ctx, &source, &target, halved, (wider->size[halved] + 1) / 2);
}
