#include "binding/cuda_classes.h"

#include <math.h>
#include <stdio.h>

#include "ops/peers.h"

/* The second rock refuses any other. Raise both when either needs the other to change. */
enum { INTERFACE_VERSION = 1 };

const char *cx_cuda_class_name(cx_type type) {
  static const char *const names[CX_TYPE_COUNT] = {"torch.CudaTensor",     "torch.CudaDoubleTensor",
                                                   "torch.CudaHalfTensor", "torch.CudaByteTensor",
                                                   "torch.CudaCharTensor", "torch.CudaShortTensor",
                                                   "torch.CudaIntTensor",  "torch.CudaLongTensor"};
  return names[type];
}

void cx_begin_named(cx_call *call, lua_State *L, const char *name) {
  cx_begin(call, L);
  call->who = name;
}

cx_tensor *cx_begin_method(cx_call *call, lua_State *L, const char *name) {
  cx_begin_named(call, L, name);
  cx_tensor *self = cx_cuda_tensor(call, 1);
  if (self) return self;
  cx_refuse(call, "expected a CUDA tensor first, as in x:%s(), got %s", name,
            cx_argument_text(call, 1).text);
}

/* The userdata comes first, so that a Lua error loses nothing. */
static void *push_slot(const cx_call *call, int metatable) {
  if (!metatable) cx_refuse(call, "cutorch is not loaded");
  void **slot = lua_newuserdata(call->L, sizeof *slot);
  *slot = NULL;
  lua_rawgeti(call->L, LUA_REGISTRYINDEX, metatable);
  lua_setmetatable(call->L, -2);
  call->state->L = call->L; /* a finalizer may have called us from another coroutine */
  return slot;
}

cx_tensor *cx_push_cuda_tensor(const cx_call *call, cx_type type) {
  cx_tensor **slot = push_slot(call, call->state->cuda.tensors[type]);
  cx_check(call, cx_tensor_new(type, call->context->device, slot));
  return *slot;
}

cx_storage **cx_push_cuda_storage(const cx_call *call, cx_type type) {
  return push_slot(call, call->state->cuda.storages[type]);
}

static const void *metatable_of(lua_State *L, int index) {
  if (!lua_getmetatable(L, index)) return NULL;
  const void *metatable = lua_topointer(L, -1);
  lua_pop(L, 1);
  return metatable;
}

cx_storage *cx_cuda_storage(const cx_call *call, int index) {
  lua_State *L = call->L;
  const void *metatable = lua_type(L, index) == LUA_TUSERDATA ? metatable_of(L, index) : NULL;
  for (int type = 0; metatable && type < CX_TYPE_COUNT; type++)
    if (call->state->cuda.storage_metatables[type] == metatable)
      return *(cx_storage **)lua_touserdata(L, index);
  return NULL;
}

cx_text cx_argument_text(const cx_call *call, int index) {
  const char *class = cx_torch_class(call->L, index);
  cx_text out = cx_value_text(call->L, index);
  if (class) (void)snprintf(out.text, sizeof out.text, "%s", class);
  return out;
}

cx_text cx_layout_text(const cx_layout *layout) {
  cx_text out = {"no dimension"};
  for (size_t d = 0, used = 0; d < (size_t)layout->rank && used < sizeof out.text; d++)
    used += (size_t)snprintf(out.text + used, sizeof out.text - used, d ? "x%lld" : "%lld",
                             (long long)layout->size[d]);
  return out;
}

cx_tensor *cx_read_cuda_tensor(const cx_call *call, int index, const char *name, cx_type type) {
  cx_tensor *tensor = cx_cuda_tensor(call, index);
  if (tensor && tensor->type == type) return tensor;
  cx_refuse(call, "%s must be a %s, got %s", name, cx_cuda_class_name(type),
            cx_argument_text(call, index).text);
}

int64_t cx_read_truncated(const cx_call *call, int index, const char *name) {
  double value = lua_tonumber(call->L, index);
  if (fabs(value) <= 0x1p53 && (value != 0 || lua_isnumber(call->L, index))) return (int64_t)value;
  cx_refuse(call, "%s must be a whole number, got %s", name, cx_argument_text(call, index).text);
}

int64_t cx_read_within(const cx_call *call, int index, const char *name, int64_t min, int64_t max) {
  int64_t value = cx_read_truncated(call, index, name);
  if (value >= min && value <= max) return value;
  cx_refuse(call, "%s must be from %lld to %lld, got %lld", name, (long long)min, (long long)max,
            (long long)value);
}

int cx_read_dimension(const cx_call *call, int index, int rank) {
  int64_t dimension = cx_read_truncated(call, index, "the dimension");
  if (dimension >= 1 && dimension <= rank) return (int)dimension - 1;
  cx_refuse(call, "dimension %lld is out of range for a %dD tensor", (long long)dimension, rank);
}

void cx_expect_current_gpu(const cx_call *call, const char *name, const cx_view *view) {
  cx_context *context = call->context;
  if (view->rank == 0 || view->device == context->device) return;
  if (view->device == CX_HOST || !context->kernels_reach_peers)
    cx_refuse(call, "%s is on %s, but the current device is gpu %d", name,
              cx_device_text(view->device).text, context->device + 1);
  cx_check(call, cx_follow_peer(context, context->device, view->device));
}

