/* Any kind of tensor as a view. */
#include <string.h>

#include "binding/kinds.h"

static cx_torch_reading read_any(const cx_call *call, int index, cx_view *view) {
  bool torch_first = call->state->cutorch.state; /* the likelier kind */
  cx_torch_reading reading = torch_first ? cx_read_torch(call, index, view) : CX_NOT_TORCH;
  if (reading != CX_NOT_TORCH) return reading;
  const cx_tensor *own = cx_own_tensor(call, index);
  if (!own) return cx_read_torch(call, index, view);
  *view = cx_view_of(own);
  return CX_TORCH_TENSOR;
}

bool cx_peek_tensor(const cx_call *call, int index, cx_view *view) {
  return read_any(call, index, view) != CX_NOT_TORCH;
}

_Noreturn static void refuse_value(const cx_call *call, int index, const char *name) {
  const char *class = cx_torch_class(call->L, index);
  cx_refuse(call, "%s must be a float, double or half tensor, got %s", name,
            class ? class : cx_value_text(call->L, index).text);
}

static void remember(cx_call *call, int index, cx_view *view) {
  int slot = 0;
  while (slot < call->tensor_count && call->tensors[slot].view != view) slot++;
  if (slot == CX_MAX_CALL_TENSORS) cx_refuse(call, "too many tensors in one call");
  call->tensors[slot].index = index;
  call->tensors[slot].view = view;
  if (slot == call->tensor_count) call->tensor_count++;
}

static void read_possibly_empty(cx_call *call, int index, const char *name, cx_view *view) {
  cx_torch_reading reading = read_any(call, index, view);
  if (reading == CX_NOT_TORCH) refuse_value(call, index, name);
  if (reading == CX_SHRUNK_TORCH_TENSOR)
    cx_refuse(call, "%s (%s) is larger than its storage", name, cx_shape(view).text);
  if (view->rank) remember(call, index, view);
}

void cx_read_optional_tensor(cx_call *call, int index, const char *name, cx_view *view) {
  if (!lua_isnoneornil(call->L, index)) {
    read_possibly_empty(call, index, name, view);
    return;
  }
  view->data = NULL;
  view->type = CX_FLOAT;
  view->device = CX_HOST;
  view->rank = 0;
}

void cx_read_tensor(cx_call *call, int index, const char *name, cx_view *view) {
  read_possibly_empty(call, index, name, view);
  if (view->rank == 0) cx_refuse(call, "%s is an empty tensor", name);
}

static void read_addresses(const cx_call *call, uintptr_t *addresses) {
  for (int i = 0; i < call->tensor_count; i++) {
    cx_view view;
    bool present = cx_peek_tensor(call, call->tensors[i].index, &view);
    addresses[i] = present ? (uintptr_t)view.data : 0;
  }
}

static void resize(const cx_call *call, int index, int rank, const int64_t *size) {
  uintptr_t before[CX_MAX_CALL_TENSORS] = {0}, after[CX_MAX_CALL_TENSORS] = {0};
  read_addresses(call, before);
  cx_tensor *own = cx_own_tensor(call, index);
  if (own)
    cx_resize_tensor(call, own, rank, size);
  else
    cx_resize_torch(call, index, rank, size);
  read_addresses(call, after);
  for (int i = 0; i < call->tensor_count; i++) {
    cx_view *view = call->tensors[i].view;
    if (before[i] != after[i]) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
      view->data = (void *)((uintptr_t)view->data - before[i] + after[i]);
  }
}

void cx_read_output(cx_call *call, int index, const char *name, int rank, const int64_t *size,
                    cx_view *view) {
  cx_view found;
  cx_torch_reading reading = read_any(call, index, &found);
  if (reading == CX_NOT_TORCH) refuse_value(call, index, name);
  if (reading == CX_TORCH_TENSOR && rank > 0 && cx_has_sizes(&found, rank, size)) {
    *view = found;
    remember(call, index, view);
    return;
  }
  if (!cx_sizes_fit(rank, size))
    cx_refuse(call, "%s cannot be %s: the limit is 2^40 elements", name,
              cx_sizes_text(rank, size).text);
  int64_t wanted[CX_MAX_RANK]; /* `size` may point into `view` */
  memcpy(wanted, size, (size_t)rank * sizeof *size);
  resize(call, index, rank, wanted);
  cx_read_tensor(call, index, name, view);
  if (!cx_has_sizes(view, rank, wanted)) cx_refuse(call, "%s could not be resized", name);
}

int cx_read_sizes(const cx_call *call, int index, const char *name, int64_t *size) {
  lua_State *L = call->L;
  ptrdiff_t rank = 0;
  const long *longs = cx_torch_longs(L, index, &rank);
  if (!longs && !lua_istable(L, index))
    cx_refuse(call, "%s must be a list of sizes, got %s", name, cx_value_text(L, index).text);
  if (!longs) rank = (ptrdiff_t)cx_list_length(L, index);
  if (rank < 1 || rank > CX_MAX_RANK)
    cx_refuse(call, "%s must list 1 to %d sizes, got %lld", name, CX_MAX_RANK, (long long)rank);
  for (int d = 0; d < rank; d++) {
    if (longs)
      lua_pushnumber(L, (double)longs[d]);
    else
      lua_rawgeti(L, index, d + 1);
    size[d] = cx_read_integer(call, -1, name, 1, CX_MAX_ELEMENTS);
    lua_pop(L, 1);
  }
  if (cx_sizes_fit((int)rank, size)) return (int)rank;
  cx_refuse(call, "%s (%s) is too large: the limit is 2^40 elements", name,
            cx_sizes_text((int)rank, size).text);
}
