#include "ops/copy.h"

#include "base/host_copy.h"
#include "cuda/transfer.h"
#include "ops/checks.h"
#include "ops/peers.h"

static cx_status check_pair(const cx_view *from, const cx_view *to) {
  CX_TRY(cx_expect_sizes("the source", from, to->rank, to->size));
  return cx_expect_writable("the destination", to);
}

static cx_status begin_on(cx_context *context, int device, cx_stream_context **ctx,
                          cx_scope *scope) {
  CX_TRY(cx_context_stream(context, device, ctx));
  return cx_scope_begin(scope, &(*ctx)->stream);
}

/* Replaces a source that the write would change with a copy of it. */
static cx_status keep_apart(cx_stream_context *ctx, cx_view *from, const cx_view *to) {
  if (!cx_ranges_meet(from, to) || cx_same_view(from, to)) return CX_OK;
  cx_view given = *from;
  CX_TRY(cx_scratch_like(&ctx->stream, &given, false, from));
  return ctx->backend->copy(ctx, &given, from);
}

cx_status cx_transfer(cx_stream_context *ctx, const cx_view *from, const cx_view *to) {
  if (from->device == to->device) return ctx->backend->copy(ctx, from, to);
  bool upward = from->device == CX_HOST;
  const cx_view *gpu = upward ? to : from;
  cx_view dense = *gpu;
  bool strided = !cx_is_contiguous(gpu); /* the GPU rearranges far faster than the host would */
  if (strided) CX_TRY(cx_scratch_like(&ctx->stream, gpu, false, &dense));
  if (upward) CX_TRY(cx_upload(&ctx->stream, from, &dense));
  if (strided) CX_TRY(ctx->backend->copy(ctx, upward ? &dense : from, upward ? to : &dense));
  return upward ? CX_OK : cx_download(&ctx->stream, &dense, to);
}

cx_status cx_copy(cx_context *context, const cx_view *from, const cx_view *to) {
  cx_stream_context *ctx;
  cx_scope scope;
  cx_view source = *from;
  CX_TRY(check_pair(from, to));
  if (from->device != to->device && from->device != CX_HOST && to->device != CX_HOST)
    return cx_copy_between_gpus(context, from, to);
  CX_TRY(begin_on(context, to->device == CX_HOST ? from->device : to->device, &ctx, &scope));
  cx_status status = keep_apart(ctx, &source, to);
  return cx_scope_end(&scope, status == CX_OK ? cx_transfer(ctx, &source, to) : status);
}

cx_status cx_axpby(cx_context *context, double alpha, const cx_view *from, double beta,
                   const cx_view *to) {
  cx_stream_context *ctx;
  cx_scope scope;
  cx_view source = *from;
  CX_TRY(check_pair(from, to));
  CX_TRY(cx_expect_alike("the source", from, "the destination", to));
  CX_TRY(begin_on(context, to->device, &ctx, &scope));
  cx_status status = keep_apart(ctx, &source, to);
  cx_map map = cx_axpby_map(alpha, &source, beta, to);
  if (status == CX_OK) status = ctx->backend->map(ctx, &map);
  return cx_scope_end(&scope, status);
}

cx_status cx_fill(cx_context *context, const cx_view *to, double value) {
  cx_stream_context *ctx;
  cx_scope scope;
  CX_TRY(cx_expect_writable("the tensor", to));
  CX_TRY(begin_on(context, to->device, &ctx, &scope));
  cx_number element;
  cx_store_real(&element, to->type, 0, value); /* rounds a half once, and not through float */
  if (to->type == CX_HALF) value = cx_load_real(&element, CX_HALF, 0);
  cx_map map = {CX_ROW_fill, to->type, {to}, {cx_number_for(to->type, value)}};
  return cx_scope_end(&scope, ctx->backend->map(ctx, &map));
}
