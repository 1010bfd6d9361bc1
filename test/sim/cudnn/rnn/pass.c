/* What every recurrent pass is checked for: its memory now, and its place in the order once it
 * runs, since only the reserve knows which passes came before. */
#include "rnn.h"

#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 16, MOST_PERSISTENT_UNITS = 1024 };

static const char *const pass_names[] = {"the RNN inference pass", "the RNN training pass",
                                         "the RNN data pass", "the RNN weights pass"};

size_t sim_rnn_workspace_bytes(const sim_rnn_problem *problem, bool training) {
  const sim_network *network = &problem->network;
  int64_t count = problem->rows * sim_gates(network) * sim_outputs(network);
  return (size_t)count * sim_type_size(network->type) * (training ? 2 : 1);
}

size_t sim_rnn_reserve_bytes(const sim_rnn_problem *problem) {
  return sizeof(sim_reserve_header) + (size_t)sim_tape_count(problem) * sizeof(double);
}

int sim_check_state(const sim_rnn_problem *problem, const char *name, const sim_tensor_desc *desc,
                    const void *address) {
  if (!desc && !address) return 0;
  const sim_network *network = &problem->network;
  sim_tensor state,
      wanted = {.type = network->type,
                .rank = 3,
                .size = {sim_pseudo_layers(network), problem->batch, network->hidden}};
  SIM_TRY(sim_described(name, desc, sim_tensor_kind, &state));
  SIM_TRY(sim_check_alike(&state, &wanted));
  SIM_REQUIRE(sim_is_packed(&state, SIM_NCHW), "%s is not fully packed", name);
  return 0;
}

sim_tensor sim_rnn_flat(const sim_rnn_job *job, const void *address, int64_t count) {
  return (sim_tensor){job->problem.network.type, 1, {count}, {1}, address};
}

static int check_tensors(const sim_rnn_job *job) {
  const sim_network *network = &job->problem.network;
  int64_t xs = job->problem.rows * network->inputs, ys = job->problem.rows * sim_outputs(network);
  int64_t states = (int64_t)sim_pseudo_layers(network) * job->problem.batch * network->hidden;
  int64_t weights = sim_weight_count(network);
  bool data = job->pass == SIM_RNN_BACKWARD_DATA, gradient = job->pass == SIM_RNN_BACKWARD_WEIGHTS;
  const struct {
    const char *name;
    const void *address;
    int64_t count;
    bool needed, written;
  } all[] = {{"x", job->x, xs, !data, false},          {"y", job->y, ys, true, !data && !gradient},
             {"w", job->w, weights, !gradient, false}, {"dw", job->dw, weights, gradient, true},
             {"dx", job->dx, xs, data, true},          {"dy", job->dy, ys, data, false},
             {"hx", job->hx, states, false, false},    {"cx", job->cx, states, false, false},
             {"hy", job->hy, states, false, true},     {"cy", job->cy, states, false, true},
             {"dhx", job->dhx, states, false, true},   {"dcx", job->dcx, states, false, true},
             {"dhy", job->dhy, states, false, false},  {"dcy", job->dcy, states, false, false}};
  for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
    if (!all[i].address && !all[i].needed) continue;
    sim_tensor tensor = sim_rnn_flat(job, NULL, all[i].count);
    SIM_TRY(sim_bind(all[i].name, &tensor, all[i].address));
    for (size_t j = 0; all[i].written && j < sizeof all / sizeof *all; j++) {
      sim_tensor other = sim_rnn_flat(job, all[j].address, all[j].count);
      if (j != i && other.address) SIM_TRY(sim_check_apart(&tensor, &other));
    }
  }
  SIM_REQUIRE((uintptr_t)(gradient ? job->dw : job->w) % ALIGNMENT == 0,
              "the weights are not aligned to %d bytes", ALIGNMENT);
  return 0;
}

static int check_space(const char *name, const void *address, size_t bytes, size_t needed) {
  SIM_REQUIRE(bytes >= needed, "%s is too short", name);
  SIM_REQUIRE((uintptr_t)address % ALIGNMENT == 0, "%s is misaligned", name);
  return sim_device_range(name, address, bytes);
}

/* No list of what the persistent kernels take is published, so asking is fair. */
static int check_persistence(const sim_handle *handle, const sim_rnn_problem *problem) {
  const sim_network *network = &problem->network;
  if (network->algorithm == SIM_RNN_STANDARD) return 0;
  SIM_SUPPORTS(problem->rows == (int64_t)problem->steps * problem->batch,
               "persistent kernels need sequences of one length");
  if (handle->capability < 60) return SIM_ARCH_MISMATCH;
  if (network->type == SIM_DOUBLE || network->hidden > MOST_PERSISTENT_UNITS)
    return sim_unsupported("there is no persistent kernel for this network");
  return 0;
}

