#include "backends/rnn.h"

static int stored_input_columns(const cx_rnn_network *network, int sweep) {
  if (sweep >= network->directions) return cx_rnn_output_size(network);
  return network->input == CX_SKIP_INPUT ? 0 : network->input_size;
}

static int64_t matrices_before(const cx_rnn_network *network, int sweep) {
  int64_t in_first_layer = sweep < network->directions ? sweep : network->directions;
  int64_t columns = in_first_layer * stored_input_columns(network, 0) +
                    (sweep - in_first_layer) * cx_rnn_output_size(network) +
                    (int64_t)sweep * network->hidden_size;
  return columns * cx_rnn_gates(network) * network->hidden_size;
}

static int64_t bias_offset(const cx_rnn_network *network, int sweep, int part) {
  int64_t biases_before = (int64_t)sweep * 2 * cx_rnn_gates(network) + part;
  return matrices_before(network, cx_rnn_sweeps(network)) + biases_before * network->hidden_size;
}

cx_rnn_part cx_rnn_find_part(const cx_rnn_network *network, int sweep, int part) {
  int gates = cx_rnn_gates(network), inputs = stored_input_columns(network, sweep);
  int64_t hidden = network->hidden_size;
  cx_rnn_part found = {.matrix = matrices_before(network, sweep),
                       .bias = bias_offset(network, sweep, part)};
  if (part < gates) {
    bool skipped = sweep < network->directions && network->input != CX_LINEAR_INPUT;
    found.matrix += part * hidden * inputs;
    found.columns = skipped ? 0 : inputs;
  } else {
    found.matrix += gates * hidden * inputs + (part - gates) * hidden * hidden;
    found.columns = network->hidden_size;
  }
  return found;
}

int64_t cx_rnn_weight_count(const cx_rnn_network *network) {
  return bias_offset(network, cx_rnn_sweeps(network), 0);
}

void cx_rnn_release_memory(cx_lane *lane, cx_memory *buffer) {
  if (!buffer->data) return;
  cx_lane_free(lane, buffer->data);
  *buffer = (cx_memory){0};
  lane->memory_epoch++;
}

cx_status cx_rnn_grow(cx_lane *lane, cx_memory *buffer, size_t bytes) {
  if (buffer->bytes >= bytes) return CX_OK;
  cx_rnn_release_memory(lane, buffer);
  cx_memory grown = {.bytes = bytes};
  CX_TRY(cx_lane_allocate(lane, bytes, &grown.data));
  /* A finalizer may have grown it meanwhile, and given its address to cuDNN. */
  if (buffer->bytes >= bytes) {
    cx_lane_free(lane, grown.data);
  } else {
    cx_rnn_release_memory(lane, buffer);
    *buffer = grown;
  }
  return CX_OK;
}
