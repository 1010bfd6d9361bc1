/* Recurrent networks. The first argument is the module, whose fields describe the network. */
#include "ops/rnn.h"

#include <limits.h>

#include "binding/call.h"

#define STEP_TYPE "cudnnx.rnnStep"

enum { MODULE = 1, MAX_UNITS = 1 << 20, MAX_LAYERS = 1 << 10 };

/* The arguments that every pass starts with. */
enum { STEP = 2, X, BATCH_SIZES, W, HX, CX, OWN_ARGUMENTS };

/* Leaves the field on the stack. */
static int push_field(const cx_call *call, const char *name) {
  luaL_checkstack(call->L, 2, NULL);
  lua_pushstring(call->L, name);
  lua_rawget(call->L, MODULE);
  return lua_gettop(call->L);
}

static int integer_field(const cx_call *call, const char *name, int max) {
  return (int)cx_read_integer(call, push_field(call, name), name, 1, max);
}

static int choice_field(const cx_call *call, const char *name, const char *const *choices) {
  return cx_read_choice(call, push_field(call, name), name, choices);
}

static cx_rnn_network read_network(const cx_call *call) {
  static const char *const cells[] = {"CUDNN_RNN_RELU", "CUDNN_RNN_TANH", "CUDNN_LSTM", "CUDNN_GRU",
                                      NULL};
  static const char *const inputs[] = {"CUDNN_LINEAR_INPUT", "CUDNN_SKIP_INPUT", NULL};
  static const char *const ways[] = {"CUDNN_UNIDIRECTIONAL", "CUDNN_BIDIRECTIONAL", NULL};
  luaL_checktype(call->L, MODULE, LUA_TTABLE);
  int top = lua_gettop(call->L);
  cx_rnn_network network;
  network.cell = (cx_rnn_cell)choice_field(call, "mode", cells);
  network.input = (cx_rnn_input)choice_field(call, "inputMode", inputs);
  network.input_size = integer_field(call, "inputSize", MAX_UNITS);
  network.hidden_size = integer_field(call, "hiddenSize", MAX_UNITS);
  network.layers = integer_field(call, "numLayers", MAX_LAYERS);
  network.directions = integer_field(call, "numDirections", 2);
  int way = choice_field(call, "bidirectional", ways);
  if (network.directions != way + 1)
    cx_refuse(call, "bidirectional is %s, so numDirections must be %d, not %d", ways[way], way + 1,
              network.directions);
  cx_check(call, cx_rnn_check_network(&network));
  lua_settop(call->L, top);
  return network;
}

/* The list stays on the stack, in a userdata, until the call returns. */
static void read_batch_sizes(const cx_call *call, cx_rnn_sequences *sequences) {
  lua_State *L = call->L;
  if (lua_isnil(L, BATCH_SIZES)) return;
  size_t steps = lua_istable(L, BATCH_SIZES) ? lua_objlen(L, BATCH_SIZES) : 0;
  if (steps == 0 || steps > INT_MAX)
    cx_refuse(call, "packed input needs a list of batch sizes, as packPaddedSequence gives");
  int *batch_sizes = lua_newuserdata(L, steps * sizeof *batch_sizes);
  for (int t = 0; t < (int)steps; t++) {
    lua_rawgeti(L, BATCH_SIZES, t + 1);
    batch_sizes[t] = (int)cx_read_integer(call, lua_gettop(L), "each batch size", 1, INT_MAX);
    lua_pop(L, 1);
  }
  *sequences = (cx_rnn_sequences){.steps = (int)steps, .batch_sizes = batch_sizes};
}

typedef struct {
  cx_call call;
  cx_rnn rnn;
  cx_rnn_step *step;
  cx_settings settings; /* only for the forward pass */
  int64_t output_size[3], state_size[3];
} rnn_call;

static void begin_pass(rnn_call *it, lua_State *L, cx_pass pass, int last_argument) {
  cx_call *call = &it->call;
  cx_rnn *rnn = &it->rnn;
  lua_settop(L, last_argument);
  cx_begin(call, L);
  it->step = luaL_checkudata(L, STEP, STEP_TYPE);
  *rnn = (cx_rnn){.pass = pass, .network = read_network(call)};
  if (pass == CX_FORWARD) cx_read_settings(call, &it->settings);
  read_batch_sizes(call, &rnn->sequences);
  cx_read_tensor(call, X, "input", &rnn->x);
  cx_read_tensor(call, W, "weight", &rnn->w);
  cx_read_optional_tensor(call, HX, "hiddenInput", &rnn->hx);
  cx_read_optional_tensor(call, CX, "cellInput", &rnn->cx);
  cx_check(call, cx_rnn_fit_weights(&rnn->network, "weight", &rnn->w));
  cx_check(call, cx_rnn_measure(rnn, it->output_size, it->state_size));
}

static cx_rnn_options read_options(const rnn_call *it, int seed_index, int seeding_index) {
  const cx_call *call = &it->call;
  double dropout = cx_read_number_or(call, push_field(call, "dropout"), "dropout", 0);
  if (!(dropout >= 0 && dropout <= 1))
    cx_refuse(call, "dropout must be from 0 to 1, not %g", dropout);
  return (cx_rnn_options){
      .dropout = (float)dropout,
      .persistent = lua_toboolean(call->L, push_field(call, "persistent")),
      .allow_tf32 = it->settings.allow_tf32,
      .seed = (uint64_t)cx_read_integer(call, seed_index, "the seed", 0, UINT32_MAX),
      .seeding = (uint64_t)cx_read_integer(call, seeding_index, "the seeding", 1, UINT32_MAX)};
}