static uint64_t digest(const void *data, size_t bytes) {
  uint64_t sum = 0;
  for (size_t i = 0; data && i < bytes; i++) sum = sum * 1000003 + ((const uint8_t *)data)[i];
  return sum;
}

static uint64_t digest_rows(const sim_rnn_job *job, const void *address, int64_t width) {
  size_t bytes = (size_t)(job->problem.rows * width) * sim_type_size(job->problem.network.type);
  return digest(sim_bytes(address, bytes), bytes);
}

static bool has_right_device_lengths(const sim_rnn_job *job) {
  const sim_rnn_problem *problem = &job->problem;
  if (!job->device_lengths) return true;
  const int32_t *lengths = sim_bytes(job->device_lengths, (size_t)problem->batch * sizeof(int32_t));
  for (int t = 0; lengths && t < problem->steps; t++)
    for (int i = 0; i < problem->batch; i++)
      if ((lengths[i] > t) != (i < job->batch_sizes[t])) return false;
  return true;
}

static sim_reserve_header header_for(const sim_rnn_job *job) {
  const sim_rnn_problem *problem = &job->problem;
  return (sim_reserve_header){.problem = *problem,
                              .lengths =
                                  digest(job->batch_sizes, (size_t)problem->steps * sizeof(int)),
                              .outputs = digest_rows(job, job->y, sim_outputs(&problem->network)),
                              .last_pass = job->pass};
}

static const char *fault_in_order(const sim_rnn_job *job, const sim_reserve_header *header) {
  if (!has_right_device_lengths(job)) return "the lengths on the device are not the descriptor's";
  if (job->pass <= SIM_RNN_TRAINING) return NULL;
  sim_reserve_header wanted = header_for(job);
  if (header->last_pass != job->pass - 1) return "the reserve is not from the pass just before";
  if (memcmp(&header->problem, &wanted.problem, sizeof wanted.problem) != 0 ||
      header->lengths != wanted.lengths)
    return "the reserve is from another network or batch";
  return header->outputs == wanted.outputs ? NULL : "y is not what the training pass wrote";
}

static void run(const void *data) {
  const sim_rnn_job *job = data;
  bool training = job->pass != SIM_RNN_INFERENCE;
  size_t bytes = sim_rnn_reserve_bytes(&job->problem);
  sim_reserve_header *header = training ? sim_bytes(job->reserve, bytes) : sim_alloc(1, bytes);
  if (!header) return;
  const char *fault = fault_in_order(job, header);
  if (fault) {
    sim_driver()->violation(pass_names[job->pass], fault);
  } else {
    sim_compute_rnn(job, (double *)(header + 1));
    *header = header_for(job);
    if (training) sim_mark_written(job->reserve, bytes);
  }
  sim_scribble(job->workspace, job->workspace_bytes);
  if (!training) free(header);
}

static int read_dropout(const sim_dropout_desc *dropout, sim_rnn_job *job) {
  if (!dropout) return 0;
  SIM_TRY(sim_check(dropout, sim_dropout_kind));
  SIM_REQUIRE(dropout->set, "the dropout descriptor was never set");
  if (job->pass == SIM_RNN_INFERENCE || dropout->probability == 0) return 0;
  job->dropout = dropout->probability;
  job->dropout_states = dropout->states;
  return sim_check_dropout_states(dropout->states);
}

int sim_launch_rnn(const sim_handle *handle, const sim_rnn_desc *desc, const sim_rnn_job *job,
                   const int *batch_sizes) {
  const sim_rnn_problem *problem = &job->problem;
  bool training = job->pass != SIM_RNN_INFERENCE;
  SIM_TRY(check_tensors(job));
  SIM_TRY(check_space("the workspace", job->workspace, job->workspace_bytes,
                      sim_rnn_workspace_bytes(problem, training)));
  if (training)
    SIM_TRY(check_space("the reserve", job->reserve, job->reserve_bytes,
                        sim_rnn_reserve_bytes(problem)));
  SIM_TRY(check_persistence(handle, problem));

  size_t list_bytes = (size_t)problem->steps * sizeof(int);
  sim_rnn_job *whole = sim_alloc(1, sizeof *job + list_bytes);
  *whole = *job;
  memcpy(whole->batch_sizes, batch_sizes, list_bytes);
  whole->reduced_precision = problem->network.type == SIM_FLOAT &&
                             sim_reduces_float(handle->capability, problem->network.math);
  if (whole->reduced_precision) sim_driver()->count("reducedPrecision");
  int status = read_dropout(desc->dropout, whole);
  if (!status) status = sim_launch(handle, run, whole, sizeof *job + list_bytes);
  free(whole);
  return status;
}
