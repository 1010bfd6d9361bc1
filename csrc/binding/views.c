/* Any tensor as a view: ours, Torch's or cutorch's. Each is a userdata that points to the same
 * structure, which is read in place. Neither library is linked. */
#include <string.h>

#include "binding/cuda_classes.h"

typedef struct cx_tensor_class {
  const char *name;
  cx_type type;
  bool on_gpu;
} tensor_class;

#define BOTH(host, cuda, type)                                                                     \
  {"torch." host "Tensor", type, false}, {                                                         \
    "torch." cuda "Tensor", type, true                                                             \
  }
static const tensor_class torch_classes[] = {
    BOTH("Float", "Cuda", CX_FLOAT), BOTH("Double", "CudaDouble", CX_DOUBLE),
    BOTH("Half", "CudaHalf", CX_HALF), BOTH("Byte", "CudaByte", CX_BYTE),
    BOTH("Char", "CudaChar", CX_CHAR), BOTH("Short", "CudaShort", CX_SHORT),
    BOTH("Int", "CudaInt", CX_INT),
    /* Torch's long is C's. */
    BOTH("Long", "CudaLong", sizeof(long) == 8 ? CX_LONG : CX_INT)};

const char *cx_torch_class(lua_State *L, int index) {
  if (lua_type(L, index) != LUA_TUSERDATA || !lua_getmetatable(L, index)) return NULL;
  lua_rawget(L, LUA_REGISTRYINDEX); /* which also keeps the name alive */
  const char *name = lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : NULL;
  lua_pop(L, 1);
  return name;
}

static void *object_at(lua_State *L, int index) {
  return *(void **)lua_touserdata(L, index);
}

/* Its place in state->classes, where 0 is ours; or -1 for any other value. */
static int class_of(const cx_call *call, int index) {
  lua_State *L = call->L;
  cx_state *state = call->state;
  if (lua_type(L, index) != LUA_TUSERDATA || !lua_getmetatable(L, index)) return -1;
  const void *metatable = lua_topointer(L, -1);
  lua_pop(L, 1);
  for (int place = 0; place < state->class_count; place++)
    if (state->classes[place].metatable == metatable) return place;
  const char *name = state->class_count < CX_TENSOR_CLASSES ? cx_torch_class(L, index) : NULL;
  for (int i = 0; name && i < CX_COUNT(torch_classes); i++)
    if (strcmp(name, torch_classes[i].name) == 0) {
      state->classes[state->class_count].metatable = metatable;
      state->classes[state->class_count].class = &torch_classes[i];
      return state->class_count++;
    }
  return -1;
}

cx_tensor *cx_own_tensor(const cx_call *call, int index) {
  return class_of(call, index) == 0 ? object_at(call->L, index) : NULL;
}

cx_tensor *cx_cuda_tensor(const cx_call *call, int index) {
  int place = class_of(call, index);
  return place > 0 && call->state->classes[place].is_ours ? object_at(call->L, index) : NULL;
}

void cx_add_cuda_class(const cx_call *call, int index, cx_type type) {
  cx_state *state = call->state;
  if (state->cuda.tensors[type] || state->class_count == CX_TENSOR_CLASSES)
    cx_refuse(call, "this Lua state has CUDA tensor classes already");
  state->classes[state->class_count].metatable = lua_topointer(call->L, index);
  state->classes[state->class_count++].is_ours = true;
}

const cx_tensor *cx_any_tensor(const cx_call *call, int index, cx_type *type, int *device) {
  int place = class_of(call, index);
  const cx_tensor *tensor = place < 0 ? NULL : object_at(call->L, index);
  if (!tensor) return NULL;
  const tensor_class *class = call->state->classes[place].class;
  *type = class ? class->type : tensor->type;
  if (class)
    *device = class->on_gpu ? cx_cutorch_device(call, class->name, tensor->storage) : CX_HOST;
  else if (place == 0 || (tensor->storage && tensor->storage->data))
    *device = cx_tensor_device(tensor);
  else
    *device = call->context->device; /* where a resize would put it */
  return tensor;
}

