/* A CUDA tensor's construction, resizing and shape. */
#include <string.h>

#include "binding/cuda_classes.h"

void cx_settle_layout(const cx_call *call, cx_layout *layout) {
  int rank = 0;
  while (rank < layout->rank && layout->size[rank] > 0) rank++;
  layout->rank = rank;
  cx_complete_strides(layout);
  double max = (double)CX_MAX_ELEMENTS;
  if (cx_layout_elements(layout) > max || cx_layout_end(layout) > max)
    cx_refuse(call, "a tensor of %s is too large: the limit is 2^40 elements",
              cx_layout_text(layout).text);
}

/* Makes the storage, or grows it, if the layout needs that. A failure changes nothing. */
static void arrange(const cx_call *call, cx_tensor *tensor, cx_storage *storage, int device,
                    cx_layout *layout) {
  cx_settle_layout(call, layout);
  int64_t needed = (int64_t)cx_layout_end(layout);
  if (needed <= (storage ? storage->size : 0)) {
    cx_check(call, cx_tensor_place(tensor, storage, layout));
    return;
  }
  if (storage)
    storage->refcount++; /* a finalizer may empty the tensor during the allocation */
  else
    cx_check(call, cx_storage_new(tensor->type, device, &storage));
  cx_status status = cx_resize_cuda_storage(call->context, storage, device, needed);
  if (status == CX_OK) status = cx_tensor_place(tensor, storage, layout);
  cx_storage_release(storage);
  if (status != CX_OK)
    cx_refuse(call, "a tensor of %s: %s", cx_layout_text(layout).text, cx_message());
}

static void leave_strides_open(cx_layout *layout) {
  for (int d = 0; d < layout->rank; d++) layout->stride[d] = -1;
}

/* As in Torch, a tensor that has the sizes keeps its strides. */
static void resize_to(const cx_call *call, cx_tensor *tensor, int device, cx_layout *layout) {
  int rank = 0;
  bool same = true;
  for (; rank < layout->rank && layout->size[rank] > 0; rank++)
    same = same && rank < tensor->rank && layout->size[rank] == tensor->size[rank] &&
           (layout->stride[rank] < 0 || layout->stride[rank] == tensor->stride[rank]);
  if (same && rank == tensor->rank) cx_tensor_layout(tensor, layout);
  layout->offset = tensor->offset;
  arrange(call, tensor, tensor->storage, device, layout);
}

void cx_resize_cuda_tensor(const cx_call *call, cx_tensor *tensor, int device, int rank,
                           const int64_t *size) {
  cx_layout layout;
  layout.rank = rank;
  memcpy(layout.size, size, (size_t)rank * sizeof *size);
  leave_strides_open(&layout);
  resize_to(call, tensor, device, &layout);
}

/* Numbers, or a LongStorage of sizes and perhaps one of strides. */
static void read_sizes(const cx_call *call, int index, int last, cx_layout *layout) {
  lua_State *L = call->L;
  layout->rank = cx_read_longs(call, index, last, "a size", layout->size);
  leave_strides_open(layout);
  if (index >= last || lua_isnumber(L, index) || lua_isnil(L, index + 1)) return;
  if (lua_isnumber(L, index + 1) ||
      cx_read_longs(call, index + 1, index + 1, "a stride", layout->stride) != layout->rank)
    cx_refuse(call, "the strides must be a torch.LongStorage of %d, like the sizes", layout->rank);
}

static void read_pairs(const cx_call *call, int index, int last, cx_layout *layout) {
  for (layout->rank = 0; index <= last; index += 2) {
    if (layout->rank == CX_MAX_TENSOR_RANK)
      cx_refuse(call, "the limit is %d dimensions", CX_MAX_TENSOR_RANK);
    layout->size[layout->rank] = cx_read_truncated(call, index, "a size");
    layout->stride[layout->rank++] =
        index < last ? cx_read_truncated(call, index + 1, "a stride") : -1;
  }
}