/* Returns whether persistent kernels ran, and whether the weights were repacked for cuDNN. */
static int forward(lua_State *L) {
  enum { Y = OWN_ARGUMENTS, HY, CY, TRAINING, SEED, SEEDING };
  rnn_call it;
  cx_rnn *rnn = &it.rnn;
  begin_pass(&it, L, CX_FORWARD, SEEDING);
  rnn->options = read_options(&it, SEED, SEEDING);
  cx_check(&it.call, cx_rnn_check_states(rnn));
  cx_read_output(&it.call, Y, "output", rnn->x.rank, it.output_size, &rnn->y);
  cx_read_output(&it.call, HY, "hiddenOutput", 3, it.state_size, &rnn->hy);
  cx_read_output(&it.call, CY, "cellOutput", 3, it.state_size, &rnn->cy);
  cx_check(&it.call, cx_rnn_forward(it.call.context, rnn, it.step, lua_toboolean(L, TRAINING)));
  lua_pushboolean(L, rnn->options.persistent);
  lua_pushboolean(L, rnn->repacked);
  return 2;
}

enum { DY = OWN_ARGUMENTS, DHY, DCY, SAME_GRADIENTS, OWN_BACKWARD_ARGUMENTS };

static void begin_backward(rnn_call *it, lua_State *L, cx_pass pass, int last_argument) {
  begin_pass(it, L, pass, last_argument);
  cx_check(&it->call, cx_rnn_check_step(&it->rnn, it->step));
  cx_read_tensor(&it->call, DY, "gradOutput", &it->rnn.dy);
  cx_read_optional_tensor(&it->call, DHY, "gradHiddenOutput", &it->rnn.dhy);
  cx_read_optional_tensor(&it->call, DCY, "gradCellOutput", &it->rnn.dcy);
  cx_check(&it->call, cx_rnn_check_states(&it->rnn));
}

static int backward_data(lua_State *L) {
  enum { DX = OWN_BACKWARD_ARGUMENTS, DHX, DCX };
  rnn_call it;
  cx_rnn *rnn = &it.rnn;
  begin_backward(&it, L, CX_BACKWARD_DATA, DCX);
  cx_view input = rnn->x;
  cx_read_output(&it.call, DX, "gradInput", input.rank, input.size, &rnn->dx);
  cx_read_output(&it.call, DHX, "gradHiddenInput", 3, it.state_size, &rnn->dhx);
  cx_read_output(&it.call, DCX, "gradCellInput", 3, it.state_size, &rnn->dcx);
  cx_check(&it.call,
           cx_rnn_backward(it.call.context, rnn, it.step, lua_toboolean(L, SAME_GRADIENTS)));
  return 0;
}

static int backward_weights(lua_State *L) {
  enum { DW = OWN_BACKWARD_ARGUMENTS, SCALE };
  rnn_call it;
  begin_backward(&it, L, CX_BACKWARD_FILTER, SCALE);
  cx_read_tensor(&it.call, DW, "gradWeight", &it.rnn.dw);
  it.rnn.scale = cx_read_number_or(&it.call, SCALE, "scale", 1);
  cx_check(&it.call,
           cx_rnn_backward(it.call.context, &it.rnn, it.step, lua_toboolean(L, SAME_GRADIENTS)));
  return 0;
}

static int weight_count(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  cx_rnn_network network = read_network(&call);
  lua_pushnumber(L, (lua_Number)cx_rnn_weight_count(&network));
  return 1;
}

/* (module, weight, pseudo_layer, linear), from 1: the first element and the length of a matrix,
 * which is 0 if there is none, and the first element of its bias. */
static int find_part(lua_State *L) {
  cx_call call;
  cx_view weights;
  cx_begin(&call, L);
  cx_rnn_network network = read_network(&call);
  cx_read_tensor(&call, 2, "weight", &weights);
  cx_check(&call, cx_rnn_fit_weights(&network, "weight", &weights));
  int pseudo_layer = (int)cx_read_integer(&call, 3, "the layer", 1, cx_rnn_pseudo_layers(&network));
  int index =
      (int)cx_read_integer(&call, 4, "the linear layer", 1, (int64_t)2 * cx_rnn_gates(&network));
  cx_rnn_linear_layer linear = cx_rnn_find_linear_layer(&network, pseudo_layer - 1, index - 1);
  lua_pushnumber(L, (lua_Number)linear.matrix + 1);
  lua_pushnumber(L, (lua_Number)linear.columns * network.hidden_size);
  lua_pushnumber(L, (lua_Number)linear.bias + 1);
  return 3;
}

static int release_step(lua_State *L) {
  cx_rnn_release_step(luaL_checkudata(L, 1, STEP_TYPE));
  return 0;
}

static int new_step(lua_State *L) {
  *(cx_rnn_step *)lua_newuserdata(L, sizeof(cx_rnn_step)) = (cx_rnn_step){0};
  if (luaL_newmetatable(L, STEP_TYPE)) {
    lua_pushcfunction(L, release_step);
    lua_setfield(L, -2, "__gc");
  }
  lua_setmetatable(L, -2);
  return 1;
}

void cx_open_rnn(lua_State *L) {
  static const luaL_Reg functions[] = {{"rnnForward", forward},
                                       {"rnnBackwardData", backward_data},
                                       {"rnnBackwardWeights", backward_weights},
                                       {"rnnWeightCount", weight_count},
                                       {"rnnFindPart", find_part},
                                       {"rnnNewStep", new_step},
                                       {"rnnReleaseStep", release_step},
                                       {NULL, NULL}};
  cx_register(L, functions);
}
