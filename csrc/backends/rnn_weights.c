#include "backends/rnn.h"

static int stored_input_columns(const cx_rnn_network *network, int pseudo_layer) {
  if (pseudo_layer >= network->directions) return cx_rnn_output_size(network);
  return network->input == CX_SKIP_INPUT ? 0 : network->input_size;
}

static int64_t matrices_before(const cx_rnn_network *network, int pseudo_layer) {
  int64_t in_first_layer = pseudo_layer < network->directions ? pseudo_layer : network->directions;
  int64_t columns = in_first_layer * stored_input_columns(network, 0) +
                    (pseudo_layer - in_first_layer) * cx_rnn_output_size(network) +
                    (int64_t)pseudo_layer * network->hidden_size;
  return columns * cx_rnn_gates(network) * network->hidden_size;
}

static int64_t bias_offset(const cx_rnn_network *network, int pseudo_layer, int linear) {
  int64_t biases_before = (int64_t)pseudo_layer * 2 * cx_rnn_gates(network) + linear;
  return matrices_before(network, cx_rnn_pseudo_layers(network)) +
         biases_before * network->hidden_size;
}

cx_rnn_linear_layer cx_rnn_find_linear_layer(const cx_rnn_network *network, int pseudo_layer,
                                             int linear) {
  int gates = cx_rnn_gates(network), inputs = stored_input_columns(network, pseudo_layer);
  int64_t hidden = network->hidden_size;
  cx_rnn_linear_layer found = {.matrix = matrices_before(network, pseudo_layer),
                               .bias = bias_offset(network, pseudo_layer, linear)};
  if (linear < gates) {
    bool skipped = pseudo_layer < network->directions && network->input != CX_LINEAR_INPUT;
    found.matrix += linear * hidden * inputs;
    found.columns = skipped ? 0 : inputs;
  } else {
    found.matrix += gates * hidden * inputs + (linear - gates) * hidden * hidden;
    found.columns = network->hidden_size;
  }
  return found;
}

int64_t cx_rnn_weight_count(const cx_rnn_network *network) {
  return bias_offset(network, cx_rnn_pseudo_layers(network), 0);
}
