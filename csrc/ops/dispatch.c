#include "ops/dispatch.h"

#include "ops/copy.h"

typedef struct {
  cx_stream_context *ctx;
  const cx_operand *operands;
  int count;
  bool channels_last;
  unsigned staged; /* by bit: the operands that a temporary stands in for */
  cx_view given[CX_MAX_OPERANDS];
} dispatch;

static cx_status check_operands(const cx_operand *operands, int count) {
  const cx_operand *first = NULL;
  for (int i = 0; i < count && i < CX_MAX_OPERANDS; i++) {
    const cx_operand *operand = &operands[i];
    if (operand->view->rank == 0) continue;
    if (!first) first = operand;
    cx_type type = operand->use & CX_WIDE ? cx_wide_type(first->view->type) : first->view->type;
    CX_TRY(cx_expect_type(operand->name, operand->view, type, first->name, first->view));
    if (operand->use & CX_WRITE) CX_TRY(cx_expect_writable(operand->name, operand->view));
  }
  if (first && count <= CX_MAX_OPERANDS) return CX_OK;
  return cx_fail(CX_BAD_INPUT, "expected 1 to %d tensors that are not empty", CX_MAX_OPERANDS);
}

/* A tensor with one channel or one pixel is in both layouts, and leaves the choice to the next. */
static bool runs_channels_last(const dispatch *call) {
  for (int i = 0; i < call->count; i++) {
    const cx_view *view = call->operands[i].view;
    if (!(call->operands[i].use & CX_EITHER_LAYOUT) || view->rank < 4) continue;
    if (view->type == CX_DOUBLE || view->device == CX_HOST) return false;
    bool last = cx_is_channels_last(view);
    if (!last || !cx_is_contiguous(view)) return last;
  }
  return false;
}

static bool wants_channels_last(const dispatch *call, const cx_operand *operand) {
  return call->channels_last && operand->use & CX_EITHER_LAYOUT && operand->view->rank >= 4;
}

static bool suits_backend(const dispatch *call, const cx_operand *operand) {
  const cx_view *view = operand->view;
  if (view->device != cx_ordinal(call->ctx) || (view->device == CX_HOST && view->type == CX_HALF))
    return false;
  if (operand->use & CX_ANY_STRIDES) return true;
  if (view->device != CX_HOST && !cx_is_word_aligned(view)) return false;
  return wants_channels_last(call, operand) ? cx_is_channels_last(view) : cx_is_contiguous(view);
}

static bool would_overwrite(const dispatch *call, int writer, unsigned staged) {
  const cx_operand *written = &call->operands[writer];
  for (int i = 0; i < call->count; i++) {
    const cx_view *other = call->operands[i].view;
    if (i == writer || other->rank == 0 || staged >> i & 1) continue;
    bool allowed = written->use & CX_IN_PLACE && cx_same_view(written->view, other);
    if (!allowed && cx_ranges_meet(written->view, other)) return true;
  }
  return false;
}

static unsigned operands_to_stage(const dispatch *call) {
  unsigned staged = 0;
  for (int i = 0; i < call->count; i++)
    if (call->operands[i].view->rank && !suits_backend(call, &call->operands[i])) staged |= 1u << i;
  for (int i = 0; i < call->count; i++) {
    const cx_operand *operand = &call->operands[i];
    if (operand->view->rank && operand->use & CX_WRITE && !(staged >> i & 1) &&
        would_overwrite(call, i, staged))
      staged |= 1u << i;
  }
  return staged;
}

static cx_status stage(dispatch *call, int i) {
  const cx_operand *operand = &call->operands[i];
  cx_view shape = call->given[i] = *operand->view;
  call->staged |= 1u << i;
  if (cx_ordinal(call->ctx) == CX_HOST) shape.type = cx_wide_type(shape.type);
  CX_TRY(cx_scratch_like(&call->ctx->stream, &shape, wants_channels_last(call, operand),
                         operand->view));
  return operand->use & CX_READ ? cx_transfer(call->ctx, &call->given[i], operand->view) : CX_OK;
}

