/* Recurrent networks on the host. Only the products with the state go step by step: those with
 * the input, and all of the weights' gradient, take every step at once. */
#include <string.h>

#include "backends/cpu/gemm.h"
#include "backends/cpu/operations.h"
#include "backends/cpu/rnn_cells.h"
#include "backends/cpu/scratch.h"

typedef struct {
  cx_stream_context *ctx;
  const cx_rnn *rnn;
  const cx_cell_kernels *kernels;
  cx_type type;
  int64_t rows, hidden, gates_size, output_size;
  /* The gates whose input and state shares are simply added, and so have one gradient. */
  int64_t summed_size;
  void *records, *h, *c, *recurrent;
  void *between[2]; /* what passes from layer to layer, when it need not be kept */
} pass_state;

/* One direction of one layer, and what its forward pass records for every row. */
typedef struct {
  int index;
  bool reversed;
  cx_rnn_linear_layer input, state;
  void *gates, *memo, *previous;
} pseudo_layer_state;

static void *at(const pass_state *pass, const void *base, int64_t offset) {
  return (char *)base + (size_t)offset * cx_type_bytes(pass->type);
}

static size_t bytes_of(const pass_state *pass, int64_t count) {
  return (size_t)count * cx_type_bytes(pass->type);
}

static int64_t record_size(const pass_state *pass) {
  return pass->rows * (pass->gates_size + 2 * pass->hidden);
}

static pseudo_layer_state find_pseudo_layer(const pass_state *pass, int index) {
  const cx_rnn_network *network = &pass->rnn->network;
  void *gates = at(pass, pass->records, pass->rnn->reserve ? index * record_size(pass) : 0);
  void *memo = at(pass, gates, pass->rows * pass->gates_size);
  return (pseudo_layer_state){.index = index,
                              .reversed = index % network->directions == 1,
                              .input = cx_rnn_find_linear_layer(network, index, 0),
                              .state =
                                  cx_rnn_find_linear_layer(network, index, cx_rnn_gates(network)),
                              .gates = gates,
                              .memo = memo,
                              .previous = at(pass, memo, pass->rows * pass->hidden)};
}

/* The input of a layer, which is the output of the one before. The reserve keeps the inner ones. */
static void *layer_input(const pass_state *pass, int layer) {
  const cx_rnn *rnn = pass->rnn;
  if (layer == 0) return rnn->x.data;
  if (layer == rnn->network.layers) return rnn->y.data;
  if (!rnn->reserve) return pass->between[layer % 2];
  return at(pass, pass->records,
            cx_rnn_pseudo_layers(&rnn->network) * record_size(pass) +
                (layer - 1) * pass->rows * pass->output_size);
}

static void *layer_input_gradient(const pass_state *pass, int layer) {
  if (layer == 0) return pass->rnn->dx.data;
  return layer == pass->rnn->network.layers ? pass->rnn->dy.data : pass->between[layer % 2];
}

static void drop_input(const pass_state *pass, int layer, void *values) {
  const cx_rnn_options *options = &pass->rnn->options;
  if (layer == 0 || options->dropout == 0) return;
  pass->kernels->drop(values, pass->rows * pass->output_size, options->dropout,
                      options->seed ^ ((uint64_t)layer << 48));
}

static void load_state(const pass_state *pass, int pseudo_layer, const cx_view *from, void *to) {
  int64_t count = pass->rnn->sequences.count * pass->hidden;
  if (from->rank)
    memcpy(to, at(pass, from->data, pseudo_layer * count), bytes_of(pass, count));
  else
    memset(to, 0, bytes_of(pass, count));
}

static void store_state(const pass_state *pass, int pseudo_layer, const void *from,
                        const cx_view *to) {
  int64_t count = pass->rnn->sequences.count * pass->hidden;
  if (to->rank) memcpy(at(pass, to->data, pseudo_layer * count), from, bytes_of(pass, count));
}

static void advance(const pass_state *pass, const pseudo_layer_state *pseudo_layer,
                    const cx_cell_step *step) {
  const void *matrices = at(pass, pass->rnn->w.data, pseudo_layer->state.matrix);
  cx_gemm(pass->type,
          &(cx_product){step->rows, pass->gates_size, pass->hidden, 1, 0,
                        cx_rows(pass->h, pass->hidden), cx_transposed(matrices, pass->hidden),
                        pass->recurrent, pass->gates_size});
  if (pass->rnn->reserve)
    memcpy(step->previous, pass->h, bytes_of(pass, step->rows * pass->hidden));
  pass->kernels->advance(step);
}

static void retreat(const pass_state *pass, const pseudo_layer_state *pseudo_layer,
                    const cx_cell_step *step) {
  int64_t hidden = pass->hidden, summed = pass->summed_size;
  const void *matrices = at(pass, pass->rnn->w.data, pseudo_layer->state.matrix);
  pass->kernels->retreat(step);
  cx_gemm(pass->type,
          &(cx_product){step->rows, hidden, summed, 1, 1, cx_rows(step->gates, pass->gates_size),
                        cx_rows(matrices, hidden), pass->h, hidden});
  if (summed == pass->gates_size) return;
  cx_gemm(pass->type,
          &(cx_product){step->rows, hidden, hidden, 1, 1, cx_rows(step->memo, hidden),
                        cx_rows(at(pass, matrices, summed * hidden), hidden), pass->h, hidden});
}

