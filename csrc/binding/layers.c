/* Activations, pooling, softmax and LRN. Each has a forward function that takes x and y, and a
 * backward one whose arguments are the same but for dy and dx after those two. */
#include "ops/layers.h"
#include "binding/call.h"

enum { FORWARD_TENSORS = 2, BACKWARD_TENSORS = 4 };

/* Reads y, or else y, dy and dx, which follow x at `index`. */
static void read_rest_of_io(cx_call *call, int index, int tensors, const int64_t *output_size,
                            cx_layer_io *io) {
  if (tensors == FORWARD_TENSORS) {
    cx_read_output(call, index + 1, "the output", io->x.rank, output_size, &io->y);
    return;
  }
  cx_read_optional_tensor(call, index + 1, "the output", &io->y);
  cx_read_tensor(call, index + 2, "gradOutput", &io->dy);
  if (lua_rawequal(call->L, index + 2, index + 3)) /* in place: gradOutput is never resized */
    cx_read_tensor(call, index + 3, "gradInput", &io->dx);
  else
    cx_read_output(call, index + 3, "gradInput", io->x.rank, io->x.size, &io->dx);
}

/* For a layer whose output is shaped as its input. Returns the index of the next argument. */
static int read_io(cx_call *call, int index, int tensors, cx_layer_io *io) {
  cx_read_tensor(call, index, "the input", &io->x);
  read_rest_of_io(call, index, tensors, io->x.size, io);
  if (io->y.rank == 0) cx_refuse(call, "the output is empty: call forward before backward");
  return index + tensors;
}

/* activate(who, mode, x, y, ceiling) */
static int activate(lua_State *L, int tensors) {
  static const char *const modes[] = {[CX_SIGMOID] = "CUDNN_ACTIVATION_SIGMOID",
                                      [CX_RELU] = "CUDNN_ACTIVATION_RELU",
                                      [CX_TANH] = "CUDNN_ACTIVATION_TANH",
                                      [CX_CLIPPED_RELU] = "CUDNN_ACTIVATION_CLIPPED_RELU",
                                      NULL};
  cx_call call;
  cx_begin(&call, L);
  cx_activation activation = {.kind = (cx_activation_kind)cx_read_choice(&call, 2, "mode", modes)};
  int next = read_io(&call, 3, tensors, &activation.io);
  if (activation.kind == CX_CLIPPED_RELU)
    activation.ceiling = cx_read_number(&call, next, "the ceiling");
  cx_check(&call, cx_activate(call.context, &activation));
  return 0;
}

/* Reads the last arguments: the rounding, then the window, the stride and the padding. */
static cx_rounding read_windows(const cx_call *call, int index, cx_pooling *pooling) {
  static const char *const roundings[] = {
      [CX_ROUND_DOWN] = "floor", [CX_ROUND_UP] = "ceil", [CX_ROUND_UP_AS_NN] = "ceil_nn", NULL};
  cx_rounding rounding = (cx_rounding)cx_read_choice(call, index, "the rounding", roundings);
  int spatial = pooling->spatial = lua_gettop(call->L) - index > 6 ? 3 : 2;
  for (int d = 0; d < spatial; d++) {
    int at = index + 1 + d;
    pooling->window[d] = (int)cx_read_integer(call, at, "the window's size", 1, INT32_MAX);
    pooling->stride[d] = cx_read_int_or(call, at + spatial, "the stride", 1, pooling->window[d]);
    pooling->pad[d] = cx_read_padding(call, at + 2 * spatial, "the padding", 0);
  }
  return rounding;
}

