/* One pass of a recurrent network, as every backend receives it. */
#ifndef CX_BACKENDS_RNN_H
#define CX_BACKENDS_RNN_H

#include "backends/conv.h"
#include "cuda/allocator.h"

typedef enum { CX_RELU_CELL, CX_TANH_CELL, CX_LSTM_CELL, CX_GRU_CELL } cx_rnn_cell;

typedef enum {
  CX_LINEAR_INPUT,
  CX_SKIP_INPUT, /* the first layer adds its input to every gate, and has no input matrices */
  CX_SKIP_INPUT_WITH_ROOM /* the same, in weights from cuDNN 5, which kept room for them */
} cx_rnn_input;

/* All that decides the layout of the weights. It has no padding, so it can be part of a key. */
typedef struct {
  cx_rnn_cell cell;
  cx_rnn_input input;
  int input_size, hidden_size, layers, directions;
} cx_rnn_network;

/* The classic layout: every matrix, then every bias, each by pseudo-layer and then by linear layer.
 * A pseudo-layer is one direction of one layer. It has a linear layer for each gate's input, then
 * one for each gate's state. Matrices are row-major, with a row for each hidden unit. Offsets are
 * in elements. */
typedef struct {
  int64_t matrix, bias;
  int columns; /* 0 when it has no matrix */
} cx_rnn_linear_layer;

static inline int cx_rnn_gates(const cx_rnn_network *network) {
  return network->cell == CX_LSTM_CELL ? 4 : network->cell == CX_GRU_CELL ? 3 : 1;
}

static inline int cx_rnn_pseudo_layers(const cx_rnn_network *network) {
  return network->layers * network->directions;
}

static inline int cx_rnn_output_size(const cx_rnn_network *network) {
  return network->hidden_size * network->directions;
}

cx_rnn_linear_layer cx_rnn_find_linear_layer(const cx_rnn_network *network, int pseudo_layer,
                                             int linear);
int64_t cx_rnn_weight_count(const cx_rnn_network *network);

/* Sequences sorted longest first, stored step after step with no padding. */
typedef struct {
  int steps, count;
  int64_t rows;
  const int *batch_sizes; /* how many sequences reach each step; NULL when all reach the last */
} cx_rnn_sequences;

static inline int cx_rnn_batch_size(const cx_rnn_sequences *sequences, int step) {
  return sequences->batch_sizes ? sequences->batch_sizes[step] : sequences->count;
}

/* What a forward pass chooses, and its backward passes must repeat. */
typedef struct {
  float dropout; /* on the output of every layer but the last */
  bool persistent, allow_tf32;
  uint64_t seed; /* fresh for each pass */
  /* Seeding cuDNN is slow, so it takes `seed` only when this number, never 0, has changed. */
  uint64_t seeding;
} cx_rnn_options;

/* A backend's memory between the passes of one training step. */
typedef struct {
  int device;
  cx_block *results;   /* written by the forward pass and used up by the backward ones */
  cx_block *output;    /* y as the forward pass wrote it, for a backend that reads it back */
  cx_block *generator; /* the dropout generator as the forward pass found it */
} cx_rnn_reserve;

/* The forward pass reads x, w, hx and cx, and writes y, hy and cy.
 * The data pass reads those inputs, dy, dhy and dcy, and writes dx, dhx and dcx.
 * The filter pass follows the data pass, reads x and hx, and adds scale * gradient to dw.
 * In both, y has sizes but no data: an in-place module may have changed the caller's by then.
 * States are pseudo_layers x sequences x hidden; one of rank 0 reads as zeros and is not written.
 */
typedef struct {
  cx_pass pass;
  cx_rnn_network network;
  cx_rnn_sequences sequences;
  cx_rnn_options options; /* the backend clears `persistent` if it ran another way */
  cx_view x, w, hx, cx, y, hy, cy;
  cx_view dx, dw, dhx, dcx, dy, dhy, dcy;
  double scale;
  cx_rnn_reserve *reserve; /* NULL for inference */
  bool repeated;           /* this forward pass refills the reserve, with the same masks */
  bool repacked;           /* set by a backend whose own layout is not the classic one */
} cx_rnn;

#endif