/* The stride of a dimension of size 1 is arbitrary, but cuDNN infers the layout from it. */
static void tidy_strides(const dispatch *call, const cx_operand *operand) {
  if (wants_channels_last(call, operand) && cx_is_channels_last(operand->view))
    cx_set_channels_last_strides(operand->view);
  else if (cx_is_contiguous(operand->view))
    cx_set_contiguous_strides(operand->view);
}

/* The bytes of a view that needs neither staging nor tidying on this ctx, or else 0. */
static size_t bytes_if_ready(const cx_stream_context *ctx, const cx_view *view) {
  if (view->device != cx_ordinal(ctx) || view->device == CX_HOST || !cx_is_word_aligned(view))
    return 0;
  int64_t elements = 1;
  for (int d = view->rank - 1; d >= 0; d--) {
    if (view->stride[d] != elements) return 0;
    elements *= view->size[d];
  }
  return (size_t)elements * cx_type_bytes(view->type);
}

/* The usual case on a GPU, settled in one pass: dense operands, and none written over another. */
static bool all_are_ready(const dispatch *call) {
  struct {
    uintptr_t start, end;
    unsigned use;
  } seen[CX_MAX_OPERANDS];
  int count = 0;
  for (const cx_operand *operand = call->operands; operand < call->operands + call->count;
       operand++) {
    if (operand->view->rank == 0) continue;
    uintptr_t start = (uintptr_t)operand->view->data;
    uintptr_t end = start + bytes_if_ready(call->ctx, operand->view);
    if (end == start) return false;
    for (int i = 0; i < count; i++)
      if ((operand->use | seen[i].use) & CX_WRITE && start < seen[i].end && seen[i].start < end)
        return false;
    seen[count].start = start;
    seen[count].end = end;
    seen[count++].use = operand->use;
  }
  return true;
}

static cx_status perform(dispatch *call, bool is_layer, cx_work work, void *arguments) {
  const cx_backend *backend = call->ctx->backend;
  bool takes_channels_last = false;
  if (is_layer && backend->prepare) CX_TRY(backend->prepare(call->ctx, &takes_channels_last));
  if (all_are_ready(call)) return work(call->ctx, arguments);
  call->channels_last = takes_channels_last && runs_channels_last(call);
  unsigned staged = operands_to_stage(call);
  for (int i = 0; i < call->count; i++) {
    if (staged >> i & 1)
      CX_TRY(stage(call, i));
    else
      tidy_strides(call, &call->operands[i]);
  }
  CX_TRY(work(call->ctx, arguments));
  for (int i = 0; staged && i < call->count; i++)
    if (staged >> i & 1 && call->operands[i].use & CX_WRITE)
      CX_TRY(cx_transfer(call->ctx, call->operands[i].view, &call->given[i]));
  return CX_OK;
}

static cx_status run(cx_context *context, const cx_operand *operands, int count, bool is_layer,
                     cx_work work, void *arguments) {
  const cx_operand *first = operands;
  while (first->view->rank == 0) first++;
  dispatch call; /* not zeroed: `given` is large, and this is the hot path */
  cx_scope scope;

  CX_TRY(cx_context_compute_stream(context, first->view->device, &call.ctx));
  call.operands = operands;
  call.count = count;
  call.staged = 0;
  CX_TRY(cx_scope_begin(&scope, &call.ctx->stream));
  cx_status status = perform(&call, is_layer, work, arguments);
  for (int i = 0; call.staged && i < count; i++)
    if (call.staged >> i & 1) *operands[i].view = call.given[i];
  return cx_scope_end(&scope, status);
}

cx_status cx_dispatch(cx_context *context, const cx_operand *operands, int count, cx_work work,
                      void *arguments) {
  CX_TRY(check_operands(operands, count));
  return cx_dispatch_checked(context, operands, count, work, arguments);
}

cx_status cx_dispatch_checked(cx_context *context, const cx_operand *operands, int count,
                              cx_work work, void *arguments) {
  return run(context, operands, count, true, work, arguments);
}

cx_status cx_dispatch_kernels(cx_context *context, const cx_operand *operands, int count,
                              cx_work work, void *arguments) {
  for (int i = 0; i < count; i++)
    if (operands[i].use & CX_WRITE) CX_TRY(cx_expect_writable(operands[i].name, operands[i].view));
  return run(context, operands, count, false, work, arguments);
}
