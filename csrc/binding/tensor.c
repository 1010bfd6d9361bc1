/* Our own tensor: its life and its geometry. The other methods are in tensor.lua. */
#include "binding/collector.h"
#include "binding/kinds.h"

static const char type_name[] = "cudnnx.Tensor";
static const size_t MIN_GARBAGE_BYTES = (size_t)256 << 20;

cx_tensor *cx_own_tensor(const cx_call *call, int index) {
  lua_State *L = call->L;
  if (lua_type(L, index) != LUA_TUSERDATA || !lua_getmetatable(L, index)) return NULL;
  bool own = lua_topointer(L, -1) == call->state->tensor_metatable;
  lua_pop(L, 1);
  return own ? lua_touserdata(L, index) : NULL;
}

cx_view cx_view_of(const cx_tensor *tensor) {
  cx_view view = tensor->view;
  if (view.rank > 0)
    view.data = (char *)tensor->storage->data + (size_t)tensor->offset * cx_type_bytes(view.type);
  return view;
}

cx_tensor *cx_push_tensor(const cx_call *call, cx_type type, int device) {
  cx_tensor *tensor = lua_newuserdata(call->L, sizeof *tensor);
  *tensor = (cx_tensor){.view = {.type = type, .device = device}};
  luaL_getmetatable(call->L, type_name);
  lua_setmetatable(call->L, -2);
  return tensor;
}

/* The collector sees only the small userdata, so it is run whenever storages have doubled. */
static void collect_if_due(const cx_call *call) {
  cx_state *state = call->state;
  if (state->live_bytes < state->collect_at_bytes + MIN_GARBAGE_BYTES) return;
  if (cx_collect_garbage(state, call->L)) state->collect_at_bytes = 2 * state->live_bytes;
}

void cx_resize_tensor(const cx_call *call, cx_tensor *tensor, int rank, const int64_t *size) {
  if (cx_has_sizes(&tensor->view, rank, size)) return;
  cx_view view = cx_contiguous_view(NULL, tensor->view.type, tensor->view.device, rank, size);
  size_t needed = (size_t)tensor->offset * cx_type_bytes(view.type) + cx_bytes(&view);
  size_t held = tensor->storage ? tensor->storage->bytes : 0;
  if (needed > held) {
    collect_if_due(call);
    cx_status status = cx_storage_grow(call->context, &tensor->storage, view.device, needed);
    if (status != CX_OK) cx_refuse(call, "a tensor of %s: %s", cx_shape(&view).text, cx_message());
    call->state->live_bytes += needed - held;
  }
  tensor->view = view;
}

static void make_empty(cx_state *state, cx_tensor *tensor) {
  if (!state->closed) state->live_bytes -= cx_storage_release(tensor->storage);
  tensor->storage = NULL;
  tensor->offset = 0;
  tensor->view.rank = 0;
}

static cx_tensor *begin_method(cx_call *call, lua_State *L) {
  cx_begin(call, L);
  cx_tensor *self = cx_own_tensor(call, 1);
  if (!self) luaL_error(L, "cudnnx: a tensor's methods are called with a colon, as in x:size()");
  return self;
}

static int collect(lua_State *L) {
  make_empty(cx_state_of(L), luaL_checkudata(L, 1, type_name));
  return 0;
}

static int dim(lua_State *L) {
  cx_call call;
  lua_pushinteger(L, begin_method(&call, L)->view.rank);
  return 1;
}

static int push_one_or_all(const cx_call *call, int rank, const int64_t *values) {
  lua_State *L = call->L;
  if (!lua_isnoneornil(L, 2)) {
    lua_pushnumber(L, (double)values[cx_read_integer(call, 2, "the dimension", 1, rank) - 1]);
    return 1;
  }
  lua_createtable(L, rank, 0);
  for (int d = 0; d < rank; d++) {
    lua_pushnumber(L, (double)values[d]);
    lua_rawseti(L, -2, d + 1);
  }
  return 1;
}

static int size(lua_State *L) {
  cx_call call;
  const cx_view *view = &begin_method(&call, L)->view;
  return push_one_or_all(&call, view->rank, view->size);
}

static int stride(lua_State *L) {
  cx_call call;
  const cx_view *view = &begin_method(&call, L)->view;
  return push_one_or_all(&call, view->rank, view->stride);
}

static int element_count(lua_State *L) {
  cx_call call;
  lua_pushnumber(L, (double)cx_elements(&begin_method(&call, L)->view));
  return 1;
}