bool cx_is_long_storage(const cx_call *call, int index) {
  const void *metatable = metatable_of(call->L, index);
  return metatable && metatable == call->state->cuda.sizes_metatable;
}

void cx_push_long_storage(const cx_call *call, int count, const int64_t *values) {
  lua_State *L = call->L;
  lua_rawgeti(L, LUA_REGISTRYINDEX, call->state->cuda.new_sizes);
  lua_pushinteger(L, count);
  lua_call(L, 1, 1);
  cx_storage **longs = lua_touserdata(L, -1);
  for (int i = 0; i < count; i++) {
    if (longs) {
      ((long *)(*longs)->data)[i] = (long)values[i];
    } else {
      lua_pushnumber(L, (double)values[i]);
      lua_rawseti(L, -2, i + 1);
    }
  }
}

int cx_read_longs(const cx_call *call, int index, int last, const char *name, int64_t *values) {
  lua_State *L = call->L;
  int kind = index <= last ? lua_type(L, index) : LUA_TNONE;
  cx_storage **longs =
      kind == LUA_TUSERDATA && cx_is_long_storage(call, index) ? lua_touserdata(L, index) : NULL;
  int64_t count = longs                ? (*longs)->size
                  : kind == LUA_TTABLE ? (int64_t)cx_list_length(L, index)
                                       : last - index + 1;
  if (count > CX_MAX_TENSOR_RANK)
    cx_refuse(call, "got %lld dimensions, and the limit is %d", (long long)count,
              CX_MAX_TENSOR_RANK);
  for (int i = 0; i < count; i++) {
    if (longs)
      lua_pushnumber(L, (double)((const long *)(*longs)->data)[i]);
    else if (kind == LUA_TTABLE)
      lua_rawgeti(L, index, i + 1);
    else
      lua_pushvalue(L, index + i);
    values[i] = cx_read_truncated(call, -1, name);
    lua_pop(L, 1);
  }
  return count > 0 ? (int)count : 0;
}

/* Finalizers also run while the state closes, when cx_begin would refuse. */
static int collect(lua_State *L) {
  const cx_call call = {.L = L, .state = cx_state_of(L)};
  cx_tensor *tensor = cx_cuda_tensor(&call, 1);
  cx_storage *storage = tensor ? NULL : cx_cuda_storage(&call, 1);
  if (tensor || storage) *(void **)lua_touserdata(L, 1) = NULL;
  cx_tensor_release(tensor);
  cx_storage_release(storage);
  return 0;
}

/* Two tensors or storages. Tells whether they are one, as Torch's == does. */
static int is_same(lua_State *L) {
  bool objects = cx_torch_class(L, 1) && cx_torch_class(L, 2);
  lua_pushboolean(L, objects && *(void **)lua_touserdata(L, 1) == *(void **)lua_touserdata(L, 2));
  return 1;
}

/* Under its name, as Torch would have it. */
static int keep_metatable(lua_State *L, int index) {
  lua_pushvalue(L, index);
  lua_getfield(L, index, "__typename");
  lua_rawset(L, LUA_REGISTRYINDEX);
  lua_pushvalue(L, index);
  return luaL_ref(L, LUA_REGISTRYINDEX);
}

/* type, the tensors' metatable, the storages' */
static int add_class(lua_State *L) {
  cx_call call;
  cx_begin_named(&call, L, "cutorch");
  cx_type type = (cx_type)cx_read_choice(&call, 1, "type", cx_type_names);
  luaL_checktype(L, 2, LUA_TTABLE);
  luaL_checktype(L, 3, LUA_TTABLE);
  cx_add_cuda_class(&call, 2, type);
  call.state->cuda.tensors[type] = keep_metatable(L, 2);
  call.state->cuda.storages[type] = keep_metatable(L, 3);
  call.state->cuda.storage_metatables[type] = lua_topointer(L, 3);
  return 0;
}

/* torch.LongStorage's metatable, and its constructor */
static int use_long_storage(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  luaL_checktype(L, 2, LUA_TFUNCTION);
  lua_settop(L, 2);
  cx_state_of(L)->cuda.sizes_metatable = lua_topointer(L, 1);
  cx_state_of(L)->cuda.new_sizes = luaL_ref(L, LUA_REGISTRYINDEX);
  return 0;
}

/* core.cuda, with the methods in its tables `tensor` and `storage`. */
void cx_open_cuda_classes(lua_State *L) {
  static const luaL_Reg functions[] = {{"addClass", add_class},
                                       {"useLongStorage", use_long_storage},
                                       {"collect", collect},
                                       {"isSame", is_same},
                                       {NULL, NULL}};
  lua_newtable(L);
  cx_register(L, functions);
  cx_add_device_functions(L);
  cx_add_stream_functions(L);
  cx_add_form_functions(L);
  cx_add_maths_functions(L);
  lua_pushinteger(L, INTERFACE_VERSION);
  lua_setfield(L, -2, "version");
  lua_newtable(L);
  cx_add_tensor_methods(L);
  cx_add_view_methods(L);
  cx_add_copy_methods(L);
  lua_setfield(L, -2, "tensor");
  lua_newtable(L);
  cx_add_storage_methods(L);
  lua_setfield(L, -2, "storage");
  lua_setfield(L, -2, "cuda");
}
