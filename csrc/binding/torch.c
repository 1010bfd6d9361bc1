/* Torch's and cutorch's tensors, read in place. Neither library is linked. */
#include <string.h>

#include "binding/kinds.h"

typedef struct {
  void *data;
  ptrdiff_t size;
} torch_storage;

typedef struct {
  const long *size, *stride;
  int rank;
  const torch_storage *storage;
  ptrdiff_t offset;
} torch_tensor;

static const struct {
  const char *name;
  cx_type type;
  bool on_gpu;
} kinds[CX_TORCH_KINDS] = {
    {"torch.CudaTensor", CX_FLOAT, true},        {"torch.FloatTensor", CX_FLOAT, false},
    {"torch.CudaHalfTensor", CX_HALF, true},     {"torch.DoubleTensor", CX_DOUBLE, false},
    {"torch.CudaDoubleTensor", CX_DOUBLE, true}, {"torch.HalfTensor", CX_HALF, false}};

const char *cx_torch_class(lua_State *L, int index) {
  if (lua_type(L, index) != LUA_TUSERDATA || !lua_getmetatable(L, index)) return NULL;
  lua_rawget(L, LUA_REGISTRYINDEX); /* which also keeps the name batch_sizes */
  const char *name = lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : NULL;
  lua_pop(L, 1);
  return name;
}

static const void *object_at(lua_State *L, int index) {
  return *(void **)lua_touserdata(L, index);
}

const long *cx_torch_longs(lua_State *L, int index, ptrdiff_t *count) {
  static const long none = 0;
  const char *name = cx_torch_class(L, index);
  if (!name || strcmp(name, "torch.LongStorage") != 0) return NULL;
  const torch_storage *storage = object_at(L, index);
  *count = storage->size;
  return storage->data ? storage->data : &none;
}

static int kind_of(const cx_call *call, int index) {
  lua_State *L = call->L;
  if (lua_type(L, index) != LUA_TUSERDATA || !lua_getmetatable(L, index)) return -1;
  const void *metatable = lua_topointer(L, -1);
  lua_pop(L, 1);
  for (int kind = 0; kind < CX_TORCH_KINDS; kind++)
    if (call->state->torch_metatables[kind] == metatable) return kind;
  const char *name = cx_torch_class(L, index);
  for (int kind = 0; name && kind < CX_TORCH_KINDS; kind++)
    if (strcmp(name, kinds[kind].name) == 0) {
      call->state->torch_metatables[kind] = metatable;
      return kind;
    }
  return -1;
}

static int cutorch_device(void *self) {
  cx_state *state = self;
  lua_State *L = state->L;
  lua_rawgeti(L, LUA_REGISTRYINDEX, state->cutorch.get_device);
  int device = lua_pcall(L, 0, 1, 0) == 0 ? (int)lua_tointeger(L, -1) - 1 : -1;
  lua_pop(L, 1);
  return device;
}

static CUstream cutorch_stream(void *self, int device) {
  cx_state *state = self;
  if (state->cutorch.stream_on_device)
    return state->cutorch.stream_on_device(state->cutorch.state, device);
  return cutorch_device(self) == device ? state->cutorch.current_stream(state->cutorch.state)
                                        : NULL;
}

static int device_of(const cx_call *call, int kind, const torch_storage *storage) {
  if (!kinds[kind].on_gpu) return CX_HOST;
  if (!call->state->cutorch.state)
    cx_refuse(call, "got a %s, but cutorch was not in use when cudnnx was loaded",
              kinds[kind].name);
  /* Before October 2016 a storage did not know its device, and had to be on the current one. */
  if (!storage || !storage->data || !call->state->cutorch.storage_device)
    return cutorch_device(call->state);
  return call->state->cutorch.storage_device(call->state->cutorch.state, storage);
}

