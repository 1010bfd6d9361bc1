/* The element-wise part of a recurrent step, in float or double. */
#ifndef CX_BACKENDS_CPU_RNN_CELLS_H
#define CX_BACKENDS_CPU_RNN_CELLS_H

#include "backends/rnn.h"

/* One step of some sequences: a row for each, of every gate's units or of the hidden units. */
typedef struct {
  cx_rnn_cell cell;
  int64_t rows, hidden, gate_count;
  /* Forward, the input's share of the gates becomes their values; backward, their gradients. */
  void *gates;
  /* An LSTM's previous cell, or the state's share of a GRU's new gate and then its gradient. */
  void *memo;
  void *h, *c;           /* the states, or their gradients, carried from step to step */
  const void *recurrent; /* forward: the state's share of the gates */
  const void *biases;    /* forward: the input's, then the state's */
  void *previous;        /* the hidden state before this step, which backward reads */
  void *y;               /* the output, or its gradient */
  int64_t y_pitch;
} cx_cell_step;

typedef struct {
  void (*advance)(const cx_cell_step *step);
  /* Leaves in h only the gradient that does not pass through the recurrent matrices. */
  void (*retreat)(const cx_cell_step *step);
  /* Zeroes each value or scales it by 1 / (1 - dropout), as the seed and its place decide. */
  void (*drop)(void *values, int64_t count, double dropout, uint64_t seed);
  /* sums[j] += scale * (the sum of column j) */
  void (*sum_columns)(const void *matrix, int64_t rows, int64_t columns, int64_t pitch,
                      double scale, void *sums);
} cx_cell_kernels;

const cx_cell_kernels *cx_cell_kernels_for(cx_type type);

#endif