/* A sequence that has ended, or not yet begun, is past the step's rows and so keeps its state. */
static void walk_steps(const pass_state *pass, const pseudo_layer_state *pseudo_layer, void *y) {
  const cx_rnn *rnn = pass->rnn;
  bool forward = rnn->pass == CX_FORWARD, from_the_end = pseudo_layer->reversed == forward;
  int64_t done = 0;
  for (int i = 0; i < rnn->sequences.steps; i++) {
    int64_t rows =
        cx_rnn_batch_size(&rnn->sequences, from_the_end ? rnn->sequences.steps - 1 - i : i);
    int64_t first = from_the_end ? pass->rows - done - rows : done;
    cx_cell_step step = {
        .cell = rnn->network.cell,
        .rows = rows,
        .hidden = pass->hidden,
        .gate_count = cx_rnn_gates(&rnn->network),
        .gates = at(pass, pseudo_layer->gates, first * pass->gates_size),
        .memo = at(pass, pseudo_layer->memo, first * pass->hidden),
        .h = pass->h,
        .c = pass->c,
        .recurrent = pass->recurrent,
        .biases = at(pass, rnn->w.data, pseudo_layer->input.bias),
        .previous = at(pass, pseudo_layer->previous, first * pass->hidden),
        .y = at(pass, y, first * pass->output_size + (pseudo_layer->reversed ? pass->hidden : 0)),
        .y_pitch = pass->output_size};
    (forward ? advance : retreat)(pass, pseudo_layer, &step);
    done += rows;
  }
}

static cx_view matrix_view(const pass_state *pass, void *data, int64_t pitch) {
  return (cx_view){data, pass->type, CX_HOST, 2, {pass->rows, pass->hidden}, {pitch, 1}};
}

/* With no input matrices, every gate gets the input, and the input gets every gate's gradient. */
static cx_status skip_input(const pass_state *pass, const pseudo_layer_state *pseudo_layer,
                            void *x) {
  cx_view input = matrix_view(pass, x, pass->hidden);
  for (int64_t first = 0; first < pass->gates_size; first += pass->hidden) {
    cx_view gate = matrix_view(pass, at(pass, pseudo_layer->gates, first), pass->gates_size);
    if (pass->rnn->pass == CX_FORWARD)
      CX_TRY(cx_cpu_copy(pass->ctx, &input, &gate));
    else
      CX_TRY(cx_cpu_axpby(pass->ctx, 1, &gate, pseudo_layer->reversed || first > 0, &input));
  }
  return CX_OK;
}

static cx_status pseudo_layer_forward(const pass_state *pass,
                                      const pseudo_layer_state *pseudo_layer, void *x, void *y) {
  const cx_rnn *rnn = pass->rnn;
  int64_t inputs = pseudo_layer->input.columns;
  if (inputs == 0)
    CX_TRY(skip_input(pass, pseudo_layer, x));
  else
    cx_gemm(pass->type,
            &(cx_product){pass->rows, pass->gates_size, inputs, 1, 0, cx_rows(x, inputs),
                          cx_transposed(at(pass, rnn->w.data, pseudo_layer->input.matrix), inputs),
                          pseudo_layer->gates, pass->gates_size});
  load_state(pass, pseudo_layer->index, &rnn->hx, pass->h);
  load_state(pass, pseudo_layer->index, &rnn->cx, pass->c);
  walk_steps(pass, pseudo_layer, y);
  store_state(pass, pseudo_layer->index, pass->h, &rnn->hy);
  store_state(pass, pseudo_layer->index, pass->c, &rnn->cy);
  return CX_OK;
}

static cx_status pseudo_layer_backward(const pass_state *pass,
                                       const pseudo_layer_state *pseudo_layer, void *dx, void *dy) {
  const cx_rnn *rnn = pass->rnn;
  load_state(pass, pseudo_layer->index, &rnn->dhy, pass->h);
  load_state(pass, pseudo_layer->index, &rnn->dcy, pass->c);
  walk_steps(pass, pseudo_layer, dy);
  store_state(pass, pseudo_layer->index, pass->h, &rnn->dhx);
  store_state(pass, pseudo_layer->index, pass->c, &rnn->dcx);
  int64_t inputs = pseudo_layer->input.columns;
  if (inputs == 0) return skip_input(pass, pseudo_layer, dx);
  cx_gemm(pass->type,
          &(cx_product){pass->rows, inputs, pass->gates_size, 1, pseudo_layer->reversed,
                        cx_rows(pseudo_layer->gates, pass->gates_size),
                        cx_rows(at(pass, rnn->w.data, pseudo_layer->input.matrix), inputs), dx,
                        inputs});
  return CX_OK;
}

