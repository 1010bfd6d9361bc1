/* Torch's copy and fill, which take more than cx_copy does: shapes that differ, any rank, and a
 * destination that overlaps itself. */
#include <string.h>

#include "binding/cuda_classes.h"
#include "cuda/pinned.h"
#include "ops/copy.h"

/* A view of any rank. Its layout's offset is not used. */
typedef struct {
  char *data;
  cx_type type;
  int device;
  cx_layout layout;
} array;

static void read_array(const cx_call *call, int index, const char *name, array *out) {
  const cx_tensor *tensor = cx_any_tensor(call, index, &out->type, &out->device);
  if (!tensor)
    cx_refuse(call, "%s must be a tensor, got %s", name, cx_argument_text(call, index).text);
  if (tensor->rank > CX_MAX_TENSOR_RANK)
    cx_refuse(call, "%s has %d dimensions, and the limit is %d", name, tensor->rank,
              CX_MAX_TENSOR_RANK);
  cx_layout *layout = &out->layout;
  cx_tensor_layout(tensor, layout);
  out->data = NULL;
  if (layout->rank == 0) return;
  bool sound = layout->offset >= 0 && cx_layout_elements(layout) <= (double)CX_MAX_ELEMENTS;
  for (int d = 0; d < layout->rank; d++) sound &= layout->size[d] > 0 && layout->stride[d] >= 0;
  if (!sound || !tensor->storage || cx_layout_end(layout) > (double)tensor->storage->size)
    cx_refuse(call, "%s (%s) is larger than its storage", name, cx_layout_text(layout).text);
  out->data = (char *)tensor->storage->data + (size_t)layout->offset * cx_type_bytes(out->type);
}

static void give_shape(array *dense, const cx_layout *shape) {
  dense->layout.rank = shape->rank;
  for (int d = 0; d < shape->rank; d++) {
    dense->layout.size[d] = shape->size[d];
    dense->layout.stride[d] = -1;
  }
  cx_complete_strides(&dense->layout);
}

static void advance(array *a, int d, int64_t steps) {
  a->data += steps * a->layout.stride[d] * (int64_t)cx_type_bytes(a->type);
}

/* Merges neighbouring dimensions. Where the destination repeats, only the last write counts. */
static void simplify(array *from, array *to) {
  cx_layout *a = &from->layout, *b = &to->layout;
  int rank = 0;
  for (int d = 0; d < b->rank; d++) {
    int64_t size = b->size[d];
    if (b->stride[d] == 0) advance(from, d, size - 1);
    if (b->stride[d] == 0 || size == 1) continue;
    bool merges = rank > 0 && a->stride[rank - 1] == size * a->stride[d] &&
                  b->stride[rank - 1] == size * b->stride[d];
    if (merges) size *= b->size[--rank];
    a->size[rank] = b->size[rank] = size;
    a->stride[rank] = a->stride[d];
    b->stride[rank++] = b->stride[d];
  }
  if (rank == 0) a->size[0] = b->size[0] = a->stride[0] = b->stride[0] = 1;
  a->rank = b->rank = rank ? rank : 1;
}

static bool as_view(const array *a, cx_view *view) {
  if (a->layout.rank > CX_MAX_RANK) return false;
  view->data = a->data;
  view->type = a->type;
  view->device = a->device;
  view->rank = a->layout.rank;
  memcpy(view->size, a->layout.size, (size_t)view->rank * sizeof(int64_t));
  memcpy(view->stride, a->layout.stride, (size_t)view->rank * sizeof(int64_t));
  return true;
}

/* For one shape. What one operation cannot do is done slice by slice, in Torch's order. With
 * `value`, the source is not read. */
static cx_status write_slices(cx_context *context, array *from, array *to, const double *value) {
  cx_view source, target;
  simplify(from, to);
  if (as_view(from, &source) && as_view(to, &target) && cx_overlapping_dimension(&target) < 0)
    return value ? cx_fill(context, &target, *value) : cx_copy(context, &source, &target);
  for (int64_t i = 0; i < to->layout.size[0]; i++) {
    array from_slice = *from, to_slice = *to;
    advance(&from_slice, 0, i);
    advance(&to_slice, 0, i);
    from_slice.layout.size[0] = to_slice.layout.size[0] = 1;
    CX_TRY(write_slices(context, &from_slice, &to_slice, value));
  }
  return CX_OK;
}

static cx_status copy_through_scratch(cx_context *context, cx_stream *stream, array *from,
                                      array *to) {
  array middle = {.type = from->type, .device = stream->device.ordinal};
  size_t bytes = (size_t)cx_layout_elements(&from->layout) * cx_type_bytes(from->type);
  void *data;
  CX_TRY(cx_scratch(stream, bytes, &data));
  middle.data = data;
  give_shape(&middle, &from->layout);
  CX_TRY(write_slices(context, from, &middle, NULL));
  give_shape(&middle, &to->layout);
  return write_slices(context, &middle, to, NULL);
}

