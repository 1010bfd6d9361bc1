/* Our own tensor: its life and its geometry. The other methods are in tensor.lua. */

#include "binding/state.h"

static const char type_name[] = "cudnnx.Tensor";

/* The userdata comes first, so that a Lua error loses no tensor. */
cx_tensor *cx_push_tensor(const cx_call *call, cx_type type, int device) {
  cx_tensor **slot = lua_newuserdata(call->L, sizeof(cx_tensor *));
  *slot = NULL;
  luaL_getmetatable(call->L, type_name);
  lua_setmetatable(call->L, -2);
  call->state->L = call->L; /* a finalizer may have called us from another coroutine */
  cx_check(call, cx_tensor_new(type, device, slot));
  return *slot;
}

void cx_resize_own_tensor(const cx_call *call, cx_tensor *tensor, int rank, const int64_t *size) {
  cx_stream_context *ctx;
  cx_status status = cx_context_stream(call->context, cx_tensor_device(tensor), &ctx);
  if (status == CX_OK) status = cx_tensor_resize(tensor, &ctx->stream, rank, size);
  if (status != CX_OK)
    cx_refuse(call, "a tensor of %s: %s", cx_sizes_text(rank, size).text, cx_message());
}

static cx_view view_of(const cx_call *call, const cx_tensor *tensor) {
  cx_view view = {.type = tensor->type};
  cx_check(call, cx_tensor_view(tensor, &view));
  return view;
}

static cx_tensor *begin_method(cx_call *call, lua_State *L) {
  cx_begin(call, L);
  cx_tensor *self = cx_own_tensor(call, 1);
  if (!self) luaL_error(L, "cudnnx: a tensor's methods are called with a colon, as in x:size()");
  return self;
}

static int collect(lua_State *L) {
  cx_tensor **slot = luaL_checkudata(L, 1, type_name);
  cx_tensor_release(*slot);
  *slot = NULL;
  return 0;
}

static int dim(lua_State *L) {
  cx_call call;
  lua_pushinteger(L, begin_method(&call, L)->rank);
  return 1;
}

static int push_one_or_all(const cx_call *call, int rank, const long *values) {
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
  const cx_tensor *self = begin_method(&call, L);
  return push_one_or_all(&call, self->rank, self->size);
}

static int stride(lua_State *L) {
  cx_call call;
  const cx_tensor *self = begin_method(&call, L);
  return push_one_or_all(&call, self->rank, self->stride);
}

static int element_count(lua_State *L) {
  cx_call call;
  cx_view view = view_of(&call, begin_method(&call, L));
  lua_pushnumber(L, (double)cx_elements(&view));
  return 1;
}

static int is_contiguous(lua_State *L) {
  cx_call call;
  cx_view view = view_of(&call, begin_method(&call, L));
  lua_pushboolean(L, cx_is_contiguous(&view));
  return 1;
}

/* self, a list of sizes */
static int resize(lua_State *L) {
  cx_call call;
  int64_t sizes[CX_MAX_RANK];
  cx_tensor *self = begin_method(&call, L);
  int rank = cx_read_sizes(&call, 2, "sizes", sizes);
  cx_resize_own_tensor(&call, self, rank, sizes);
  lua_settop(L, 1);
  return 1;
}

/* self, another tensor whose memory it will share, or nothing */
static int set(lua_State *L) {
  cx_call call;
  cx_tensor *self = begin_method(&call, L);
  const cx_tensor *other = cx_own_tensor(&call, 2);
  if (lua_isnoneornil(L, 2)) {
    cx_tensor_clear(self);
  } else if (other && other->type == self->type && other->device == self->device) {
    cx_view layout = view_of(&call, other);
    cx_check(&call, cx_tensor_set(self, other->storage, other->offset, &layout));
  } else {
    cx_refuse(&call, "set takes another of cudnnx's %s tensors on %s", cx_type_name(self->type),
              cx_device_text(self->device).text);
  }
  lua_settop(L, 1);
  return 1;
}

/* self, an offset from its first element, sizes, strides */
static int strided(lua_State *L) {
  cx_call call;
  cx_view layout;
  const cx_tensor *self = begin_method(&call, L);
  int64_t offset = cx_read_integer(&call, 2, "the offset", 0, CX_MAX_ELEMENTS);
  layout.rank = cx_read_sizes(&call, 3, "sizes", layout.size);
  if (!lua_istable(L, 4)) cx_refuse(&call, "strides must be a list");
  for (int d = 0; d < layout.rank; d++) {
    lua_rawgeti(L, 4, d + 1);
    layout.stride[d] = cx_read_integer(&call, -1, "strides", 0, CX_MAX_ELEMENTS);
    lua_pop(L, 1);
  }
  cx_tensor *view = cx_push_tensor(&call, self->type, self->device);
  cx_check(&call, cx_tensor_set(view, self->storage, self->offset + offset, &layout));
  return 1;
}

/* who, type, 'cpu' or 'gpu' or nil for wherever work runs, the GPU's number or nil */
static int empty(lua_State *L) {
  static const char *const devices[] = {"cpu", "gpu", NULL};
  cx_call call;
  cx_begin(&call, L);
  cx_type type = (cx_type)cx_read_choice(&call, 2, "type", cx_type_names);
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
  cx_state *state = cx_find_state(L);
  state->classes[0].metatable = lua_topointer(L, -1);
  if (state->class_count == 0) state->class_count = 1;
  cx_register(L, finalizer);
  lua_newtable(L);
  cx_register(L, methods);
  lua_setfield(L, -2, "__index");
  lua_setfield(L, -2, "tensorMetatable");
}