/* Adds to `units` rows of a part's matrix and bias, given the gradients of those units. */
static void add_part_gradient(const pass_state *pass, cx_rnn_linear_layer part, int64_t units,
                              const void *gradients, int64_t pitch, const void *inputs) {
  const cx_rnn *rnn = pass->rnn;
  pass->kernels->sum_columns(gradients, pass->rows, units, pitch, rnn->scale,
                             at(pass, rnn->dw.data, part.bias));
  if (part.columns == 0) return;
  cx_gemm(pass->type, &(cx_product){units, part.columns, pass->rows, rnn->scale, 1,
                                    cx_transposed(gradients, pitch), cx_rows(inputs, part.columns),
                                    at(pass, rnn->dw.data, part.matrix), part.columns});
}

static void pseudo_layer_weights(const pass_state *pass, const pseudo_layer_state *pseudo_layer,
                                 const void *x) {
  const cx_rnn_network *network = &pass->rnn->network;
  int64_t pitch = pass->gates_size;
  add_part_gradient(pass, pseudo_layer->input, pitch, pseudo_layer->gates, pitch, x);
  add_part_gradient(pass, pseudo_layer->state, pass->summed_size, pseudo_layer->gates, pitch,
                    pseudo_layer->previous);
  if (pass->summed_size == pitch) return;
  cx_rnn_linear_layer last =
      cx_rnn_find_linear_layer(network, pseudo_layer->index, 2 * cx_rnn_gates(network) - 1);
  add_part_gradient(pass, last, pass->hidden, pseudo_layer->memo, pass->hidden,
                    pseudo_layer->previous);
}

static cx_status run_layer(const pass_state *pass, int layer) {
  cx_pass which = pass->rnn->pass;
  int directions = pass->rnn->network.directions;
  void *x = layer_input(pass, layer), *dx = layer_input_gradient(pass, layer);
  if (which == CX_FORWARD) drop_input(pass, layer, x);
  for (int direction = 0; direction < directions; direction++) {
    pseudo_layer_state pseudo_layer = find_pseudo_layer(pass, layer * directions + direction);
    if (which == CX_FORWARD)
      CX_TRY(pseudo_layer_forward(pass, &pseudo_layer, x, layer_input(pass, layer + 1)));
    else if (which == CX_BACKWARD_DATA)
      CX_TRY(pseudo_layer_backward(pass, &pseudo_layer, dx, layer_input_gradient(pass, layer + 1)));
    else
      pseudo_layer_weights(pass, &pseudo_layer, x);
  }
  if (which == CX_BACKWARD_DATA) drop_input(pass, layer, dx);
  return CX_OK;
}

static cx_status find_memory(pass_state *pass) {
  const cx_rnn *rnn = pass->rnn;
  int layers = rnn->network.layers;
  const int64_t bound[] = {cx_rnn_pseudo_layers(&rnn->network), pass->rows, pass->gates_size};
  if (!cx_sizes_fit(3, bound))
    return cx_fail(CX_NO_MEMORY, "%s gate values are too many", cx_sizes_text(3, bound).text);
  int64_t count = rnn->sequences.count, outputs = pass->rows * pass->output_size;
  size_t item = cx_type_bytes(pass->type);
  const cx_buffer parts[] = {{&pass->records, rnn->reserve ? 0 : record_size(pass), item},
                             {&pass->h, count * pass->hidden, item},
                             {&pass->c, count * pass->hidden, item},
                             {&pass->recurrent, count * pass->gates_size, item},
                             {&pass->between[0], layers > 2 ? outputs : 0, item},
                             {&pass->between[1], layers > 1 ? outputs : 0, item}};
  if (rnn->reserve) {
    int64_t kept = cx_rnn_pseudo_layers(&rnn->network) * record_size(pass) + (layers - 1) * outputs;
    CX_TRY(cx_stream_reserve(&pass->ctx->stream, &rnn->reserve->results, bytes_of(pass, kept)));
  }
  CX_TRY(cx_scratch_buffers(pass->ctx, parts, CX_COUNT(parts)));
  if (rnn->reserve) pass->records = rnn->reserve->results->data;
  return CX_OK;
}

cx_status cx_cpu_rnn(cx_stream_context *ctx, cx_rnn *rnn) {
  const cx_rnn_network *network = &rnn->network;
  int64_t hidden = network->hidden_size, gates_size = cx_rnn_gates(network) * hidden;
  pass_state pass = {.ctx = ctx,
                     .rnn = rnn,
                     .kernels = cx_cell_kernels_for(rnn->x.type),
                     .type = rnn->x.type,
                     .rows = rnn->sequences.rows,
                     .hidden = hidden,
                     .gates_size = gates_size,
                     .output_size = cx_rnn_output_size(network),
                     .summed_size = network->cell == CX_GRU_CELL ? 2 * hidden : gates_size};
  rnn->options.persistent = false;
  CX_TRY(find_memory(&pass));
  for (int i = 0; i < network->layers; i++)
    CX_TRY(run_layer(&pass, rnn->pass == CX_BACKWARD_DATA ? network->layers - 1 - i : i));
  return CX_OK;
}
