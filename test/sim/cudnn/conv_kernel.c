/* The one convolution behind every algorithm and engine. */
#include "conv.h"

#include <stdlib.h>

typedef struct {
  double *x, *w, *y;
  int64_t inputs, taps, outputs; /* in one plane of x, w and y */
  int64_t *source;               /* what each output reads under the current tap; -1 is padding */
  double *row;
} conv_state;

static void locate_tap(const sim_conv *conv, conv_state *state, int64_t tap) {
  const sim_window *window = &conv->window;
  if (window->mode != SIM_CROSS_CORRELATION) tap = state->taps - 1 - tap;
  int64_t known = 1, step = 1;
  state->source[0] = 0;
  for (int d = window->spatial - 1; d >= 0; d--) {
    int64_t first = tap % conv->w.size[d + 2] * window->dilation[d] - window->pad[d];
    for (int64_t i = conv->y.size[d + 2] - 1; i >= 0; i--) {
      int64_t position = first + i * window->stride[d];
      bool inside = position >= 0 && position < conv->x.size[d + 2];
      for (int64_t j = 0; j < known; j++)
        state->source[i * known + j] =
            inside && state->source[j] >= 0 ? state->source[j] + position * step : -1;
    }
    tap /= conv->w.size[d + 2];
    known *= conv->y.size[d + 2];
    step *= conv->x.size[d + 2];
  }
}

static void add_scaled(double *restrict to, double scale, const double *restrict from, int64_t n) {
  for (int64_t i = 0; i < n; i++) to[i] += scale * from[i];
}

static double dot(const double *a, const double *b, int64_t n) {
  double sum = 0;
  for (int64_t i = 0; i < n; i++) sum += a[i] * b[i];
  return sum;
}

/* One input plane under one tap, against every filter of its group. */
static void meet(const sim_conv *conv, conv_state *state, int64_t sample, int64_t channel,
                 int64_t tap) {
  int64_t depth = conv->w.size[1], filters = conv->w.size[0] / conv->window.groups;
  int64_t outputs = state->outputs, first = channel / depth * filters;
  double *x = state->x + (sample * conv->x.size[1] + channel) * state->inputs, *row = state->row;
  bool gathers = conv->pass != SIM_BACKWARD_DATA;
  for (int64_t i = 0; i < outputs; i++)
    row[i] = gathers && state->source[i] >= 0 ? x[state->source[i]] : 0;
  for (int64_t k = first; k < first + filters; k++) {
    double *w = state->w + (k * depth + channel % depth) * state->taps + tap;
    double *y = state->y + (sample * conv->y.size[1] + k) * outputs;
    if (conv->pass == SIM_FORWARD) add_scaled(y, *w, row, outputs);
    if (conv->pass == SIM_BACKWARD_DATA) add_scaled(row, *w, y, outputs);
    if (conv->pass == SIM_BACKWARD_FILTER) *w += dot(row, y, outputs);
  }
  for (int64_t i = 0; !gathers && i < outputs; i++)
    if (state->source[i] >= 0) x[state->source[i]] += row[i];
}

static const sim_tensor *output_of(const sim_conv *conv) {
  if (conv->pass == SIM_FORWARD) return &conv->y;
  return conv->pass == SIM_BACKWARD_DATA ? &conv->x : &conv->w;
}

static double *operand_values(const sim_conv *conv, const sim_tensor *tensor) {
  if (tensor == output_of(conv)) return sim_values(sim_count(tensor));
  double *values = sim_load(tensor);
  if (conv->reduced_precision) sim_reduce_precision(values, sim_count(tensor));
  return values;
}

