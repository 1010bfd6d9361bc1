/* cuDNN cannot index, so the chosen classes become a mask, by arithmetic on their numbers. */
#include <float.h>

#include "backends/cudnn/layers.h"
#include "base/host_copy.h"

/* Makes a device tensor of these sizes. Without `values` it holds 0, 1, 2 and so on. */
static cx_status upload(cx_stream_context *ctx, cx_type type, const int64_t *size,
                        const double *values, cx_view *view) {
  cx_view shape = cx_contiguous_view(NULL, type, cx_ordinal(ctx), 4, size);
  void *pinned;
  CX_TRY(cx_scratch_like(&ctx->stream, &shape, false, view));
  CX_TRY(cx_upload_buffer(&ctx->stream, cx_bytes(view), &pinned));
  for (int64_t i = 0, count = cx_elements(view); i < count; i++)
    cx_store_real(pinned, type, i, values ? values[i] : (double)i);
  return CX_CUDA(MemcpyHtoDAsync, (uintptr_t)view->data, pinned, cx_bytes(view),
                 ctx->stream.handle);
}

static cx_status wide_temporary(cx_stream_context *ctx, const cx_view *like, cx_view *view) {
  cx_view shape = *like;
  shape.type = cx_wide_type(like->type);
  return cx_scratch_like(&ctx->stream, &shape, false, view);
}

static cx_status upload_number(cx_stream_context *ctx, cx_type type, double value, cx_view *view) {
  return upload(ctx, type, (int64_t[]){1, 1, 1, 1}, &value, view);
}

/* mask = 1 + max(-(class - chosen)^2, -1): 1 at the chosen class, and 0 at the others. */
static cx_status make_mask(cx_stream_context *ctx, const double *classes, const cx_view *mask) {
  const int64_t *size = mask->size;
  cx_view numbers, chosen, one;
  CX_TRY(upload(ctx, mask->type, (int64_t[]){1, size[1], 1, 1}, NULL, &numbers));
  CX_TRY(upload(ctx, mask->type, (int64_t[]){size[0], 1, size[2], 1}, classes, &chosen));
  CX_TRY(upload_number(ctx, mask->type, 1, &one));
  CX_TRY(cx_zero(&ctx->stream, mask));
  CX_TRY(cx_apply(ctx, mask, CX_ADD, 1, mask, 1, &numbers));
  CX_TRY(cx_apply(ctx, mask, CX_ADD, 1, mask, -1, &chosen));
  CX_TRY(cx_apply(ctx, mask, CX_MULTIPLY, -1, mask, 1, mask));
  CX_TRY(cx_apply(ctx, mask, CX_MAXIMUM, 1, mask, -1, &one));
  return cx_apply(ctx, mask, CX_ADD, 1, mask, 1, &one);
}

static cx_status download_sum(cx_stream_context *ctx, const cx_view *terms, double *sum) {
  cx_view by_class = cx_contiguous_view(NULL, terms->type, cx_ordinal(ctx), 1, &terms->size[1]);
  cx_view sums = cx_contiguous_view(NULL, CX_DOUBLE, CX_HOST, 1, by_class.size);
  CX_TRY(cx_scratch(&ctx->stream, cx_bytes(&by_class), &by_class.data));
  CX_TRY(cx_host_scratch(&ctx->stream, cx_bytes(&sums), &sums.data));
  CX_TRY(cx_cudnn_bias_gradient(ctx, 1, terms, 0, &by_class));
  CX_TRY(cx_download(&ctx->stream, &by_class, &sums));
  *sum = 0;
  for (int64_t c = 0; c < sums.size[0]; c++) *sum += ((const double *)sums.data)[c];
  return CX_OK;
}

/* The scores in the mask's type, and finite: a class ruled out by -inf must give 0, not NaN. */
static cx_status finite_scores(cx_stream_context *ctx, const cx_view *scores, cx_view *finite) {
  cx_type type = cx_wide_type(scores->type);
  cx_view lowest;
  CX_TRY(wide_temporary(ctx, scores, finite));
  CX_TRY(upload_number(ctx, type, type == CX_DOUBLE ? -DBL_MAX : -FLT_MAX, &lowest));
  if (type != scores->type) {
    CX_TRY(cx_apply(ctx, finite, CX_MAXIMUM, 1, scores, 1, scores));
    scores = finite;
  }
  return cx_apply(ctx, finite, CX_MAXIMUM, 1, scores, 1, &lowest);
}

cx_status cx_cudnn_nll_loss(cx_stream_context *ctx, const cx_nll_terms *nll) {
  const cx_view *given = &nll->scores;
  const int64_t size[] = {given->size[0], given->size[1], cx_plane_elements(given), 1};
  cx_view scores = cx_contiguous_view(given->data, given->type, given->device, 4, size);
  cx_view mask, weights, finite;
  CX_TRY(wide_temporary(ctx, &scores, &mask));
  CX_TRY(make_mask(ctx, nll->classes, &mask));
  CX_TRY(upload(ctx, mask.type, (int64_t[]){size[0], 1, size[2], 1}, nll->weights, &weights));
  CX_TRY(cx_apply(ctx, nll->sum ? &mask : &scores, CX_MULTIPLY, 1, &mask, 1, &weights));
  if (!nll->sum) return CX_OK;
  CX_TRY(finite_scores(ctx, &scores, &finite));
  CX_TRY(cx_apply(ctx, &mask, CX_MULTIPLY, 1, &mask, 1, &finite));
  return download_sum(ctx, &mask, nll->sum);
}
