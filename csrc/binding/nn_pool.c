#include "ops/nn_pool.h"
#include "binding/cuda_classes.h"
#include "ops/layer_io.h"

enum { MODE = 2, INPUT, OUTPUT, INPUT_GRADIENT, INDICES, OPTION, NUMBERS };

static int read_number(const cx_call *call, int index, const char *name, int min) {
  return (int)cx_read_within(call, index, name, min, INT32_MAX);
}

static void read_axes(const cx_call *call, cx_nn_pooling *pooling) {
  cx_nn_pool_mode mode = pooling->mode;
  bool adaptive = mode == CX_NN_POOL_ADAPTIVE || mode == CX_NN_POOL_ADAPTIVE_MEAN;
  const cx_view *given = &pooling->output;
  for (int d = cx_nn_pool_first_axis(mode), at = NUMBERS; d < CX_NN_POOL_AXES; d++) {
    cx_nn_pool_axis *axis = &pooling->axes[d];
    *axis = (cx_nn_pool_axis){.outputs = 1, .stride = 1, .dilation = 1};
    if (mode <= CX_NN_POOL_VOLUMETRIC) {
      axis->window = read_number(call, at++, "the window's size", 1);
      axis->stride = read_number(call, at++, "the stride", 1);
      axis->pad = read_number(call, at++, "the padding", 0);
      axis->dilation = read_number(call, at++, "the dilation", 1);
    } else if (adaptive && pooling->backward) {
      int64_t side = given->rank < 2 ? 1 : given->size[given->rank - CX_NN_POOL_AXES + d];
      if (side <= INT32_MAX) axis->outputs = (int)side;
    } else {
      if (mode == CX_NN_POOL_FRACTIONAL)
        axis->window = read_number(call, at + 2, "the window's size", 1);
      axis->outputs = read_number(call, at++, "the output's side", 1);
    }
  }
}

static void read_indices(cx_call *call, cx_nn_pooling *pooling, const cx_view *shape) {
  cx_view *indices = &pooling->indices;
  if (!pooling->backward && pooling->mode != CX_NN_UNPOOL) {
    cx_read_any_output(call, INDICES, "the indices", shape->rank, shape->size, indices);
    return;
  }
  cx_read_tensor_as(call, INDICES, "the indices", CX_MAY_BE_INTEGER | CX_MAY_BE_EMPTY, indices);
  if (indices->rank == 0) cx_refuse(call, "the indices are empty: run the pooling forward first");
  cx_check(call, cx_expect_sizes("the indices", indices, shape->rank, shape->size));
}

/* nnPool(who, mode, input, output, nil, indices, option, numbers...), or backward,
 * nnPool(who, mode, input, gradOutput, gradInput, indices, option, numbers...).
 * Fixed windows take whether to round up, then each axis's window, stride, padding and dilation.
 * The others take random samples or nil, the output's two sides, and perhaps the window's. */
static int nn_pool(lua_State *L) {
  static const char *const modes[] = {"spatial",      "temporal",   "volumetric", "adaptive",
                                      "adaptiveMean", "fractional", "unpool",     NULL};
  cx_call call;
  cx_view x, output, indices;
  cx_begin(&call, L);
  cx_nn_pooling pooling = {.mode = (cx_nn_pool_mode)cx_read_choice(&call, MODE, "mode", modes),
                           .backward = !lua_isnoneornil(L, INPUT_GRADIENT),
                           .round_up = lua_toboolean(L, OPTION)};
  cx_view *input = pooling.backward ? &x : &pooling.input;
  cx_read_tensor(&call, INPUT, "the input", input);
  if (pooling.backward)
    cx_read_tensor(&call, OUTPUT, "gradOutput", &pooling.output);
  else if (pooling.mode == CX_NN_POOL_FRACTIONAL)
    cx_read_tensor(&call, OPTION, "randomSamples", &pooling.samples);
  read_axes(&call, &pooling);
  cx_check(&call, cx_nn_pool_sizes(&pooling, input, &output, &indices));
  if (pooling.backward) {
    cx_match_single_dimensions(&pooling.output, output.rank, output.size);
    cx_check(&call, cx_expect_sizes("gradOutput", &pooling.output, output.rank, output.size));
  }
  if (indices.rank) read_indices(&call, &pooling, &indices);
  if (pooling.backward)
    cx_read_output(&call, INPUT_GRADIENT, "gradInput", input->rank, input->size, &pooling.input);
  else
    cx_read_output(&call, OUTPUT, "the output", output.rank, output.size, &pooling.output);
  cx_check(&call, cx_nn_pool(call.context, &pooling));
  return 0;
}

void cx_open_nn_pool(lua_State *L) {
  static const luaL_Reg functions[] = {{"nnPool", nn_pool}, {NULL, NULL}};
  cx_register(L, functions);
}
