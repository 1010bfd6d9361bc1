#include "ops/copy.h"
#include "ops/dispatch.h"
#include "ops/layers.h"

static cx_status check(const cx_nll_loss *nll, const cx_view *shape) {
  int64_t size[CX_MAX_RANK] = {shape->size[0]};
  for (int d = 2; d < shape->rank; d++) size[d - 1] = shape->size[d];
  CX_TRY(cx_expect_sizes("the target", &nll->target, shape->rank - 1, size));
  if (nll->class_weights.rank)
    CX_TRY(cx_expect_sizes("weights", &nll->class_weights, 1, &shape->size[1]));
  if (nll->loss.rank) CX_TRY(cx_expect_alike("the loss", &nll->loss, "the input", shape));
  if (nll->total_weight.rank)
    CX_TRY(cx_expect_alike("the total weight", &nll->total_weight, "the input", shape));
  return nll->gradient.rank ? cx_expect_writable("gradInput", shape) : CX_OK;
}

/* Makes an input contiguous, on the stream's device, and apart from the gradient. */
static cx_status bring(cx_context *context, cx_stream *stream, const cx_nll_loss *nll,
                       cx_view *view) {
  bool overwritten = nll->gradient.rank && cx_ranges_meet(view, &nll->gradient);
  if (view->rank == 0 ||
      (view->device == stream->device.ordinal && cx_is_contiguous(view) && !overwritten))
    return CX_OK;
  cx_view given = *view;
  CX_TRY(cx_scratch_like(stream, &given, false, view));
  return cx_copy(context, &given, view);
}

static cx_status run(cx_context *context, cx_stream_context *ctx, cx_nll_loss *nll,
                     const cx_view *shape, double *loss) {
  /* Labels that are at hand are refused by this very call. */
  if (shape->device != CX_HOST && nll->target.device == CX_HOST && cx_is_contiguous(&nll->target))
    CX_TRY(cx_check_labels(nll, shape->size[1]));
  CX_TRY(bring(context, &ctx->stream, nll, &nll->scores));
  CX_TRY(bring(context, &ctx->stream, nll, &nll->target));
  CX_TRY(bring(context, &ctx->stream, nll, &nll->class_weights));

  cx_view *made = NULL, wanted = nll->gradient;
  if (loss) {
    wanted = cx_contiguous_view(loss, CX_DOUBLE, CX_HOST, 1, (int64_t[]){1});
    cx_view number = wanted;
    if (shape->device != CX_HOST) number.type = cx_wide_type(shape->type);
    CX_TRY(cx_scratch_like(&ctx->stream, &number, false, made = &nll->loss));
  } else if (wanted.rank && !cx_is_contiguous(&wanted)) {
    CX_TRY(cx_scratch_like(&ctx->stream, &wanted, false, made = &nll->gradient));
  }
  nll->awaited = loss != NULL;
  CX_TRY(ctx->backend->nll_loss(ctx, nll));
  return made ? cx_transfer(ctx, made, &wanted) : CX_OK;
}

cx_status cx_apply_nll_loss(cx_context *context, cx_nll_loss *nll, double *loss) {
  cx_view *shape = nll->gradient.rank ? &nll->gradient : &nll->scores;
  cx_stream_context *ctx;
  cx_scope scope;
  if (shape->rank == 1) cx_unsqueeze(shape, 0);
  CX_TRY(check(nll, shape));
  CX_TRY(cx_context_stream(context, shape->device, &ctx));
  CX_TRY(cx_scope_begin(&scope, &ctx->stream));
  return cx_scope_end(&scope, run(context, ctx, nll, shape, loss));
}
