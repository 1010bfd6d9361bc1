/* The convolution modules: a module's fields in, one pass out. Every reshaping is done on views.
 * Arguments: module, dimensions, transposed, input, target or nil, three for the pass, then the
 * fields, from nn/conv_fields.lua. */
#include <string.h>

#include "binding/state.h"
#include "ops/checks.h"
#include "ops/conv.h"

enum { MODULE = 1, DIMENSIONS, TRANSPOSED, INPUT, TARGET };
enum { FIRST_OF_PASS = TARGET + 1, SECOND_OF_PASS, THIRD_OF_PASS, FIRST_FIELD };

/* The module's fields. Each axis has a run of them, and each pass a mode, which setMode writes. */
enum { KERNEL, STRIDE, PAD, DILATION, ADJUSTMENT, OF_AN_AXIS };
enum {
  AXIS_T,
  AXIS_H = AXIS_T + OF_AN_AXIS,
  AXIS_W = AXIS_H + OF_AN_AXIS,
  MODES = AXIS_W + OF_AN_AXIS,
  OLD_PADDING = MODES + CX_BACKWARD_FILTER + 1,
  INPUT_PLANES,
  OUTPUT_PLANES,
  INPUT_FRAME,
  OUTPUT_FRAME,
  GROUPS,
  WEIGHT,
  BIAS,
  WEIGHT_GRADIENT,
  BIAS_GRADIENT,
  FASTEST,
  WORKSPACE_LIMIT,
  FIELDS
};

/* clang-format off */
static const char *const field_names[FIELDS] = {
    [AXIS_T] = "kT", "dT", "padT", "dilationT", "adjT",
    [AXIS_H] = "kH", "dH", "padH", "dilationH", "adjH",
    [AXIS_W] = "kW", "dW", "padW", "dilationW", "adjW",
    [MODES] = "fmode", "bdmode", "bwmode",
    [OLD_PADDING] = "padding",
    [INPUT_PLANES] = "nInputPlane", "nOutputPlane", "inputFrameSize", "outputFrameSize", "groups",
    [WEIGHT] = "weight", "bias", "gradWeight", "gradBias",
    [FASTEST] = "fastest_mode", "workspace_limit"};
/* clang-format on */

typedef struct {
  cx_call call;
  int dimensions; /* 1 is the temporal module, whose channels come last */
  bool transposed, batched;

  int first_axis;
  int inputs, outputs;
  int64_t filter[CX_MAX_RANK];
  cx_view input, target;
  cx_view output; /* only its sizes are set, as the caller sees them */
  cx_conv conv;
} layer;

static int axis_field(const layer *self, int d, int kind) {
  return self->first_axis + d * OF_AN_AXIS + kind;
}

static int int_field(const layer *self, int field, int min, int fallback) {
  return cx_read_int_or(&self->call, FIRST_FIELD + field, field_names[field], min, fallback);
}

static int padding_field(const layer *self, int field, int fallback) {
  return cx_read_padding(&self->call, FIRST_FIELD + field, field_names[field], fallback);
}

static int size_field(const layer *self, int field) {
  int size = int_field(self, field, 1, 0);
  if (size == 0) cx_refuse(&self->call, "the field %s is missing", field_names[field]);
  return size;
}

static bool has_field(const layer *self, int field) {
  return !lua_isnil(self->call.L, FIRST_FIELD + field);
}

static void read_axis(layer *self, int d) {
  cx_conv_geometry *geometry = &self->conv.geometry;
  self->filter[2 + d] = size_field(self, axis_field(self, d, KERNEL));
  geometry->stride[d] = int_field(self, axis_field(self, d, STRIDE), 1, 1);
  geometry->dilation[d] = int_field(self, axis_field(self, d, DILATION), 1, 1);
  int pad = padding_field(self, axis_field(self, d, PAD), -1);
  geometry->pad[d] = pad >= 0 ? pad : padding_field(self, OLD_PADDING, 0);
}

