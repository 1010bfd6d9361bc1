#include "ops/dispatch.h"

#include "ops/transfer.h"

typedef struct {
  cx_stream_context *ctx;
  const cx_operand *operands;
  int count;
  bool channels_last;
  unsigned staged; /* by bit: the operands that a temporary stands in for */
  cx_view given[CX_MAX_OPERANDS];
} job;

cx_status cx_expect_sizes(const char *name, const cx_view *view, int rank, const int64_t *size) {
  if (cx_has_sizes(view, rank, size)) return CX_OK;
  return cx_fail(CX_BAD_INPUT, "expected %s to be %s, got %s", name, cx_sizes_text(rank, size).text,
                 cx_shape(view).text);
}

static cx_status expect_kind(const char *name, const cx_view *view, cx_type type,
                             const char *model_name, const cx_view *model) {
  if (view->type == type && view->device == model->device) return CX_OK;
  return cx_fail(CX_BAD_INPUT, "%s (%s) is %s on %s, but must be %s on %s to go with %s (%s)", name,
                 cx_shape(view).text, cx_type_name(view->type), cx_device_text(view->device).text,
                 cx_type_name(type), cx_device_text(model->device).text, model_name,
                 cx_shape(model).text);
}

cx_status cx_expect_alike(const char *name, const cx_view *view, const char *model_name,
                          const cx_view *model) {
  return expect_kind(name, view, model->type, model_name, model);
}

cx_status cx_expect_writable(const char *name, const cx_view *view) {
  if (cx_is_contiguous(view) || cx_overlapping_dimension(view) < 0) return CX_OK;
  return cx_fail(CX_BAD_INPUT, "%s (%s) is expanded or overlaps itself, so it cannot be written",
                 name, cx_shape(view).text);
}

static cx_status check_operands(const cx_operand *operands, int count, int *device) {
  const cx_operand *first = NULL;
  for (int i = 0; i < count && i < CX_MAX_OPERANDS; i++) {
    const cx_operand *operand = &operands[i];
    if (operand->view->rank == 0) continue;
    if (!first) first = operand;
    cx_type type = first->view->type;
    if (type == CX_HALF && operand->use & CX_WIDE) type = CX_FLOAT;
    CX_TRY(expect_kind(operand->name, operand->view, type, first->name, first->view));
    if (operand->use & CX_WRITE) CX_TRY(cx_expect_writable(operand->name, operand->view));
  }
  if (!first || count > CX_MAX_OPERANDS)
    return cx_fail(CX_BAD_INPUT, "expected 1 to %d tensors that are not empty", CX_MAX_OPERANDS);
  *device = first->view->device;
  return CX_OK;
}

/* A tensor with one channel or one pixel is in both layouts, and leaves the choice to the next. */
static bool runs_channels_last(const job *j) {
  if (j->ctx->device == CX_HOST || !j->ctx->cudnn->can.channels_last) return false;
  for (int i = 0; i < j->count; i++) {
    const cx_view *view = j->operands[i].view;
    if (!(j->operands[i].use & CX_EITHER_LAYOUT) || view->rank < 4) continue;
    if (view->type == CX_DOUBLE || view->device == CX_HOST) return false;
    bool last = cx_is_channels_last(view);
    if (!last || !cx_is_contiguous(view)) return last;
  }
  return false;
}

static bool wants_channels_last(const job *j, const cx_operand *operand) {
  return j->channels_last && operand->use & CX_EITHER_LAYOUT && operand->view->rank >= 4;
}

static bool suits_engine(const job *j, const cx_operand *operand) {
  const cx_view *view = operand->view;
  if (view->device != j->ctx->device || (view->device == CX_HOST && view->type == CX_HALF))
    return false;
  if (operand->use & CX_ANY_STRIDES) return true;
  if (view->device != CX_HOST && !cx_is_word_aligned(view)) return false;
  return wants_channels_last(j, operand) ? cx_is_channels_last(view) : cx_is_contiguous(view);
}

static bool would_overwrite(const job *j, int writer, unsigned staged) {
  const cx_operand *written = &j->operands[writer];
  for (int i = 0; i < j->count; i++) {
    const cx_view *other = j->operands[i].view;
    if (i == writer || other->rank == 0 || staged >> i & 1) continue;
    bool allowed = written->use & CX_IN_PLACE && cx_same_view(written->view, other);
    if (!allowed && cx_ranges_meet(written->view, other)) return true;
  }
  return false;
}