bool cx_peek_tensor(const cx_call *call, int index, cx_view *view) {
  const cx_tensor *tensor = cx_any_tensor(call, index, &view->type, &view->device);
  if (tensor) cx_check(call, cx_tensor_view(tensor, view));
  return tensor != NULL;
}

_Noreturn static void refuse_value(const cx_call *call, int index, const char *name, bool real) {
  const cx_tensor *own = cx_own_tensor(call, index);
  const char *class = own ? cx_type_name(own->type) : cx_torch_class(call->L, index);
  cx_refuse(call, "%s must be a %stensor, got %s", name, real ? "float, double or half " : "",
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

void cx_read_tensor_as(cx_call *call, int index, const char *name, unsigned allowed,
                       cx_view *view) {
  if (allowed & CX_MAY_BE_NIL && lua_isnoneornil(call->L, index)) {
    view->data = NULL;
    view->type = CX_FLOAT;
    view->device = CX_HOST;
    view->rank = 0;
    return;
  }
  bool real = !(allowed & CX_MAY_BE_INTEGER);
  if (!cx_peek_tensor(call, index, view) || (real && !cx_is_real(view->type)))
    refuse_value(call, index, name, real);
  if (view->rank == 0 && !(allowed & CX_MAY_BE_EMPTY))
    cx_refuse(call, "%s is an empty tensor", name);
  if (view->rank && !view->data)
    cx_refuse(call, "%s (%s) is larger than its storage", name, cx_shape(view).text);
  if (view->rank) remember(call, index, view);
}

static void call_resize(const cx_call *call, int index, int rank, const int64_t *size) {
  lua_State *L = call->L;
  luaL_checkstack(L, rank + 2, "cudnnx");
  lua_getfield(L, index, "resize");
  lua_pushvalue(L, index);
  for (int d = 0; d < rank; d++) lua_pushnumber(L, (double)size[d]);
  int failed = lua_pcall(L, rank + 1, 0, 0);
  call->state->L = L; /* a finalizer may have called us from another coroutine */
  if (failed)
    cx_refuse(call, "cannot resize a tensor to %s: %s", cx_sizes_text(rank, size).text,
              lua_isstring(L, -1) ? lua_tostring(L, -1) : "Torch gave no reason");
}

static void read_addresses(const cx_call *call, uintptr_t *addresses) {
  for (int i = 0; i < call->tensor_count; i++) {
    cx_view view;
    bool present = cx_peek_tensor(call, call->tensors[i].index, &view);
    addresses[i] = present ? (uintptr_t)view.data : 0;
  }
}

/* A result goes where the call's first operand is, so a call on the wrong GPU leaves none there. */
static int gpu_for_results(const cx_call *call) {
  int device = call->tensor_count ? call->tensors[0].view->device : CX_HOST;
  return device == CX_HOST ? call->context->device : device;
}

/* The storage may move, and with it any view of it that has been read. */
static void resize(const cx_call *call, int index, const cx_view *found, int rank,
                   const int64_t *size) {
  static const int64_t nothing = 0;
  uintptr_t before[CX_MAX_CALL_TENSORS] = {0}, after[CX_MAX_CALL_TENSORS] = {0};
  read_addresses(call, before);
  cx_tensor *own = cx_own_tensor(call, index), *cuda = cx_cuda_tensor(call, index);
  /* Torch ignores a resize to the same sizes, even over a storage that has shrunk. */
  if (!own && !cuda && found->rank && !found->data) call_resize(call, index, 1, &nothing);
  if (own)
    cx_resize_own_tensor(call, own, rank, size);
  else if (cuda)
    cx_resize_cuda_tensor(call, cuda, gpu_for_results(call), rank, size);
  else
    call_resize(call, index, rank, size);
  read_addresses(call, after);
  for (int i = 0; i < call->tensor_count; i++) {
    cx_view *view = call->tensors[i].view;
    if (before[i] == after[i]) continue;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    view->data = (void *)((uintptr_t)view->data - before[i] + after[i]);
    cx_any_tensor(call, call->tensors[i].index, &view->type, &view->device);
  }
}

static void read_output(cx_call *call, int index, const char *name, bool real, int rank,
                        const int64_t *size, cx_view *view) {
  cx_view found;
  if (!cx_peek_tensor(call, index, &found) || (real && !cx_is_real(found.type)))
    refuse_value(call, index, name, real);
  bool ready = found.data && cx_has_sizes(&found, rank, size);
  if (call->state->cutorch.state && found.device != CX_HOST && !cx_own_tensor(call, index) &&
      cx_place_cutorch_result(call, index, &found, !ready))
    ready = false;
  if (ready) {
    *view = found;
    remember(call, index, view);
    return;
  }
  if (!cx_sizes_fit(rank, size))
    cx_refuse(call, "%s cannot be %s: the limit is 2^40 elements", name,
              cx_sizes_text(rank, size).text);
  int64_t wanted[CX_MAX_RANK]; /* `size` may point into `view` */
  memcpy(wanted, size, (size_t)rank * sizeof *size);
  resize(call, index, &found, rank, wanted);
  cx_read_tensor_as(call, index, name, CX_MAY_BE_INTEGER | CX_MAY_BE_EMPTY, view);
  if (!cx_has_sizes(view, rank, wanted)) cx_refuse(call, "%s could not be resized", name);
}

void cx_read_output(cx_call *call, int index, const char *name, int rank, const int64_t *size,
                    cx_view *view) {
  read_output(call, index, name, true, rank, size, view);
}

void cx_read_any_output(cx_call *call, int index, const char *name, int rank, const int64_t *size,
                        cx_view *view) {
  read_output(call, index, name, false, rank, size, view);
}

int cx_read_sizes(const cx_call *call, int index, const char *name, int64_t *size) {
  lua_State *L = call->L;
  const char *class = cx_torch_class(L, index);
  bool is_storage = class && strcmp(class, "torch.LongStorage") == 0;
  const cx_storage *longs = is_storage ? object_at(L, index) : NULL;
  if (!longs && !lua_istable(L, index))
    cx_refuse(call, "%s must be a list of sizes, got %s", name, cx_value_text(L, index).text);
  ptrdiff_t rank = longs ? longs->size : (ptrdiff_t)cx_list_length(L, index);
  if (rank < 1 || rank > CX_MAX_RANK)
    cx_refuse(call, "%s must list 1 to %d sizes, got %lld", name, CX_MAX_RANK, (long long)rank);
  for (int d = 0; d < rank; d++) {
    if (longs)
      lua_pushnumber(L, (double)((const long *)longs->data)[d]);
    else
      lua_rawgeti(L, index, d + 1);
    size[d] = cx_read_integer(call, -1, name, 1, CX_MAX_ELEMENTS);
    lua_pop(L, 1);
  }
  if (cx_sizes_fit((int)rank, size)) return (int)rank;
  cx_refuse(call, "%s (%s) is too large: the limit is 2^40 elements", name,
            cx_sizes_text((int)rank, size).text);
}

/* who, torch.FloatTensor(4, 5):sub(2, 4, 3, 4). Plain members are compared before any pointer is
 * followed. */
static int check_torch_layout(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  const cx_tensor *t = class_of(&call, 2) > 0 ? object_at(L, 2) : NULL;
  if (t && t->rank == 2 && t->offset == 7 && t->size[0] == 3 && t->size[1] == 2 &&
      t->stride[0] == 5 && t->stride[1] == 1 && t->storage->size == 20)
    return 0;
  cx_refuse(&call, "this Torch does not lay its tensors out as Torch7 does");
}

void cx_open_views(lua_State *L) {
  static const luaL_Reg functions[] = {{"checkTorchLayout", check_torch_layout}, {NULL, NULL}};
  cx_register(L, functions);
}
