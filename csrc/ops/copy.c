#include "ops/copy.h"

#include "base/host_copy.h"
#include "cuda/jit.h"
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

/* The host converts fewer elements than this in the time of a launch. */
enum { MIN_KERNEL_ELEMENTS = 2048 };
/* The most of an upload that waits in scratch memory to be converted or rearranged. */
enum { MAX_LANDING_BYTES = 64 << 20 };

/* Sends the elements as `type`, in row-major order. The GPU makes any change that remains. */
static cx_status upload_as(cx_stream_context *ctx, cx_type type, const cx_view *from,
                           const cx_view *to) {
  if (type == to->type && cx_is_contiguous(to)) return cx_upload(&ctx->stream, from, to);
  cx_view sent = *to, landing;
  sent.type = type;
  if (cx_bytes(&sent) > MAX_LANDING_BYTES) {
    int d = 0;
    while (to->size[d] == 1) d++;
    int64_t half = to->size[d] / 2, rest = to->size[d] - half;
    cx_view sources[] = {cx_narrow(from, d, 0, half), cx_narrow(from, d, half, rest)};
    cx_view targets[] = {cx_narrow(to, d, 0, half), cx_narrow(to, d, half, rest)};
    CX_TRY(upload_as(ctx, type, &sources[0], &targets[0]));
    return upload_as(ctx, type, &sources[1], &targets[1]);
  }
  cx_scratch_mark mark = ctx->stream.scratch;
  CX_TRY(cx_scratch_like(&ctx->stream, &sent, false, &landing));
  CX_TRY(cx_upload(&ctx->stream, from, &landing));
  CX_TRY(ctx->backend->copy(ctx, &landing, to));
  cx_release_scratch(&ctx->stream, mark);
  return CX_OK;
}

/* Where kernels can do the rest, the host only moves bytes, in the order in which they lie. */
static cx_status upload(cx_stream_context *ctx, const cx_view *from, const cx_view *to) {
  cx_view source = *from, target = *to;
  if (!cx_is_contiguous(from)) cx_sort_dimensions(&target, &source);
  bool permuted = !cx_is_contiguous(from) && cx_is_contiguous(&source);
  bool converts = from->type != to->type && cx_is_real(to->type);
  if (!(permuted || converts) || cx_elements(to) < MIN_KERNEL_ELEMENTS ||
      !cx_has_nvrtc(&ctx->stream))
    return upload_as(ctx, to->type, from, to);
  return upload_as(ctx, converts ? from->type : to->type, permuted ? &source : from,
                   permuted ? &target : to);
}

static cx_status download(cx_stream_context *ctx, const cx_view *from, const cx_view *to) {
  cx_view dense = *from;
  if (!cx_is_contiguous(from)) { /* the GPU rearranges far faster than the host would */
    CX_TRY(cx_scratch_like(&ctx->stream, from, false, &dense));
    CX_TRY(ctx->backend->copy(ctx, from, &dense));
  }
  return cx_download(&ctx->stream, &dense, to);
}

cx_status cx_transfer(cx_stream_context *ctx, const cx_view *from, const cx_view *to) {
  if (from->device == to->device) return ctx->backend->copy(ctx, from, to);
  return (from->device == CX_HOST ? upload : download)(ctx, from, to);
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
  cx_map map = {CX_ROW_fill, to->type, {to}, {cx_number_for(to->type, value)}, NULL};
  return cx_scope_end(&scope, ctx->backend->map(ctx, &map));
}