static unsigned operands_to_stage(const job *j) {
  unsigned staged = 0;
  for (int i = 0; i < j->count; i++)
    if (j->operands[i].view->rank && !suits_engine(j, &j->operands[i])) staged |= 1u << i;
  for (int i = 0; i < j->count; i++) {
    const cx_operand *operand = &j->operands[i];
    if (operand->view->rank && operand->use & CX_WRITE && !(staged >> i & 1) &&
        would_overwrite(j, i, staged))
      staged |= 1u << i;
  }
  return staged;
}

static cx_status stage(job *j, int i) {
  const cx_operand *operand = &j->operands[i];
  cx_view shape = j->given[i] = *operand->view;
  j->staged |= 1u << i;
  if (j->ctx->device == CX_HOST && shape.type == CX_HALF) shape.type = CX_FLOAT;
  CX_TRY(cx_ctx_temporary_like(j->ctx, &shape, wants_channels_last(j, operand), operand->view));
  return operand->use & CX_READ ? cx_transfer(j->ctx, &j->given[i], operand->view) : CX_OK;
}

/* The stride of a dimension of size 1 is arbitrary, but cuDNN infers the layout from it. */
static void tidy_strides(const job *j, const cx_operand *operand) {
  if (wants_channels_last(j, operand) && cx_is_channels_last(operand->view))
    cx_set_channels_last_strides(operand->view);
  else if (cx_is_contiguous(operand->view))
    cx_set_contiguous_strides(operand->view);
}

/* The bytes of a view that needs neither staging nor tidying on this ctx, or else 0. */
static size_t bytes_if_ready(const cx_stream_context *ctx, const cx_view *view) {
  if (view->device != ctx->device || view->device == CX_HOST || !cx_is_word_aligned(view)) return 0;
  int64_t elements = 1;
  for (int d = view->rank - 1; d >= 0; d--) {
    if (view->stride[d] != elements) return 0;
    elements *= view->size[d];
  }
  return (size_t)elements * cx_type_bytes(view->type);
}

/* The usual case on a GPU, settled in one pass: dense operands, and none written over another. */
static bool all_are_ready(const job *j) {
  struct {
    uintptr_t start, end;
    unsigned use;
  } seen[CX_MAX_OPERANDS];
  int count = 0;
  for (const cx_operand *operand = j->operands; operand < j->operands + j->count; operand++) {
    if (operand->view->rank == 0) continue;
    uintptr_t start = (uintptr_t)operand->view->data;
    uintptr_t end = start + bytes_if_ready(j->ctx, operand->view);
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

static cx_status perform(job *j, cx_work work, void *arguments) {
  CX_TRY(cx_ctx_open_handle(j->ctx));
  if (all_are_ready(j)) return work(j->ctx, arguments);
  j->channels_last = runs_channels_last(j);
  unsigned staged = operands_to_stage(j);
  for (int i = 0; i < j->count; i++) {
    if (staged >> i & 1)
      CX_TRY(stage(j, i));
    else
      tidy_strides(j, &j->operands[i]);
  }
  CX_TRY(work(j->ctx, arguments));
  for (int i = 0; staged && i < j->count; i++)
    if (staged >> i & 1 && j->operands[i].use & CX_WRITE)
      CX_TRY(cx_transfer(j->ctx, j->operands[i].view, &j->given[i]));
  return CX_OK;
}

cx_status cx_dispatch(cx_context *context, const cx_operand *operands, int count, cx_work work,
                      void *arguments) {
  int device;
  job j; /* not zeroed: `given` is large, and this is the hot path */
  cx_scope scope;
  CX_TRY(check_operands(operands, count, &device));
  CX_TRY(cx_context_compute_stream(context, device, &j.ctx));
  j.operands = operands;
  j.count = count;
  j.staged = 0;
  CX_TRY(cx_scope_begin(&scope, j.ctx));
  cx_status status = perform(&j, work, arguments);
  for (int i = 0; j.staged && i < count; i++)
    if (j.staged >> i & 1) *operands[i].view = j.given[i];
  return cx_scope_end(&scope, status);
}
