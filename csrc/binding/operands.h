/* Operands of the functions that have only kernels. Each is on the GPU of the call's first. */
#ifndef CX_BINDING_OPERANDS_H
#define CX_BINDING_OPERANDS_H

#include "binding/cuda_classes.h"
#include "ops/checks.h"

/* Under cutorch.setKernelPeerToPeerAccess, the current GPU works on any that it can reach. */
static inline void cx_reach_peer(const cx_call *call, cx_view *view) {
  if (!call->context->kernels_reach_peers || view->device == CX_HOST) return;
  cx_expect_current_gpu(call, "a tensor", view);
  view->device = call->context->device;
}

/* The first, of any type. `allowed` may add CX_MAY_BE_EMPTY. */
static inline void cx_read_gpu_tensor(cx_call *call, int index, unsigned allowed, cx_view *view) {
  cx_read_tensor_as(call, index, "the tensor", allowed | CX_MAY_BE_INTEGER, view);
  if (view->device == CX_HOST) cx_refuse(call, "the tensor must be on a GPU");
  cx_reach_peer(call, view);
}

/* Another input. It may be empty. */
static inline void cx_read_operand(cx_call *call, int index, const char *name, cx_type type,
                                   const cx_view *first, cx_view *view) {
  cx_read_tensor_as(call, index, name, CX_MAY_BE_INTEGER | CX_MAY_BE_EMPTY, view);
  cx_reach_peer(call, view);
  if (view->rank) cx_check(call, cx_expect_type(name, view, type, "the tensor", first));
}

static inline void cx_read_result(cx_call *call, int index, const char *name, cx_type type,
                                  const cx_view *first, int rank, const int64_t *size,
                                  cx_view *view) {
  cx_read_any_output(call, index, name, rank, size, view);
  cx_reach_peer(call, view);
  if (rank) cx_check(call, cx_expect_type(name, view, type, "the tensor", first));
}

#endif