static void read_geometry(layer *self) {
  bool temporal = self->dimensions == 1;
  self->first_axis = AXIS_W - (self->dimensions - 1) * OF_AN_AXIS;
  /* cudnn.torch keeps time in kH; nn's own fields have it in kW. */
  if (temporal && int_field(self, AXIS_H + KERNEL, 1, 0)) self->first_axis = AXIS_H;
  for (int d = 0; d < self->dimensions; d++) read_axis(self, d);

  self->inputs = size_field(self, temporal ? INPUT_FRAME : INPUT_PLANES);
  self->outputs = size_field(self, temporal ? OUTPUT_FRAME : OUTPUT_PLANES);
  int groups = self->conv.geometry.groups = int_field(self, GROUPS, 1, 1);
  if (self->inputs % groups || self->outputs % groups)
    cx_refuse(&self->call, "%d groups do not divide %d input and %d output planes", groups,
              self->inputs, self->outputs);
  self->filter[0] = self->transposed ? self->inputs : self->outputs;
  self->filter[1] = (self->transposed ? self->outputs : self->inputs) / groups;
}

static void swap_last_two(cx_view *view) {
  int last = view->rank - 1;
  int64_t size = view->size[last], stride = view->stride[last];
  view->size[last] = view->size[last - 1];
  view->stride[last] = view->stride[last - 1];
  view->size[last - 1] = size;
  view->stride[last - 1] = stride;
}

/* From the caller's arrangement to batch, channels, then space. */
static void arrange(const layer *self, cx_view *view) {
  if (view->rank == self->dimensions + 1) cx_unsqueeze(view, 0);
  if (self->dimensions == 1) swap_last_two(view);
}

static void check_input(const layer *self) {
  const cx_view *input = &self->input;
  int channels = input->rank - 1 - (self->dimensions == 1 ? 0 : self->dimensions);
  bool rank_fits = self->batched || input->rank == self->dimensions + 1;
  if (rank_fits && input->size[channels] == self->inputs) return;
  const char *before = self->dimensions == 1 ? "Tx" : "";
  const char *after = self->dimensions == 1 ? "" : self->dimensions == 2 ? "xHxW" : "xTxHxW";
  cx_refuse(&self->call, "expected an input of %s%d%s or Nx%s%d%s, got %s", before, self->inputs,
            after, before, self->inputs, after, cx_shape(input).text);
}

/* What a full convolution adds to the least size of its output along one axis. */
static int64_t adjustment(const layer *self, const cx_view *filter, int d) {
  const cx_conv_geometry *geometry = &self->conv.geometry;
  int64_t extra = int_field(self, axis_field(self, d, ADJUSTMENT), 0, 0);
  if (self->target.rank)
    extra = cx_transposed_adjustment(filter, geometry, d,
                                     self->target.size[self->target.rank - self->dimensions + d]);
  if (extra >= geometry->stride[d])
    cx_refuse(&self->call, "%s must be smaller than %s",
              field_names[axis_field(self, d, ADJUSTMENT)],
              field_names[axis_field(self, d, STRIDE)]);
  return extra;
}

static void find_output_sizes(layer *self) {
  cx_view input = self->input, *output = &self->output;
  arrange(self, &input);
  *output = input;
  cx_view filter = input;
  memcpy(filter.size, self->filter, sizeof filter.size);
  if (self->transposed) {
    output->size[1] = self->outputs;
    for (int d = 0; d < self->dimensions; d++)
      cx_check(&self->call,
               cx_transposed_output_size(&input, &filter, &self->conv.geometry, d,
                                         adjustment(self, &filter, d), &output->size[2 + d]));
  } else {
    cx_check(&self->call,
             cx_conv_output_sizes(&input, &filter, &self->conv.geometry, output->size));
  }
  if (self->dimensions == 1) swap_last_two(output);
  if (!self->batched) memmove(output->size, output->size + 1, --output->rank * sizeof(int64_t));
}

static void begin_layer(layer *self, lua_State *L) {
  cx_begin(&self->call, L);
  luaL_checktype(L, MODULE, LUA_TTABLE);
  if (lua_gettop(L) != THIRD_OF_PASS + FIELDS)
    cx_refuse(&self->call, "expected the module's fields");
  self->dimensions = (int)cx_read_integer(&self->call, DIMENSIONS, "rank", 1, CX_MAX_SPATIAL);
  self->transposed = lua_toboolean(L, TRANSPOSED);
  self->conv = (cx_conv){.alpha = 1};
  cx_read_settings(&self->call, &self->conv.settings);
  read_geometry(self);
  if (!cx_sizes_fit(self->dimensions + 2, self->filter))
    cx_refuse(&self->call, "the weight would be too large");

  cx_read_tensor(&self->call, INPUT, "input", &self->input);
  self->batched = self->input.rank == self->dimensions + 2;
  check_input(self);
  self->target.rank = 0;
  if (!lua_isnil(L, TARGET)) cx_read_tensor(&self->call, TARGET, "target", &self->target);
  if (self->target.rank && self->target.rank < self->dimensions)
    cx_refuse(&self->call, "expected a target of at least %d dimensions, got %s", self->dimensions,
              cx_shape(&self->target).text);
  find_output_sizes(self);
}

