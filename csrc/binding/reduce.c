#include "ops/reduce.h"
#include "binding/call.h"

enum { NAME = 2, DIMENSIONS, RESULT, INDICES, X, Y, Z, P, Q, ALPHA, BETA };

static unsigned read_dimension(const cx_call *call, int index, int rank) {
  return 1u << (cx_read_integer(call, index, "the dimension", 1, rank) - 1);
}

static unsigned read_dimensions(const cx_call *call, int rank) {
  lua_State *L = call->L;
  if (lua_isnoneornil(L, DIMENSIONS)) return ~0u;
  if (!lua_istable(L, DIMENSIONS)) return read_dimension(call, DIMENSIONS, rank);
  unsigned dimensions = 0;
  for (size_t i = cx_list_length(L, DIMENSIONS); i > 0; i--) {
    lua_rawgeti(L, DIMENSIONS, (int)i);
    dimensions |= read_dimension(call, lua_gettop(L), rank);
    lua_pop(L, 1);
  }
  return dimensions;
}

static int push_number(cx_call *call, cx_reduction *reduction) {
  double value = 0;
  int64_t index = 0;
  bool indexed = lua_toboolean(call->L, INDICES);
  if (!lua_isnil(call->L, DIMENSIONS)) cx_refuse(call, "a dimension needs a result tensor");
  cx_check(call, cx_reduce_to_number(call->context, reduction, &value, indexed ? &index : NULL));
  lua_pushnumber(call->L, value);
  if (indexed) lua_pushnumber(call->L, (double)index);
  return 1 + indexed;
}

/* reduce(who, name, dimensions, result, indices, x, y, z, p, q, alpha, beta)
 * `dimensions` is one, a list, or nil for all. They stay in the result, at size 1; it is resized
 * unless there is a beta. With no result this gives a number, and its index if `indices` is true.
 */
static int reduce(lua_State *L) {
  static const char *const names[] = {
#define CX_REDUCTION(name, types, inputs, rule, term, finish) #name,
#include "kernels/reduce_rows.h"
      NULL};
  static const char *const inputs[] = {"the input", "the second input", "the third input"};
  cx_call call;
  cx_begin(&call, L);
  lua_settop(L, BETA);
  cx_reduction reduction = {.row = (cx_reduction_row)cx_read_choice(&call, NAME, "the name", names),
                            .p = cx_read_number_or(&call, P, "p", 0),
                            .q = cx_read_number_or(&call, Q, "q", 0),
                            .alpha = cx_read_number_or(&call, ALPHA, "alpha", 1),
                            .beta = cx_read_number_or(&call, BETA, "beta", 0)};
  for (int i = 0; i < CX_REDUCE_INPUTS && i < cx_reductions[reduction.row].inputs; i++)
    cx_read_tensor_as(&call, X + i, inputs[i], CX_MAY_BE_INTEGER, &reduction.inputs[i]);
  if (lua_isnil(L, RESULT)) return push_number(&call, &reduction);

  int rank = reduction.inputs[0].rank;
  unsigned dimensions = read_dimensions(&call, rank);
  int64_t size[CX_MAX_RANK];
  cx_reduced_sizes(&reduction.inputs[0], dimensions, size);
  if (reduction.beta == 0)
    cx_read_any_output(&call, RESULT, "the result", rank, size, &reduction.result);
  else
    cx_read_tensor(&call, RESULT, "the result", &reduction.result);
  if (lua_toboolean(L, INDICES))
    cx_read_any_output(&call, INDICES, "the index tensor", rank, size, &reduction.indices);
  cx_check(&call, cx_reduce(call.context, &reduction, dimensions));
  return 0;
}

void cx_open_reduce(lua_State *L) {
  static const luaL_Reg functions[] = {{"reduce", reduce}, {NULL, NULL}};
  cx_register(L, functions);
}
