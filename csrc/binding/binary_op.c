#include "ops/binary_op.h"
#include "binding/call.h"

/* combine(who, operator, alpha, a, beta, b, to) */
static int combine(lua_State *L) {
  static const char *const operators[] = {
      [CX_ADD] = "add", [CX_MULTIPLY] = "mul", [CX_MINIMUM] = "min", [CX_MAXIMUM] = "max", NULL};
  cx_call call;
  cx_begin(&call, L);
  cx_combination combination;
  combination.op = (cx_operator)cx_read_choice(&call, 2, "the operator", operators);
  combination.alpha = cx_read_number(&call, 3, "alpha");
  combination.beta = cx_read_number(&call, 5, "beta");
  cx_read_tensor(&call, 4, "the first tensor", &combination.a);
  cx_read_tensor(&call, 6, "the second tensor", &combination.b);
  cx_read_output(&call, 7, "the result", combination.a.rank, combination.a.size, &combination.to);
  cx_check(&call, cx_combine(call.context, &combination));
  return 0;
}

void cx_open_combine(lua_State *L) {
  static const luaL_Reg functions[] = {{"combine", combine}, {NULL, NULL}};
  cx_register(L, functions);
}