static int is_contiguous(lua_State *L) {
  cx_call call;
  lua_pushboolean(L, cx_is_contiguous(&begin_method(&call, L)->view));
  return 1;
}

/* self, a list of sizes */
static int resize(lua_State *L) {
  cx_call call;
  int64_t sizes[CX_MAX_RANK];
  cx_tensor *self = begin_method(&call, L);
  int rank = cx_read_sizes(&call, 2, "sizes", sizes);
  cx_resize_tensor(&call, self, rank, sizes);
  lua_settop(L, 1);
  return 1;
}

/* self, another tensor whose memory it will share, or nothing */
static int set(lua_State *L) {
  cx_call call;
  cx_tensor *self = begin_method(&call, L);
  cx_tensor becomes = {.view = {.type = self->view.type, .device = self->view.device}};
  if (!lua_isnoneornil(L, 2)) {
    const cx_tensor *other = cx_own_tensor(&call, 2);
    if (!other || other->view.type != self->view.type || other->view.device != self->view.device)
      cx_refuse(&call, "set takes another of cudnnx's %s tensors on %s",
                cx_type_name(self->view.type), cx_device_text(self->view.device).text);
    becomes = *other;
  }
  if (becomes.storage) becomes.storage->references++;
  make_empty(call.state, self);
  *self = becomes;
  lua_settop(L, 1);
  return 1;
}

/* self, an offset from its first element, sizes, strides */
static int strided(lua_State *L) {
  cx_call call;
  cx_tensor *self = begin_method(&call, L), made = *self;
  made.offset += cx_read_integer(&call, 2, "the offset", 0, CX_MAX_ELEMENTS);
  made.view.rank = cx_read_sizes(&call, 3, "sizes", made.view.size);
  if (!lua_istable(L, 4)) cx_refuse(&call, "strides must be a list");
  double end = (double)made.offset + 1;
  for (int d = 0; d < made.view.rank; d++) {
    lua_rawgeti(L, 4, d + 1);
    made.view.stride[d] = cx_read_integer(&call, -1, "strides", 0, CX_MAX_ELEMENTS);
    end += (double)(made.view.size[d] - 1) * (double)made.view.stride[d];
    lua_pop(L, 1);
  }
  cx_tensor *view = cx_push_tensor(&call, made.view.type, made.view.device);
  made.storage = self->storage; /* read after the push, which can run finalizers */
  if (!made.storage || end * (double)cx_type_bytes(made.view.type) > (double)made.storage->bytes)
    cx_refuse(&call, "a view of %s would reach past the storage", cx_shape(&made.view).text);
  made.storage->references++;
  *view = made;
  return 1;
}

/* who, type, 'cpu' or 'gpu' or nil for wherever work runs, the GPU's number or nil */
static int empty(lua_State *L) {
  static const char *const types[] = {"float", "double", "half", NULL};
  static const char *const devices[] = {"cpu", "gpu", NULL};
  cx_call call;
  cx_begin(&call, L);
  cx_type type = (cx_type)cx_read_choice(&call, 2, "type", types);
  int device = CX_HOST;
  if (lua_isnoneornil(L, 3)) {
    cx_check(&call, cx_context_device(call.context, &device));
  } else if (cx_read_choice(&call, 3, "device", devices) == 1) {
    cx_check(&call, cx_context_gpu(call.context, &device));
    device = cx_read_int_or(&call, 4, "the GPU", 1, device + 1) - 1;
  }
  cx_push_tensor(&call, type, device);
  return 1;
}

void cx_open_tensor(lua_State *L) {
  static const luaL_Reg functions[] = {{"empty", empty}, {NULL, NULL}};
  static const luaL_Reg finalizer[] = {{"__gc", collect}, {NULL, NULL}};
  static const luaL_Reg methods[] = {{"dim", dim},
                                     {"size", size},
                                     {"stride", stride},
                                     {"nElement", element_count},
                                     {"isContiguous", is_contiguous},
                                     {"resizeTo", resize},
                                     {"set", set},
                                     {"strided", strided},
                                     {NULL, NULL}};
  cx_register(L, functions);
  luaL_newmetatable(L, type_name);
  cx_find_state(L)->tensor_metatable = lua_topointer(L, -1);
  cx_register(L, finalizer);
  lua_newtable(L);
  cx_register(L, methods);
  lua_setfield(L, -2, "__index");
  lua_setfield(L, -2, "tensorMetatable");
}