/* What follows a storage: nothing, or an offset and then the sizes and strides. */
static void read_window(const cx_call *call, int index, int last, const cx_storage *storage,
                        cx_layout *layout) {
  if (index > last) {
    layout->rank = 1;
    layout->size[0] = storage->size;
    layout->stride[0] = 1;
    return;
  }
  layout->offset = cx_read_truncated(call, index, "the offset") - 1;
  if (layout->offset < 0)
    cx_refuse(call, "the offset counts from 1, got %lld", (long long)layout->offset + 1);
  bool pairs = lua_isnumber(call->L, index + 1);
  (pairs ? read_pairs : read_sizes)(call, index + 1, last, layout);
}

/* The forms that the constructor and `set` share, from the second argument on. */
static cx_storage *read_source(const cx_call *call, int last, cx_type type, cx_layout *layout) {
  layout->rank = 0;
  layout->offset = 0;
  if (last < 2) return NULL;
  const cx_tensor *other = cx_cuda_tensor(call, 2);
  if (other && other->type == type) {
    cx_tensor_layout(other, layout);
    return other->storage;
  }
  cx_storage *storage = cx_cuda_storage(call, 2);
  if (storage && storage->type == type)
    read_window(call, 3, last, storage, layout);
  else if (lua_type(call->L, 2) == LUA_TNUMBER || cx_is_long_storage(call, 2))
    read_sizes(call, 2, last, layout);
  else
    cx_refuse(call, "expected sizes, a %s or its kind of storage, got %s", cx_cuda_class_name(type),
              cx_argument_text(call, 2).text);
  return storage;
}

/* type, then as for `set` */
static int construct(lua_State *L) {
  cx_call call;
  cx_layout layout;
  cx_begin(&call, L);
  cx_type type = (cx_type)cx_read_choice(&call, 1, "type", cx_type_names);
  call.who = cx_cuda_class_name(type);
  int last = lua_gettop(L);
  cx_tensor *made = cx_push_cuda_tensor(&call, type);
  arrange(&call, made, read_source(&call, last, type, &layout), call.context->device, &layout);
  return 1;
}

static int set(lua_State *L) {
  cx_call call;
  cx_layout layout;
  cx_tensor *self = cx_begin_method(&call, L, "set");
  cx_storage *storage = read_source(&call, lua_gettop(L), self->type, &layout);
  arrange(&call, self, storage, call.context->device, &layout);
  lua_settop(L, 1);
  return 1;
}

/* As `set`, but the storage never grows: a saved tensor may lie over one that was shrunk. */
static int restore(lua_State *L) {
  cx_call call;
  cx_layout layout;
  cx_tensor *self = cx_begin_method(&call, L, "read");
  cx_storage *storage = read_source(&call, lua_gettop(L), self->type, &layout);
  cx_settle_layout(&call, &layout);
  cx_check(&call, cx_tensor_place(self, storage, &layout));
  return 0;
}

static int resize(lua_State *L) {
  cx_call call;
  cx_layout layout;
  cx_tensor *self = cx_begin_method(&call, L, "resize");
  read_sizes(&call, 2, lua_gettop(L), &layout);
  resize_to(&call, self, call.context->device, &layout);
  lua_settop(L, 1);
  return 1;
}

static int resize_as(lua_State *L) {
  cx_call call;
  cx_layout layout;
  cx_tensor *self = cx_begin_method(&call, L, "resizeAs");
  cx_tensor_layout(cx_read_cuda_tensor(&call, 2, "the template", self->type), &layout);
  leave_strides_open(&layout);
  resize_to(&call, self, call.context->device, &layout);
  lua_settop(L, 1);
  return 1;
}

static int push_one_or_all(lua_State *L, const char *name, bool strides) {
  cx_call call;
  cx_layout layout;
  const cx_tensor *self = cx_begin_method(&call, L, name);
  if (lua_isnoneornil(L, 2)) {
    cx_tensor_layout(self, &layout);
    cx_push_long_storage(&call, layout.rank, strides ? layout.stride : layout.size);
  } else {
    int d = cx_read_dimension(&call, 2, self->rank);
    lua_pushnumber(L, (double)(strides ? self->stride : self->size)[d]);
  }
  return 1;
}

static int size(lua_State *L) {
  return push_one_or_all(L, "size", false);
}

static int stride(lua_State *L) {
  return push_one_or_all(L, "stride", true);
}

static int dim(lua_State *L) {
  cx_call call;
  lua_pushinteger(L, cx_begin_method(&call, L, "dim")->rank);
  return 1;
}

