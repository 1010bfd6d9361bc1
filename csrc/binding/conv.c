/* Convolution on tensors alone, for cudnn.conv and for compiled models. */
#include "ops/conv.h"

#include <limits.h>

#include "binding/state.h"
#include "ops/checks.h"

/* A number for every axis, or a list with one for each. */
static void read_axes(const cx_call *call, int options, const char *name, int axes, int min,
                      int *values) {
  lua_State *L = call->L;
  lua_getfield(L, options, name);
  int field = lua_gettop(L);
  bool listed = lua_istable(L, field);
  if (listed && cx_list_length(L, field) != (size_t)axes)
    cx_refuse(call, "%s must be a number or a list of %d, got a list of %zu", name, axes,
              cx_list_length(L, field));
  for (int d = 0; d < axes; d++) {
    if (listed) lua_rawgeti(L, field, d + 1);
    values[d] = listed ? (int)cx_read_integer(call, -1, name, min, INT_MAX)
                       : cx_read_int_or(call, field, name, min, min);
  }
  lua_settop(L, field - 1);
}

static void read_geometry(const cx_call *call, int options, cx_conv *conv) {
  cx_conv_geometry *geometry = &conv->geometry;
  int axes = conv->w.rank - 2;
  *geometry = (cx_conv_geometry){.stride = {1, 1, 1}, .dilation = {1, 1, 1}, .groups = 1};
  /* A weight of the wrong rank gets its own, better message later. */
  if (!lua_istable(call->L, options) || axes < 1 || axes > CX_MAX_SPATIAL) return;
  read_axes(call, options, "stride", axes, 1, geometry->stride);
  read_axes(call, options, "pad", axes, 0, geometry->pad);
  read_axes(call, options, "dilation", axes, 1, geometry->dilation);
  lua_getfield(call->L, options, "groups");
  geometry->groups = cx_read_int_or(call, -1, "groups", 1, 1);
  lua_pop(call->L, 1);
}

/* The result's place is checked, with all else, before it is resized: bad input loses nothing. */
static void read_result(cx_call *call, int index, const char *model_name, const cx_view *model,
                        cx_view *result) {
  cx_view given = {0};
  if (cx_peek_tensor(call, index, &given) && cx_is_real(given.type)) {
    if (given.device != model->device && given.device != CX_HOST && model->device != CX_HOST &&
        given.rank == 0 && cx_torch_class(call->L, index))
      cx_refuse(call, "%s is on %s, but cutorch makes the result on %s: call cutorch.setDevice(%d)",
                model_name, cx_device_text(model->device).text, cx_device_text(given.device).text,
                model->device + 1);
    cx_check(call, cx_expect_alike("out", &given, model_name, model));
  }
  cx_read_output(call, index, "out", result->rank, result->size, result);
  /* cutorch moves a storage to its current GPU when it grows. */
  if (result->device != given.device)
    cx_check(call, cx_expect_alike("out", result, model_name, model));
}

/* Of x and w, the one that a backward pass writes is given by its sizes, when there are any. */
static void read_operand(cx_call *call, int index, const char *name, int sizes, cx_view *view) {
  if (!sizes) {
    cx_read_tensor(call, index, name, view);
    return;
  }
  view->rank = cx_read_sizes(call, sizes, name, view->size);
}

/* who, pass, x, w, y, geometry, bias, residual, relu, the result's sizes */
static int convolve(lua_State *L) {
  enum { PASS = 2, X, W, Y, GEOMETRY, BIAS, RESIDUAL, RELU, SIZES };
  static const char *const passes[] = {"forward", "backwardData", "backwardFilter", NULL};
  cx_call call;
  cx_conv conv = {.alpha = 1};
  cx_begin(&call, L);
  lua_settop(L, SIZES);
  cx_read_settings(&call, &conv.settings);
  cx_pass pass = conv.pass = (cx_pass)cx_read_choice(&call, PASS, "the pass", passes);
  bool sized = !lua_isnil(L, SIZES);
  bool x_sized = sized && pass == CX_BACKWARD_DATA, w_sized = sized && pass == CX_BACKWARD_FILTER;
  read_operand(&call, X, x_sized ? "the input's sizes" : "the input", x_sized ? SIZES : 0, &conv.x);
  read_operand(&call, W, w_sized ? "the weight's sizes" : "the weight", w_sized ? SIZES : 0,
               &conv.w);
  read_geometry(&call, GEOMETRY, &conv);
  if (pass != CX_FORWARD) cx_read_tensor(&call, Y, "gradOutput", &conv.y);
  if (!lua_isnil(L, BIAS)) cx_read_tensor(&call, BIAS, "the bias", &conv.bias);
  if (!lua_isnil(L, RESIDUAL)) cx_read_tensor(&call, RESIDUAL, "the residual", &conv.residual);
  conv.relu = lua_toboolean(L, RELU);

  int result = pass == CX_FORWARD ? Y : pass == CX_BACKWARD_DATA ? X : W;
  cx_check(&call, cx_check_conv(&conv));
  if (pass == CX_FORWARD)
    read_result(&call, result, "the input", &conv.x, &conv.y);
  else
    read_result(&call, result, "gradOutput", &conv.y, cx_conv_writable_result(&conv));
  cx_check(&call, cx_convolve(call.context, &conv));
  lua_pushvalue(L, result);
  return 1;
}