cx_torch_reading cx_read_torch(const cx_call *call, int index, cx_view *view) {
  int kind = kind_of(call, index);
  if (kind < 0) return CX_NOT_TORCH;
  const torch_tensor *tensor = object_at(call->L, index);
  const torch_storage *storage = tensor->storage;
  if (tensor->rank > CX_MAX_RANK)
    cx_refuse(call, "a tensor has %d dimensions, and the limit is %d", tensor->rank, CX_MAX_RANK);
  view->data = NULL;
  view->type = kinds[kind].type;
  view->device = device_of(call, kind, storage);
  view->rank = tensor->rank;
  if (tensor->rank == 0) return CX_TORCH_TENSOR;

  double end = (double)tensor->offset + 1, elements = 1; /* these cannot overflow */
  bool ascends = tensor->offset >= 0;
  for (int d = 0; d < tensor->rank; d++) {
    view->size[d] = tensor->size[d];
    view->stride[d] = tensor->stride[d];
    ascends &= tensor->size[d] > 0 && tensor->stride[d] >= 0;
    end += (double)(tensor->size[d] - 1) * (double)tensor->stride[d];
    elements *= (double)tensor->size[d];
  }
  if (!ascends || elements > (double)CX_MAX_ELEMENTS)
    cx_refuse(call, "a tensor of %s has a negative stride or over 2^40 elements",
              cx_shape(view).text);
  if (!storage || !storage->data) return CX_SHRUNK_TORCH_TENSOR;
  view->data = (char *)storage->data + (size_t)tensor->offset * cx_type_bytes(view->type);
  return end <= (double)storage->size ? CX_TORCH_TENSOR : CX_SHRUNK_TORCH_TENSOR;
}

static void call_resize(const cx_call *call, int index, int rank, const int64_t *size) {
  lua_State *L = call->L;
  luaL_checkstack(L, rank + 2, "cudnnx");
  lua_getfield(L, index, "resize");
  lua_pushvalue(L, index);
  for (int d = 0; d < rank; d++) lua_pushnumber(L, (double)size[d]);
  if (lua_pcall(L, rank + 1, 0, 0) == 0) return;
  cx_refuse(call, "cannot resize a tensor to %s: %s", cx_sizes_text(rank, size).text,
            lua_isstring(L, -1) ? lua_tostring(L, -1) : "Torch gave no reason");
}

void cx_resize_torch(const cx_call *call, int index, int rank, const int64_t *size) {
  static const int64_t nothing = 0;
  cx_view view;
  /* Torch ignores a resize to the same sizes, even over a storage that has shrunk. */
  if (cx_read_torch(call, index, &view) == CX_SHRUNK_TORCH_TENSOR)
    call_resize(call, index, 1, &nothing);
  call_resize(call, index, rank, size);
}

/* who, torch.FloatTensor(4, 5):sub(2, 4, 3, 4). Plain members are compared before any pointer is
 * followed. */
static int check_torch_layout(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  const torch_tensor *t = kind_of(&call, 2) >= 0 ? object_at(L, 2) : NULL;
  if (t && t->rank == 2 && t->offset == 7 && t->size[0] == 3 && t->size[1] == 2 &&
      t->stride[0] == 5 && t->stride[1] == 1 && t->storage->size == 20)
    return 0;
  cx_refuse(&call, "this Torch does not lay its tensors out as Torch7 does");
}

/* who, cutorch._state, cutorch.getDevice */
static int use_cutorch(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  cx_state *state = call.state;
  state->cutorch.current_stream =
      (CUstream(*)(void *))cx_library_function(NULL, "THCState_getCurrentStream");
  state->cutorch.stream_on_device =
      (CUstream(*)(void *, int))cx_library_function(NULL, "THCState_getCurrentStreamOnDevice");
  state->cutorch.storage_device =
      (int (*)(void *, const void *))cx_library_function(NULL, "THCudaStorage_getDevice");
  if (!lua_islightuserdata(L, 2) || !lua_isfunction(L, 3) || !state->cutorch.current_stream)
    cx_refuse(&call, "this cutorch has no _state, getDevice or THCState_getCurrentStream");
  lua_settop(L, 3);
  state->cutorch.get_device = luaL_ref(L, LUA_REGISTRYINDEX);
  state->cutorch.state = lua_touserdata(L, 2);
  state->context.host.current_device = cutorch_device;
  state->context.host.current_stream = cutorch_stream;
  return 0;
}

void cx_open_torch(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"checkTorchLayout", check_torch_layout}, {"useCutorch", use_cutorch}, {NULL, NULL}};
  cx_register(L, functions);
}