static int element_count(lua_State *L) {
  cx_call call;
  cx_layout layout;
  cx_tensor_layout(cx_begin_method(&call, L, "nElement"), &layout);
  lua_pushnumber(L, cx_layout_elements(&layout));
  return 1;
}

static int is_contiguous(lua_State *L) {
  cx_call call;
  cx_layout layout;
  cx_tensor_layout(cx_begin_method(&call, L, "isContiguous"), &layout);
  lua_pushboolean(L, cx_layout_is_contiguous(&layout));
  return 1;
}

static int is_size(lua_State *L) {
  cx_call call;
  int64_t sizes[CX_MAX_TENSOR_RANK];
  const cx_tensor *self = cx_begin_method(&call, L, "isSize");
  if (!cx_is_long_storage(&call, 2))
    cx_refuse(&call, "expected a torch.LongStorage, got %s", cx_argument_text(&call, 2).text);
  bool same = cx_read_longs(&call, 2, 2, "a size", sizes) == self->rank;
  for (int d = 0; same && d < self->rank; d++) same = sizes[d] == self->size[d];
  lua_pushboolean(L, same);
  return 1;
}

static bool same_sizes(const cx_tensor *a, const cx_tensor *b) {
  return a->rank == b->rank && memcmp(a->size, b->size, (size_t)a->rank * sizeof(long)) == 0;
}

static int is_same_size_as(lua_State *L) {
  cx_call call;
  const cx_tensor *self = cx_begin_method(&call, L, "isSameSizeAs");
  lua_pushboolean(L, same_sizes(self, cx_read_cuda_tensor(&call, 2, "the other", self->type)));
  return 1;
}

static int is_set_to(lua_State *L) {
  cx_call call;
  const cx_tensor *self = cx_begin_method(&call, L, "isSetTo");
  const cx_tensor *other = cx_read_cuda_tensor(&call, 2, "the other", self->type);
  lua_pushboolean(L, self->storage && self->storage == other->storage &&
                         self->offset == other->offset && same_sizes(self, other) &&
                         !memcmp(self->stride, other->stride, (size_t)self->rank * sizeof(long)));
  return 1;
}

static int get_storage(lua_State *L) {
  cx_call call;
  const cx_tensor *self = cx_begin_method(&call, L, "storage");
  cx_storage **slot = cx_push_cuda_storage(&call, self->type);
  *slot = self->storage;
  if (*slot)
    (*slot)->refcount++;
  else
    lua_pushnil(L);
  return 1;
}

static int storage_offset(lua_State *L) {
  cx_call call;
  lua_pushnumber(L, (double)cx_begin_method(&call, L, "storageOffset")->offset + 1);
  return 1;
}

static int get_device(lua_State *L) {
  cx_call call;
  const cx_tensor *self = cx_begin_method(&call, L, "getDevice");
  lua_pushinteger(L, self->storage ? self->storage->device + 1 : 0);
  return 1;
}

static int retain(lua_State *L) {
  cx_call call;
  cx_tensor *self = cx_begin_method(&call, L, "retain");
  self->refcount++;
  self->retained++;
  return 0;
}

static int release(lua_State *L) {
  cx_call call;
  cx_tensor *self = cx_begin_method(&call, L, "free");
  if (self->retained <= 0 || self->refcount <= 1)
    cx_refuse(&call, "this only undoes retain. To let go of a tensor's memory, call set()");
  self->retained--;
  cx_tensor_release(self);
  return 0;
}

void cx_add_tensor_methods(lua_State *L) {
  static const luaL_Reg methods[] = {{"new", construct},
                                     {"read", restore},
                                     {"set", set},
                                     {"resize", resize},
                                     {"resizeAs", resize_as},
                                     {"size", size},
                                     {"stride", stride},
                                     {"dim", dim},
                                     {"nDimension", dim},
                                     {"nElement", element_count},
                                     {"isContiguous", is_contiguous},
                                     {"isSize", is_size},
                                     {"isSameSizeAs", is_same_size_as},
                                     {"isSetTo", is_set_to},
                                     {"storage", get_storage},
                                     {"storageOffset", storage_offset},
                                     {"getDevice", get_device},
                                     {"retain", retain},
                                     {"free", release},
                                     {NULL, NULL}};
  cx_register(L, methods);
}
