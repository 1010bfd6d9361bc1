/* The sizes of a recurrent network, its weights and its sequences. */
#include "ops/rnn.h"

#include <limits.h>

#include "ops/dispatch.h"

cx_status cx_rnn_check_network(const cx_rnn_network *network) {
  if (network->input != CX_LINEAR_INPUT && network->input_size != network->hidden_size)
    return cx_fail(CX_BAD_INPUT,
                   "CUDNN_SKIP_INPUT needs inputSize (%d) to equal hiddenSize (%d), because the "
                   "input goes straight to the gates",
                   network->input_size, network->hidden_size);
  if (cx_rnn_weight_count(network) > CX_MAX_ELEMENTS)
    return cx_fail(CX_BAD_INPUT, "%d layers of %d units on %d inputs have too many weights",
                   network->layers, network->hidden_size, network->input_size);
  return CX_OK;
}

cx_status cx_rnn_fit_weights(cx_rnn_network *network, const char *name, const cx_view *weights) {
  int64_t count = cx_rnn_weight_count(network);
  if (cx_has_sizes(weights, 1, &count)) return CX_OK;
  if (network->input == CX_SKIP_INPUT) {
    network->input = CX_SKIP_INPUT_WITH_ROOM;
    int64_t count_with_room = cx_rnn_weight_count(network);
    if (cx_has_sizes(weights, 1, &count_with_room)) return CX_OK;
  }
  return cx_fail(CX_BAD_INPUT,
                 "%s is %s, but this network has %lld weights in one dimension; call reset() "
                 "after changing its sizes or modes",
                 name, cx_shape(weights).text, (long long)count);
}

static cx_status measure_padded(const cx_view *x, cx_rnn_sequences *sequences) {
  if (x->rank != 3)
    return cx_fail(CX_BAD_INPUT,
                   "the input must have 3 dimensions (seqLength, miniBatch and inputSize), but "
                   "is %s",
                   cx_shape(x).text);
  sequences->rows = x->size[0] * x->size[1];
  sequences->steps = (int)x->size[0];
  sequences->count = (int)x->size[1];
  return CX_OK;
}

static cx_status measure_packed(const cx_view *x, cx_rnn_sequences *sequences) {
  if (x->rank != 2)
    return cx_fail(CX_BAD_INPUT,
                   "packed input must have 2 dimensions (the sum of the lengths, and inputSize), "
                   "but is %s",
                   cx_shape(x).text);
  const int *batch_sizes = sequences->batch_sizes;
  sequences->count = batch_sizes[0];
  sequences->rows = batch_sizes[0];
  for (int t = 1; t < sequences->steps; t++) {
    if (batch_sizes[t] > batch_sizes[t - 1])
      return cx_fail(CX_BAD_INPUT,
                     "batch sizes must not grow, but step %d has %d sequences and step %d has %d; "
                     "sort the sequences longest first",
                     t, batch_sizes[t - 1], t + 1, batch_sizes[t]);
    sequences->rows += batch_sizes[t];
  }
  if (sequences->rows != x->size[0])
    return cx_fail(CX_BAD_INPUT, "the batch sizes add up to %lld, but the packed input is %s",
                   (long long)sequences->rows, cx_shape(x).text);
  if (batch_sizes[sequences->steps - 1] == batch_sizes[0]) sequences->batch_sizes = NULL;
  return CX_OK;
}

cx_status cx_rnn_measure(cx_rnn *rnn, int64_t *output_size, int64_t *state_size) {
  const cx_view *x = &rnn->x;
  const cx_rnn_network *network = &rnn->network;
  CX_TRY(cx_expect_alike("the input", x, "weight", &rnn->w));
  CX_TRY((rnn->sequences.batch_sizes ? measure_packed : measure_padded)(x, &rnn->sequences));
  if (rnn->sequences.rows > INT_MAX)
    return cx_fail(CX_BAD_INPUT, "the input (%s) has too many steps in all", cx_shape(x).text);
  if (x->size[x->rank - 1] != network->input_size)
    return cx_fail(CX_BAD_INPUT, "the input has %lld features at each step, but inputSize is %d",
                   (long long)x->size[x->rank - 1], network->input_size);
  for (int d = 0; d < x->rank - 1; d++) output_size[d] = x->size[d];
  output_size[x->rank - 1] = cx_rnn_output_size(network);
  state_size[0] = cx_rnn_pseudo_layers(network);
  state_size[1] = rnn->sequences.count;
  state_size[2] = network->hidden_size;
  return CX_OK;
}