/* A 2-D weight, or an old one whose sizes say kW x kH, holds the same elements in order. */
static void reshape_filter(const layer *self, const char *name, cx_view *view) {
  int rank = self->dimensions + 2;
  if (self->dimensions > 1 && cx_has_sizes(view, rank, self->filter)) return;
  cx_view filter = cx_contiguous_view(view->data, view->type, view->device, rank, self->filter);
  if (self->dimensions == 1) cx_set_channels_last_strides(&filter);
  bool in_rows = view->rank == 2 && view->size[0] == filter.size[0];
  if (cx_elements(view) != cx_elements(&filter) || !(in_rows || cx_is_contiguous(view))) {
    int64_t rows[] = {filter.size[0], filter.stride[0]};
    cx_text expected = self->dimensions == 1 ? cx_sizes_text(2, rows) : cx_shape(&filter);
    cx_refuse(&self->call, "expected a %s of %s, got %s", name, expected.text, cx_shape(view).text);
  }
  if (in_rows) {
    filter.stride[0] = view->stride[0];
    for (int d = 1; d < rank; d++) filter.stride[d] *= view->stride[1];
  }
  *view = filter;
}

/* Checked here so that the message has the module's words, and comes before anything is written. */
static void expect_like_input(const layer *self, const char *name, const cx_view *view) {
  const cx_view *input = &self->input;
  if (view->type == input->type && view->device == input->device) return;
  cx_refuse(&self->call, "the input is %s on %s, but the %s is %s on %s", cx_type_name(input->type),
            cx_device_text(input->device).text, name, cx_type_name(view->type),
            cx_device_text(view->device).text);
}

static void read_filter(layer *self, int field) {
  const char *name = field_names[field];
  cx_read_tensor(&self->call, FIRST_FIELD + field, name, &self->conv.w);
  expect_like_input(self, name, &self->conv.w);
}

static void read_bias(layer *self, int field, cx_view *view) {
  const char *name = field_names[field];
  cx_read_optional_tensor(&self->call, FIRST_FIELD + field, name, view);
  if (view->rank == 0) return;
  int64_t size = self->outputs;
  cx_check(&self->call, cx_expect_sizes(name, view, 1, &size));
  expect_like_input(self, name, view);
}

/* A batch of one may come with or without its first dimension. */
static void read_output_gradient(layer *self, cx_view *view) {
  cx_read_tensor(&self->call, FIRST_OF_PASS, "gradOutput", view);
  expect_like_input(self, "gradOutput", view);
  cx_view given = *view, expected = self->output;
  if (given.rank == expected.rank - 1 && self->batched) cx_unsqueeze(&given, 0);
  if (given.rank == expected.rank + 1 && !self->batched) cx_unsqueeze(&expected, 0);
  if (!cx_same_shape(&given, &expected))
    cx_check(&self->call,
             cx_expect_sizes("gradOutput", view, self->output.rank, self->output.size));
}

static void add_own_settings(const layer *self, cx_pass pass, cx_settings *settings) {
  lua_State *L = self->call.L;
  int mode = FIRST_FIELD + MODES + (int)pass;
  if (lua_type(L, mode) == LUA_TSTRING)
    cx_check(&self->call, cx_conv_algorithm_named(pass, field_names[MODES + pass],
                                                  lua_tostring(L, mode), &settings->algorithm));
  else
    settings->algorithm = int_field(self, MODES + (int)pass, 0, CX_ANY_ALGORITHM);
  /* Scripts ask for algorithm 1 to get determinism, so its stand-in must give that too. */
  settings->deterministic |= settings->algorithm == 1;
  settings->fastest |= lua_toboolean(L, FIRST_FIELD + FASTEST);
  if (has_field(self, WORKSPACE_LIMIT)) {
    double bytes = cx_read_number(&self->call, FIRST_FIELD + WORKSPACE_LIMIT, "workspace_limit");
    if (!(bytes >= 0)) cx_refuse(&self->call, "workspace_limit must not be negative");
    if (!settings->fastest && bytes < (double)settings->workspace_limit)
      settings->workspace_limit = (size_t)bytes;
  }
}

