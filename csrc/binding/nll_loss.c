#include <math.h>

#include "binding/call.h"
#include "ops/layers.h"

/* (who, rank, scores, target, weights, average, ignoreIndex) */
static void read_nll_loss(cx_call *call, cx_nll_loss *nll) {
  static const char *const forms[] = {"C", "NxC", "NxCxW", "NxCxHxW", "NxCxTxHxW"};
  int rank = (int)cx_read_integer(call, 2, "the rank", 1, CX_COUNT(forms));
  *nll = (cx_nll_loss){.average = lua_toboolean(call->L, 6),
                       .ignored = cx_read_number_or(call, 7, "ignoreIndex", NAN)};
  cx_read_tensor(call, 3, "the input", &nll->scores);
  cx_read_tensor_as(call, 4, "the target", CX_MAY_BE_INTEGER, &nll->target);
  cx_read_optional_tensor(call, 5, "weights", &nll->class_weights);
  if (nll->scores.rank != rank)
    cx_refuse(call, "expected the input to be %s, got %s", forms[rank - 1],
              cx_shape(&nll->scores).text);
}

/* nllLoss(..., loss, totalWeight). Both are optional. With no tensor for the loss, it gives that.
 */
static int loss(lua_State *L) {
  static const int64_t one = 1;
  cx_call call;
  cx_begin(&call, L);
  cx_nll_loss nll;
  double value = 0;
  bool fetches = lua_isnoneornil(L, 8);
  read_nll_loss(&call, &nll);
  if (!fetches) cx_read_output(&call, 8, "the loss", 1, &one, &nll.loss);
  if (!lua_isnoneornil(L, 9))
    cx_read_output(&call, 9, "the total weight", 1, &one, &nll.total_weight);
  cx_check(&call, cx_apply_nll_loss(call.context, &nll, fetches ? &value : NULL));
  lua_pushnumber(L, value);
  return fetches;
}

/* nllLossBackward(..., gradient) */
static int gradient(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  cx_nll_loss nll;
  read_nll_loss(&call, &nll);
  cx_read_output(&call, 8, "gradInput", nll.scores.rank, nll.scores.size, &nll.gradient);
  nll.scores = (cx_view){0};
  cx_check(&call, cx_apply_nll_loss(call.context, &nll, NULL));
  return 0;
}

void cx_open_nll_loss(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"nllLoss", loss}, {"nllLossBackward", gradient}, {NULL, NULL}};
  cx_register(L, functions);
}
