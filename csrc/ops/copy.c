#include "ops/copy.h"

#include <math.h>

#include "ops/dispatch.h"
#include "ops/transfer.h"

static cx_status check_pair(const cx_view *from, const cx_view *to) {
  CX_TRY(cx_expect_sizes("the source", from, to->rank, to->size));
  return cx_expect_writable("the destination", to);
}

static cx_status axpby_on(cx_stream_context *ctx, double alpha, const cx_view *from, double beta,
                          const cx_view *to) {
  if (!cx_ranges_meet(from, to) || cx_same_view(from, to))
    return ctx->backend->axpby(ctx, alpha, from, beta, to);
  cx_view apart;
  CX_TRY(cx_ctx_temporary_like(ctx, from, false, &apart));
  CX_TRY(ctx->backend->axpby(ctx, 1, from, 0, &apart));
  return ctx->backend->axpby(ctx, alpha, &apart, beta, to);
}

static cx_status begin_on(cx_context *context, int device, cx_scope *scope) {
  cx_stream_context *ctx;
  CX_TRY(cx_context_stream(context, device, &ctx));
  return cx_scope_begin(scope, ctx);
}

static bool suits_conversion(const cx_view *view) {
  return view->type != CX_DOUBLE && cx_is_contiguous(view) && (uintptr_t)view->data % 4 == 0;
}

/* cuDNN documents one change of type: its element-wise operations may mix float and half. */
static cx_status convert_on_gpu(cx_context *context, const cx_view *from, const cx_view *to) {
  if (from->device != to->device || !suits_conversion(from) || !suits_conversion(to) ||
      !context->runtime.cudnn->can.mixed_op_tensor)
    return CX_UNSUPPORTED;
  cx_scope scope;
  CX_TRY(begin_on(context, to->device, &scope));
  cx_binary_op same = {CX_MAXIMUM, 1, *from, 1, *from, *to};
  cx_status status = cx_ctx_open_handle(scope.ctx);
  return cx_scope_end(&scope,
                      status == CX_OK ? scope.ctx->backend->binary_op(scope.ctx, &same) : status);
}

/* For any other change of type, and since not every pair of GPUs can reach each other. */
static cx_status copy_through_host(cx_context *context, const cx_view *from, const cx_view *to) {
  cx_view middle = cx_contiguous_view(NULL, to->type, CX_HOST, to->rank, to->size);
  CX_TRY(cx_ctx_allocate(&context->cpu, cx_bytes(&middle), &middle.data));
  cx_status status = cx_copy(context, from, &middle);
  if (status == CX_OK) status = cx_copy(context, &middle, to);
  cx_ctx_free(&context->cpu, middle.data);
  return status;
}

cx_status cx_copy(cx_context *context, const cx_view *from, const cx_view *to) {
  CX_TRY(check_pair(from, to));
  bool between_gpus = from->device != CX_HOST && to->device != CX_HOST;
  if (between_gpus && (from->device != to->device || from->type != to->type)) {
    cx_status status = convert_on_gpu(context, from, to);
    return status == CX_UNSUPPORTED ? copy_through_host(context, from, to) : status;
  }
  cx_scope scope;
  CX_TRY(begin_on(context, to->device == CX_HOST ? from->device : to->device, &scope));
  return cx_scope_end(&scope, from->device == to->device ? axpby_on(scope.ctx, 1, from, 0, to)
                                                         : cx_transfer(scope.ctx, from, to));
}

cx_status cx_axpby(cx_context *context, double alpha, const cx_view *from, double beta,
                   const cx_view *to) {
  CX_TRY(check_pair(from, to));
  CX_TRY(cx_expect_alike("the source", from, "the destination", to));
  cx_scope scope;
  CX_TRY(begin_on(context, to->device, &scope));
  return cx_scope_end(&scope, axpby_on(scope.ctx, alpha, from, beta, to));
}

static cx_status clear_on_gpu(cx_stream_context *ctx, const cx_view *dense) {
  return CX_DRIVER(ctx->driver, MemsetD8Async, (uintptr_t)dense->data, 0, cx_bytes(dense),
                   ctx->stream);
}

static cx_status fill_on(cx_stream_context *ctx, const cx_view *to, double value) {
  static const int64_t one = 1;
  cx_view source = cx_contiguous_view(&value, CX_DOUBLE, CX_HOST, 1, &one);
  if (ctx->device != CX_HOST) {
    bool zero = value == 0 && !signbit(value);
    if (zero && cx_is_contiguous(to)) return clear_on_gpu(ctx, to);
    cx_view given = source, shape = cx_contiguous_view(NULL, to->type, CX_HOST, 1, &one);
    CX_TRY(cx_ctx_temporary_like(ctx, &shape, false, &source));
    CX_TRY(zero ? clear_on_gpu(ctx, &source) : cx_transfer(ctx, &given, &source));
  }
  source.rank = to->rank;
  for (int d = 0; d < to->rank; d++) {
    source.size[d] = to->size[d];
    source.stride[d] = 0;
  }
  return ctx->backend->axpby(ctx, 1, &source, 0, to);
}

cx_status cx_fill(cx_context *context, const cx_view *to, double value) {
  CX_TRY(cx_expect_writable("the tensor", to));
  cx_scope scope;
  CX_TRY(begin_on(context, to->device, &scope));
  return cx_scope_end(&scope, fill_on(scope.ctx, to, value));
}