/* `before` is shaped as the module's input and `after` as its output. */
static void convolve(layer *self, cx_pass pass, const cx_view *before, const cx_view *after) {
  cx_conv *conv = &self->conv;
  bool exchanged = self->transposed && pass != CX_BACKWARD_FILTER;
  conv->pass = !exchanged ? pass : pass == CX_FORWARD ? CX_BACKWARD_DATA : CX_FORWARD;
  conv->x = self->transposed ? *after : *before;
  conv->y = self->transposed ? *before : *after;
  arrange(self, &conv->x);
  arrange(self, &conv->y);
  reshape_filter(self, pass == CX_BACKWARD_FILTER ? "gradWeight" : "weight", &conv->w);
  add_own_settings(self, conv->pass, &conv->settings);
  cx_check(&self->call, cx_convolve(self->call.context, conv));
}

/* Returns the output's sizes, the batch's among them. */
static int output_sizes(lua_State *L) {
  layer self;
  begin_layer(&self, L);
  if (!self.batched) cx_unsqueeze(&self.output, 0);
  for (int d = 0; d < self.output.rank; d++) lua_pushnumber(L, (lua_Number)self.output.size[d]);
  return self.output.rank;
}

/* ..., output */
static int update_output(lua_State *L) {
  layer self;
  cx_view output;
  begin_layer(&self, L);
  read_filter(&self, WEIGHT);
  read_bias(&self, BIAS, &self.conv.bias);
  cx_read_output(&self.call, FIRST_OF_PASS, "output", self.output.rank, self.output.size, &output);
  expect_like_input(&self, "output", &output);
  convolve(&self, CX_FORWARD, &self.input, &output);
  return 0;
}

/* ..., gradOutput, gradInput */
static int update_input_gradient(lua_State *L) {
  layer self;
  cx_view output_gradient, input_gradient;
  begin_layer(&self, L);
  read_filter(&self, WEIGHT);
  read_output_gradient(&self, &output_gradient);
  cx_read_output(&self.call, SECOND_OF_PASS, "gradInput", self.input.rank, self.input.size,
                 &input_gradient);
  expect_like_input(&self, "gradInput", &input_gradient);
  convolve(&self, CX_BACKWARD_DATA, &input_gradient, &output_gradient);
  return 0;
}

/* ..., gradOutput, scale, a scale for what is there. A parameter with no gradient is frozen. */
static int accumulate_parameter_gradients(lua_State *L) {
  layer self;
  cx_view output_gradient, bias_gradient = {0};
  begin_layer(&self, L);
  read_output_gradient(&self, &output_gradient);
  double scale = cx_read_number_or(&self.call, SECOND_OF_PASS, "scale", 1);
  double keep = cx_read_number_or(&self.call, THIRD_OF_PASS, "alpha", 1);
  if (has_field(&self, BIAS)) read_bias(&self, BIAS_GRADIENT, &bias_gradient);
  if (has_field(&self, WEIGHT_GRADIENT)) {
    read_filter(&self, WEIGHT_GRADIENT);
    self.conv.alpha = scale;
    self.conv.beta = keep;
    convolve(&self, CX_BACKWARD_FILTER, &self.input, &output_gradient);
  }
  if (bias_gradient.rank == 0) return 0;
  arrange(&self, &output_gradient);
  cx_check(&self.call,
           cx_bias_gradient(self.call.context, scale, &output_gradient, keep, &bias_gradient));
  return 0;
}

void cx_open_conv_layer(lua_State *L) {
  static const luaL_Reg functions[] = {{"convLayerSizes", output_sizes},
                                       {"convLayerOutput", update_output},
                                       {"convLayerGradInput", update_input_gradient},
                                       {"convLayerGradParameters", accumulate_parameter_gradients},
                                       {NULL, NULL}};

  cx_register(L, functions);
}
