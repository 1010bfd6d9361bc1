#include "binding/call.h"
#include "ops/layers.h"

/* Reads x, and the six arguments from `index` that both passes take. Returns a batch's rank. */
static int read_shared(cx_call *call, int index, cx_batch_norm *norm) {
  int batched_rank = (int)cx_read_integer(call, index, "nDim", 2, 5);
  norm->epsilon = cx_read_number(call, index + 1, "eps");
  cx_read_tensor(call, 2, "the input", &norm->io.x);
  cx_read_optional_tensor(call, index + 2, "weight", &norm->weight);
  cx_read_optional_tensor(call, index + 3, "bias", &norm->bias);
  cx_read_tensor(call, index + 4, "running_mean", &norm->mean);
  cx_read_tensor(call, index + 5, "running_var", &norm->variance);
  return batched_rank;
}

/* batchNorm(who, x, y, rank, eps, weight, bias, mean, variance)
 * and, for training, (..., saveMean, saveStd, momentum) */
static int forward(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  cx_batch_norm norm = {.training = !lua_isnoneornil(L, 10)};
  int batched_rank = read_shared(&call, 4, &norm);
  if (norm.training) {
    int64_t channels = cx_elements(&norm.mean);
    norm.momentum = cx_read_number(&call, 12, "momentum");
    cx_read_output(&call, 10, "save_mean", 1, &channels, &norm.batch_mean);
    cx_read_output(&call, 11, "save_std", 1, &channels, &norm.batch_scale);
  }
  cx_read_output(&call, 3, "the output", norm.io.x.rank, norm.io.x.size, &norm.io.y);
  cx_check(&call, cx_apply_batch_norm(call.context, &norm, batched_rank));
  return 0;
}

/* batchNormBackward(who, x, dy, dx, rank, eps, weight, bias, mean, variance,
 *                   training, saveMean, saveStd, gradWeight, gradBias, scale) */
static int backward(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  cx_batch_norm norm = {.training = lua_toboolean(L, 11)};
  int batched_rank = read_shared(&call, 5, &norm);
  norm.gradient_scale = cx_read_number_or(&call, 16, "scale", 1);
  cx_read_tensor(&call, 3, "gradOutput", &norm.io.dy);
  cx_read_optional_tensor(&call, 12, "save_mean", &norm.batch_mean);
  cx_read_optional_tensor(&call, 13, "save_std", &norm.batch_scale);
  cx_read_optional_tensor(&call, 14, "gradWeight", &norm.weight_gradient);
  cx_read_optional_tensor(&call, 15, "gradBias", &norm.bias_gradient);
  if (!lua_isnil(L, 4))
    cx_read_output(&call, 4, "gradInput", norm.io.x.rank, norm.io.x.size, &norm.io.dx);
  cx_check(&call, cx_apply_batch_norm(call.context, &norm, batched_rank));
  return 0;
}

void cx_open_batch_norm(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"batchNorm", forward}, {"batchNormBackward", backward}, {NULL, NULL}};
  cx_register(L, functions);
}
