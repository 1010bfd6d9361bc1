#include "ops/copy.h"

#include <math.h>

#include "ops/dispatch.h"
#include "ops/transfer.h"

static cx_status check_pair(const cx_view *from, const cx_view *to) {
  CX_TRY(cx_expect_sizes("the source", from, to->rank, to->size));
  return cx_expect_writable("the destination", to);
}

static cx_status blend_on(cx_lane *lane, double alpha, const cx_view *from, double beta,
                          const cx_view *to) {
  if (!cx_ranges_meet(from, to) || cx_same_view(from, to))
    return lane->engine->blend(lane, alpha, from, beta, to);
  cx_view apart;
  CX_TRY(cx_lane_temporary_like(lane, from, false, &apart));
  CX_TRY(lane->engine->blend(lane, 1, from, 0, &apart));
  return lane->engine->blend(lane, alpha, &apart, beta, to);
}

static cx_status visit_device(cx_context *context, int device, cx_visit *visit) {
  cx_lane *lane;
  CX_TRY(cx_context_lane(context, device, &lane));
  return cx_visit_begin(visit, lane);
}

static bool suits_conversion(const cx_view *view) {
  return view->type != CX_DOUBLE && cx_is_contiguous(view) && (uintptr_t)view->data % 4 == 0;
}

/* cuDNN documents one change of type: its element-wise operations may mix float and half. */
static cx_status convert_on_gpu(cx_context *context, const cx_view *from, const cx_view *to) {
  if (from->device != to->device || !suits_conversion(from) || !suits_conversion(to) ||
      !context->runtime.cudnn->can.mixed_combination)
    return CX_UNSUPPORTED;
  cx_visit visit;
  CX_TRY(visit_device(context, to->device, &visit));
  cx_combination same = {CX_MAXIMUM, 1, *from, 1, *from, *to};
  cx_status status = cx_lane_open_handle(visit.lane);
  return cx_visit_end(&visit,
                      status == CX_OK ? visit.lane->engine->combine(visit.lane, &same) : status);
}

/* For any other change of type, and since not every pair of GPUs can reach each other. */
static cx_status copy_through_host(cx_context *context, const cx_view *from, const cx_view *to) {
  cx_view middle = cx_contiguous_view(NULL, to->type, CX_HOST, to->rank, to->size);
  CX_TRY(cx_lane_allocate(&context->cpu, cx_bytes(&middle), &middle.data));
  cx_status status = cx_copy(context, from, &middle);
  if (status == CX_OK) status = cx_copy(context, &middle, to);
  cx_lane_free(&context->cpu, middle.data);
  return status;
}

cx_status cx_copy(cx_context *context, const cx_view *from, const cx_view *to) {
  CX_TRY(check_pair(from, to));
  bool between_gpus = from->device != CX_HOST && to->device != CX_HOST;
  if (between_gpus && (from->device != to->device || from->type != to->type)) {
    cx_status status = convert_on_gpu(context, from, to);
    return status == CX_UNSUPPORTED ? copy_through_host(context, from, to) : status;
  }
  cx_visit visit;
  CX_TRY(visit_device(context, to->device == CX_HOST ? from->device : to->device, &visit));
  return cx_visit_end(&visit, from->device == to->device ? blend_on(visit.lane, 1, from, 0, to)
                                                         : cx_transfer(visit.lane, from, to));
}

cx_status cx_blend(cx_context *context, double alpha, const cx_view *from, double beta,
                   const cx_view *to) {
  CX_TRY(check_pair(from, to));
  CX_TRY(cx_expect_alike("the source", from, "the destination", to));
  cx_visit visit;
  CX_TRY(visit_device(context, to->device, &visit));
  return cx_visit_end(&visit, blend_on(visit.lane, alpha, from, beta, to));
}

static cx_status clear_on_gpu(cx_lane *lane, const cx_view *dense) {
  return CX_DRIVER(lane->driver, MemsetD8Async, (uintptr_t)dense->data, 0, cx_bytes(dense),
                   lane->stream);
}

static cx_status fill_on(cx_lane *lane, const cx_view *to, double value) {
  static const int64_t one = 1;
  cx_view source = cx_contiguous_view(&value, CX_DOUBLE, CX_HOST, 1, &one);
  if (lane->device != CX_HOST) {
    bool zero = value == 0 && !signbit(value);
    if (zero && cx_is_contiguous(to)) return clear_on_gpu(lane, to);
    cx_view given = source, shape = cx_contiguous_view(NULL, to->type, CX_HOST, 1, &one);
    CX_TRY(cx_lane_temporary_like(lane, &shape, false, &source));
    CX_TRY(zero ? clear_on_gpu(lane, &source) : cx_transfer(lane, &given, &source));
  }
  source.rank = to->rank;
  for (int d = 0; d < to->rank; d++) {
    source.size[d] = to->size[d];
    source.stride[d] = 0;
  }
  return lane->engine->blend(lane, 1, &source, 0, to);
}

cx_status cx_fill(cx_context *context, const cx_view *to, double value) {
  CX_TRY(cx_expect_writable("the tensor", to));
  cx_visit visit;
  CX_TRY(visit_device(context, to->device, &visit));
  return cx_visit_end(&visit, fill_on(visit.lane, to, value));
}
