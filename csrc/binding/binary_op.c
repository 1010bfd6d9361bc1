#include "binding/call.h"
#include "ops/layers.h"

/* binaryOp(who, operator, alpha, a, beta, b, to) */
static int binary_op(lua_State *L) {
  static const char *const operators[] = {
      [CX_ADD] = "add", [CX_MULTIPLY] = "mul", [CX_MINIMUM] = "min", [CX_MAXIMUM] = "max", NULL};
  cx_call call;
  cx_begin(&call, L);
  cx_binary_op binary;
  binary.op = (cx_operator)cx_read_choice(&call, 2, "the operator", operators);
  binary.alpha = cx_read_number(&call, 3, "alpha");
  binary.beta = cx_read_number(&call, 5, "beta");
  cx_read_tensor(&call, 4, "the first tensor", &binary.a);
  cx_read_tensor(&call, 6, "the second tensor", &binary.b);
  cx_read_output(&call, 7, "the result", binary.a.rank, binary.a.size, &binary.to);
  cx_check(&call, cx_apply_binary_op(call.context, &binary));
  return 0;
}

void cx_open_binary_op(lua_State *L) {
  static const luaL_Reg functions[] = {{"binaryOp", binary_op}, {NULL, NULL}};
  cx_register(L, functions);
}
