#include "binding/call.h"
#include "ops/layers.h"

/* (who, rank, scores, target, weights, average) */
static void read_nll_loss(cx_call *call, cx_nll_loss *nll_loss) {
  int rank = (int)cx_read_integer(call, 2, "the rank", 4, 5);
  cx_read_tensor(call, 3, "the input", &nll_loss->scores);
  cx_read_tensor_as(call, 4, "the target", CX_MAY_BE_INTEGER, &nll_loss->target);
  cx_read_optional_tensor(call, 5, "weights", &nll_loss->class_weights);
  nll_loss->average = lua_toboolean(call->L, 6);
  cx_check(call, cx_check_nll_loss(nll_loss, rank));
}

/* nllLoss(...) gives the loss. */
static int loss(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  cx_nll_loss nll_loss;
  double value = 0;
  read_nll_loss(&call, &nll_loss);
  cx_check(&call, cx_nll_loss_forward(call.context, &nll_loss, &value));
  lua_pushnumber(L, value);
  return 1;
}

/* nllLossBackward(..., gradient) */
static int gradient(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  cx_nll_loss nll_loss;
  cx_view result;
  read_nll_loss(&call, &nll_loss);
  cx_read_output(&call, 7, "gradInput", nll_loss.scores.rank, nll_loss.scores.size, &result);
  cx_check(&call, cx_nll_loss_backward(call.context, &nll_loss, &result));
  return 0;
}

void cx_open_nll_loss(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"nllLoss", loss}, {"nllLossBackward", gradient}, {NULL, NULL}};
  cx_register(L, functions);
}