static cx_status copy_array(cx_context *context, array *from, array *to) {
  const cx_layout *a = &from->layout, *b = &to->layout;
  bool alike = a->rank == b->rank && !memcmp(a->size, b->size, (size_t)a->rank * sizeof(int64_t));
  if (!alike && cx_layout_is_contiguous(a))
    give_shape(from, b);
  else if (!alike && cx_layout_is_contiguous(b))
    give_shape(to, a);
  else if (!alike) {
    cx_stream_context *ctx;
    cx_scope scope;
    CX_TRY(cx_context_stream(context, from->device == CX_HOST ? to->device : from->device, &ctx));
    CX_TRY(cx_scope_begin(&scope, &ctx->stream));
    return cx_scope_end(&scope, copy_through_scratch(context, &ctx->stream, from, to));
  }
  return write_slices(context, from, to, NULL);
}

static void read_pair(const cx_call *call, int from, int to, array *source, array *target) {
  read_array(call, to, "the destination", target);
  read_array(call, from, "the source", source);
  if (cx_layout_elements(&source->layout) != cx_layout_elements(&target->layout))
    cx_refuse(call, "sizes do not match: the source has %s, and the destination %s",
              cx_layout_text(&source->layout).text, cx_layout_text(&target->layout).text);
}

void cx_copy_tensor(const cx_call *call, int from, int to) {
  array source, target;
  read_pair(call, from, to, &source, &target);
  if (target.data) cx_check(call, copy_array(call->context, &source, &target));
}

void cx_fill_tensor(const cx_call *call, int to, double value) {
  array target;
  read_array(call, to, "the tensor", &target);
  array unread = target;
  if (target.data) cx_check(call, write_slices(call->context, &unread, &target, &value));
}

double cx_read_element(const cx_call *call, int index) {
  double value = 0;
  array source, target = {(char *)&value, CX_DOUBLE, CX_HOST, {.rank = 1, .size = {1}}};
  read_array(call, index, "the tensor", &source);
  cx_check(call, write_slices(call->context, &source, &target, NULL));
  return value;
}

/* Host tensors use it too, for CUDA sources. */
static int copy(lua_State *L) {
  cx_call call;
  cx_begin_named(&call, L, "copy");
  cx_copy_tensor(&call, 2, 1);
  lua_settop(L, 1);
  return 1;
}

/* Only dense pinned memory of the same type can be copied without the host. Any other is copied as
 * by `copy`. */
static int copy_async(lua_State *L) {
  cx_call call;
  array from, to;
  cx_begin_named(&call, L, "copyAsync");
  read_pair(&call, 2, 1, &from, &to);
  lua_pushvalue(L, 1); /* the source stays on the stack, where a collection cannot free it */
  if (!to.data) return 1;
  const array *host = from.device == CX_HOST ? &from : &to, *gpu = host == &to ? &from : &to;
  if (host->device != CX_HOST || gpu->device == CX_HOST || from.type != to.type ||
      !cx_layout_is_contiguous(&from.layout) || !cx_layout_is_contiguous(&to.layout) ||
      !cx_is_pinned(host->data)) {
    cx_check(&call, copy_array(call.context, &from, &to));
    return 1;
  }
  cx_stream_context *ctx;
  cx_scope scope;
  size_t bytes = (size_t)cx_layout_elements(&to.layout) * cx_type_bytes(to.type);
  cx_check(&call, cx_context_stream(call.context, gpu->device, &ctx));
  cx_check(&call, cx_scope_begin(&scope, &ctx->stream));
  cx_status status = cx_pinned_copy(&ctx->stream, gpu == &to, host->data, gpu->data, bytes);
  cx_check(&call, cx_scope_end(&scope, status));
  return 1;
}

/* As a method it is one of cutorch's kernels, which run on the current GPU. */
static int fill_self(const cx_call *call, double value) {
  cx_view where;
  where.rank = cx_any_tensor(call, 1, &where.type, &where.device)->rank;
  cx_expect_current_gpu(call, "the tensor", &where);
  cx_fill_tensor(call, 1, value);
  lua_settop(call->L, 1);
  return 1;
}

static int fill(lua_State *L) {
  cx_call call;
  cx_begin_method(&call, L, "fill");
  if (!lua_isnumber(L, 2))
    cx_refuse(&call, "the value must be a number, got %s", cx_argument_text(&call, 2).text);
  return fill_self(&call, lua_tonumber(L, 2));
}

static int zero(lua_State *L) {
  cx_call call;
  cx_begin_method(&call, L, "zero");
  return fill_self(&call, 0);
}

static int clone(lua_State *L) {
  cx_call call;
  cx_layout layout;
  const cx_tensor *self = cx_begin_method(&call, L, "clone");
  cx_tensor *made = cx_push_cuda_tensor(&call, self->type);
  cx_tensor_layout(self, &layout);
  cx_resize_cuda_tensor(&call, made, call.context->device, layout.rank, layout.size);
  cx_copy_tensor(&call, 1, lua_gettop(L));
  return 1;
}

void cx_add_copy_methods(lua_State *L) {
  static const luaL_Reg methods[] = {{"copy", copy}, {"copyAsync", copy_async}, {"fill", fill},
                                     {"zero", zero}, {"clone", clone},          {NULL, NULL}};
  cx_register(L, methods);
}
