/* What can be done to every kind of tensor alike. */
#include "ops/copy.h"

#include "binding/state.h"

static int push_description(lua_State *L, bool any_type) {
  cx_call call;
  cx_view view;
  cx_begin(&call, L);
  if (!cx_peek_tensor(&call, 1, &view) || !(any_type || cx_is_real(view.type))) {
    lua_pushnil(L);
    return 1;
  }
  lua_pushstring(L, cx_type_name(view.type));
  lua_pushstring(L, view.device == CX_HOST ? "cpu" : "gpu");
  if (view.device == CX_HOST) return 2;
  lua_pushinteger(L, view.device + 1);
  return 3;
}

/* Any value. For a real tensor, gives its type, 'cpu' or 'gpu', and the GPU's number. */
static int describe(lua_State *L) {
  return push_description(L, false);
}

/* The same for integer tensors too. */
static int describe_any(lua_State *L) {
  return push_description(L, true);
}

/* A tensor. Gives an empty one of its kind, type and device. */
static int like(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  const cx_tensor *own = cx_own_tensor(&call, 1);
  if (own) {
    cx_push_tensor(&call, own->type, own->device);
    return 1;
  }
  if (!cx_torch_class(L, 1))
    cx_refuse(&call, "expected a tensor, got %s", cx_value_text(L, 1).text);
  lua_getfield(L, 1, "new");
  lua_call(L, 0, 1);
  return 1;
}

enum { ANY_TENSOR = CX_MAY_BE_NIL | CX_MAY_BE_EMPTY | CX_MAY_BE_INTEGER };

/* who, tensor */
static int address(lua_State *L) {
  cx_call call;
  cx_view view;
  cx_begin(&call, L);
  cx_read_tensor_as(&call, 2, "the tensor", ANY_TENSOR, &view);
  lua_pushlightuserdata(L, view.data);
  return 1;
}

/* As in Torch, only the number of elements need agree. Gives false when both are empty. */
static bool read_pair(cx_call *call, int source, int target, unsigned types, cx_view *from,
                      cx_view *to) {
  cx_read_tensor_as(call, source, "the source", types | CX_MAY_BE_EMPTY, from);
  if (from->rank == 0 && cx_peek_tensor(call, target, to) && to->rank == 0) return false;
  cx_read_tensor_as(call, target, "the destination", types, to);
  if (cx_elements(from) != cx_elements(to) || cx_same_shape(from, to)) return true;
  if (cx_is_contiguous(from))
    *from = cx_contiguous_view(from->data, from->type, from->device, to->rank, to->size);
  else if (cx_is_contiguous(to))
    *to = cx_contiguous_view(to->data, to->type, to->device, from->rank, from->size);
  return true;
}

/* who, from, to */
static int copy(lua_State *L) {
  cx_call call;
  cx_view from, to;
  cx_begin(&call, L);
  if (read_pair(&call, 2, 3, CX_MAY_BE_INTEGER, &from, &to))
    cx_check(&call, cx_copy(call.context, &from, &to));
  return 0;
}

/* who, alpha, from, beta, to */
static int axpby(lua_State *L) {
  cx_call call;
  cx_view from, to;
  cx_begin(&call, L);
  double alpha = cx_read_number(&call, 2, "the scale"), beta = cx_read_number(&call, 4, "beta");
  if (read_pair(&call, 3, 5, 0, &from, &to))
    cx_check(&call, cx_axpby(call.context, alpha, &from, beta, &to));
  return 0;
}

/* who, tensor, value */
static int fill(lua_State *L) {
  cx_call call;
  cx_view to;
  cx_begin(&call, L);
  cx_read_tensor_as(&call, 2, "the tensor", ANY_TENSOR, &to);
  double value = cx_read_number(&call, 3, "the value");
  if (to.rank) cx_check(&call, cx_fill(call.context, &to, value));
  return 0;
}

void cx_open_copy(lua_State *L) {
  static const luaL_Reg functions[] = {{"describe", describe}, {"describeAny", describe_any},
                                       {"like", like},         {"address", address},
                                       {"copy", copy},         {"axpby", axpby},
                                       {"fill", fill},         {NULL, NULL}};
  cx_register(L, functions);
  lua_newtable(L);
  for (int type = 0; type < CX_TYPE_COUNT; type++) {
    lua_pushinteger(L, (lua_Integer)cx_type_bytes((cx_type)type));
    lua_setfield(L, -2, cx_type_names[type]);
  }
  lua_setfield(L, -2, "typeBytes");
}
