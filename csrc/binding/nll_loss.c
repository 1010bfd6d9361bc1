#include "binding/call.h"
#include "ops/layers.h"

/* (who, rank, scores, target, weights, average) */
static void read_likelihood(cx_call *call, cx_likelihood *likelihood) {
  int rank = (int)cx_read_integer(call, 2, "the rank", 4, 5);
  cx_read_tensor(call, 3, "the input", &likelihood->scores);
  cx_read_tensor(call, 4, "the target", &likelihood->target);
  cx_read_optional_tensor(call, 5, "weights", &likelihood->class_weights);
  likelihood->average = lua_toboolean(call->L, 6);
  cx_check(call, cx_check_likelihood(likelihood, rank));
}

/* likelihood(...) gives the loss. */
static int loss(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  cx_likelihood likelihood;
  double value = 0;
  read_likelihood(&call, &likelihood);
  cx_check(&call, cx_likelihood_loss(call.context, &likelihood, &value));
  lua_pushnumber(L, value);
  return 1;
}

/* likelihoodBackward(..., gradient) */
static int gradient(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  cx_likelihood likelihood;
  cx_view result;
  read_likelihood(&call, &likelihood);
  cx_read_output(&call, 7, "gradInput", likelihood.scores.rank, likelihood.scores.size, &result);
  cx_check(&call, cx_likelihood_gradient(call.context, &likelihood, &result));
  return 0;
}

void cx_open_likelihood(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"likelihood", loss}, {"likelihoodBackward", gradient}, {NULL, NULL}};
  cx_register(L, functions);
}