/* pool(who, mode, x, y, rounding, [kT,] kH, kW, [dT,] dH, dW, [padT,] padH, padW) */
static int pool(lua_State *L, int tensors) {
  static const char *const modes[] = {
      "CUDNN_POOLING_MAX", "CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING",
      "CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING", "CUDNN_POOLING_AVERAGE", NULL};
  static const cx_pooling_kind kinds[] = {CX_POOL_MAX, CX_POOL_MEAN_WITH_PADDING, CX_POOL_MEAN,
                                          CX_POOL_MEAN_WITH_PADDING};
  cx_call call;
  cx_begin(&call, L);
  cx_pooling pooling = {.kind = kinds[cx_read_choice(&call, 2, "mode", modes)]};
  cx_rounding rounding = read_windows(&call, 3 + tensors, &pooling);
  if (tensors == BACKWARD_TENSORS && pooling.kind == CX_POOL_MAX) {
    cx_settings settings;
    cx_read_settings(&call, &settings);
    pooling.deterministic = settings.deterministic;
  }
  int64_t size[CX_MAX_RANK];
  cx_read_tensor(&call, 3, "the input", &pooling.io.x);
  cx_check(&call, cx_pool_output_sizes(&pooling, rounding, size));
  read_rest_of_io(&call, 3, tensors, size, &pooling.io);
  cx_check(&call, cx_pool(call.context, &pooling, size));
  return 0;
}

/* poolSizes(who, input sizes, rounding, window, stride, padding) gives the output's sizes. */
static int pool_sizes(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  cx_pooling pooling = {0};
  cx_rounding rounding = read_windows(&call, 3, &pooling);
  cx_view *x = &pooling.io.x;
  int64_t size[CX_MAX_RANK];
  x->rank = cx_read_sizes(&call, 2, "the input's sizes", x->size);
  cx_check(&call, cx_pool_output_sizes(&pooling, rounding, size));
  lua_createtable(L, x->rank, 0);
  for (int d = 0; d < x->rank; d++) {
    lua_pushnumber(L, (lua_Number)size[d]);
    lua_rawseti(L, -2, d + 1);
  }
  return 1;
}

/* softmax(who, 'channel' or 'instance', x, y, log, spatial dimensions, withoutCudnn) */
static int softmax(lua_State *L, int tensors) {
  static const char *const extents[] = {"channel", "instance", NULL};
  cx_call call;
  cx_begin(&call, L);
  bool over_whole_sample = cx_read_choice(&call, 2, "mode", extents) == 1;
  cx_softmax layer = {0};
  int next = read_io(&call, 3, tensors, &layer.io);
  layer.log = lua_toboolean(L, next);
  layer.without_cudnn = lua_toboolean(L, next + 2);
  int spatial = (int)cx_read_integer(&call, next + 1, "the spatial dimensions", 2, 3);
  cx_check(&call, cx_apply_softmax(call.context, &layer, spatial, over_whole_sample));
  return 0;
}

/* lrn(who, x, y, size, alpha, beta, k) */
static int lrn(lua_State *L, int tensors) {
  cx_call call;
  cx_begin(&call, L);
  cx_lrn layer = {0};
  int next = read_io(&call, 2, tensors, &layer.io);
  layer.size = (int)cx_read_integer(&call, next, "size", 0, INT32_MAX);
  layer.alpha = cx_read_number(&call, next + 1, "alpha");
  layer.beta = cx_read_number(&call, next + 2, "beta");
  layer.k = cx_read_number(&call, next + 3, "k");
  cx_check(&call, cx_apply_lrn(call.context, &layer));
  return 0;
}

#define BOTH_PASSES(layer)                                                                         \
  static int layer##_forward(lua_State *L) {                                                       \
    return layer(L, FORWARD_TENSORS);                                                              \
  }                                                                                                \
  static int layer##_backward(lua_State *L) {                                                      \
    return layer(L, BACKWARD_TENSORS);                                                             \
  }

BOTH_PASSES(activate)
BOTH_PASSES(pool)
BOTH_PASSES(softmax)
BOTH_PASSES(lrn)

void cx_open_layers(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"activate", activate_forward}, {"activateBackward", activate_backward},
      {"pool", pool_forward},         {"poolBackward", pool_backward},
      {"softmax", softmax_forward},   {"softmaxBackward", softmax_backward},
      {"lrn", lrn_forward},           {"lrnBackward", lrn_backward},
      {"poolSizes", pool_sizes},      {NULL, NULL}};
  cx_register(L, functions);
}