static void finish(const sim_conv *conv, double *result) {
  const sim_tensor *output = output_of(conv);
  int64_t count = sim_count(output);
  for (int64_t i = 0; i < count; i++) result[i] *= conv->blend.alpha;
  for (int a = 0; a < 2; a++) {
    if (!conv->addends[a].tensor.rank || conv->addends[a].scale == 0) continue;
    sim_tensor wide = sim_broadcast(&conv->addends[a].tensor, output);
    double *addend = sim_load(&wide);
    add_scaled(result, conv->addends[a].scale, addend, count);
    free(addend);
  }
  for (int64_t i = 0; conv->activates && i < count; i++)
    result[i] = sim_activate(&conv->activation, result[i]);
  sim_store(output, result, (sim_blend){1, conv->blend.beta});
}

static void run_conv(const void *argument) {
  const sim_conv *conv = argument;
  sim_scribble(conv->workspace, conv->workspace_bytes);
  conv_state state = {.x = operand_values(conv, &conv->x),
                      .w = operand_values(conv, &conv->w),
                      .y = operand_values(conv, &conv->y),
                      .inputs = sim_count_from(&conv->x, 2),
                      .taps = sim_count_from(&conv->w, 2),
                      .outputs = sim_count_from(&conv->y, 2)};
  state.source = sim_alloc((size_t)state.outputs, sizeof *state.source);
  state.row = sim_values(state.outputs);
  for (int64_t tap = 0; tap < state.taps; tap++) {
    locate_tap(conv, &state, tap);
    for (int64_t sample = 0; sample < conv->x.size[0]; sample++)
      for (int64_t channel = 0; channel < conv->x.size[1]; channel++)
        meet(conv, &state, sample, channel, tap);
  }
  double *by_pass[] = {state.y, state.x, state.w};
  finish(conv, by_pass[conv->pass]);
  for (int i = 0; i < 3; i++) free(by_pass[i]);
  free(state.source);
  free(state.row);
}

double sim_conv_time_ns(const sim_conv *conv, double cost) {
  return cost * (10000 + (double)sim_count(&conv->y) * (double)sim_count_from(&conv->w, 1) / 1000);
}

size_t sim_conv_workspace(const sim_conv *conv, double share) {
  if (share == 0) return 0;
  int64_t elements = sim_count(&conv->x) + sim_count(&conv->w) + sim_count(&conv->y);
  return 128 + (size_t)(share * (double)elements) * sim_type_size(conv->x.type);
}

static int check_workspace(const sim_conv *conv, size_t needed) {
  SIM_REQUIRE(conv->workspace_bytes >= needed, "the workspace is too short");
  if (!conv->workspace_bytes) return 0;
  SIM_REQUIRE((uintptr_t)conv->workspace % 16 == 0, "the workspace is misaligned");
  return sim_device_range("the workspace", conv->workspace, conv->workspace_bytes);
}

static int check_aliasing(const sim_conv *conv) {
  const sim_tensor *output = output_of(conv), *operands[] = {&conv->x, &conv->w, &conv->y};
  for (int i = 0; i < 3; i++)
    if (operands[i] != output) SIM_TRY(sim_check_apart(output, operands[i]));
  for (int i = 0; i < 2; i++)
    if (conv->addends[i].tensor.rank)
      SIM_TRY(sim_check_apart_or_same(output, &conv->addends[i].tensor));
  return 0;
}

int sim_launch_conv(const sim_handle *handle, sim_conv *conv, const sim_method *method,
                    sim_convolution_record record) {
  SIM_TRY(check_workspace(conv, method->workspace));
  SIM_TRY(check_aliasing(conv));
  conv->workspace_bytes = record.workspace = method->workspace;
  conv->reduced_precision = record.reduced_precision = method->reduced_precision;
  record.channels_last =
      conv->x.size[1] > 1 && conv->x.stride[1] == 1 && !sim_has_packed_samples(&conv->x, SIM_NCHW);
  double time = sim_conv_time_ns(conv, method->cost);

  SIM_TRY(sim_launch_costing(handle, run_conv, conv, sizeof *conv, time));
  record.pass = conv->pass;
  record.deterministic = method->deterministic;
  record.fused = conv->activates || conv->addends[0].tensor.rank;
  sim_driver()->record(&record);
  return 0;
}