/* The spatial sizes of a transposed convolution, from a list of adjustments or a target's sizes. */
static void find_transposed_sizes(const cx_call *call, int list, bool is_target, cx_conv *conv) {
  int axes = conv->x.rank - 2, first = (int)cx_list_length(call->L, list) - axes + 1;
  for (int d = 0; d < axes; d++) {
    lua_rawgeti(call->L, list, first + d);
    int64_t extra = cx_read_integer(call, -1, "an adjustment", 0, CX_MAX_ELEMENTS);
    if (is_target) extra = cx_transposed_adjustment(&conv->w, &conv->geometry, d, extra);
    cx_check(call, cx_transposed_output_size(&conv->x, &conv->w, &conv->geometry, d, extra,
                                             &conv->y.size[2 + d]));
  }
}

/* who, the input's sizes, w, geometry; and if it is transposed, adjustments and perhaps a target's
 * sizes */
static int output_sizes(lua_State *L) {
  enum { X = 2, W, GEOMETRY, ADJUSTMENTS, TARGET };
  cx_call call;
  cx_conv conv = {0};
  cx_begin(&call, L);
  lua_settop(L, TARGET);
  conv.x.rank = cx_read_sizes(&call, X, "the input's sizes", conv.x.size);
  cx_read_tensor(&call, W, "the weight", &conv.w);
  read_geometry(&call, GEOMETRY, &conv);
  if (!lua_istable(L, ADJUSTMENTS)) {
    cx_check(&call, cx_conv_output_sizes(&conv.x, &conv.w, &conv.geometry, conv.y.size));
  } else {
    if (conv.x.rank != conv.w.rank || conv.x.rank > 2 + CX_MAX_SPATIAL)
      cx_refuse(&call, "an input of %s does not suit a weight of %s", cx_shape(&conv.x).text,
                cx_shape(&conv.w).text);
    conv.y.size[0] = conv.x.size[0];
    conv.y.size[1] = conv.w.size[1] * conv.geometry.groups;
    bool has_target = lua_istable(L, TARGET);
    find_transposed_sizes(&call, has_target ? TARGET : ADJUSTMENTS, has_target, &conv);
  }
  lua_createtable(L, conv.x.rank, 0);
  for (int d = 0; d < conv.x.rank; d++) {
    lua_pushnumber(L, (double)conv.y.size[d]);
    lua_rawseti(L, -2, d + 1);
  }
  return 1;
}

/* who, gradOutput, gradBias */
static int bias_gradient(lua_State *L) {
  cx_call call;
  cx_view y, bias = {.rank = 1};
  cx_begin(&call, L);
  cx_read_tensor(&call, 2, "gradOutput", &y);
  if (y.rank >= 2 && y.rank <= 2 + CX_MAX_SPATIAL) {
    bias.size[0] = y.size[1];
    read_result(&call, 3, "gradOutput", &y, &bias);
  }
  cx_check(&call, cx_bias_gradient(call.context, 1, &y, 0, &bias));
  lua_settop(L, 3);
  return 1;
}

/* A type and a rank. Whether such convolutions on the GPU in use are quicker channels-last. */
static int prefers_channels_last(lua_State *L) {
  cx_call call;
  cx_stream_context *ctx;
  cx_settings settings;
  cx_begin(&call, L);
  cx_type type = (cx_type)cx_read_choice(&call, 1, "type", cx_type_names);
  int rank = cx_read_int_or(&call, 2, "rank", 3, 4);
  cx_read_settings(&call, &settings);
  cx_check(&call, cx_context_compute_stream(call.context, CX_HOST, &ctx));
  const cx_backend *backend = ctx->backend;
  lua_pushboolean(L, backend->prefers_channels_last &&
                         backend->prefers_channels_last(ctx, type, rank, &settings));
  return 1;
}

void cx_open_conv(lua_State *L) {
  static const luaL_Reg functions[] = {{"convolve", convolve},
                                       {"convOutputSizes", output_sizes},
                                       {"biasGradient", bias_gradient},
                                       {"prefersChannelsLast", prefers_channels_last},
                                       {NULL, NULL}};
  cx_register(L, functions);
}
