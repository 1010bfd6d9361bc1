/* The calls of cuDNN 8 and 9, which take one descriptor for a whole batch of sequences. */
#include <stdlib.h>

#include "backends/cudnn/descriptors.h"
#include "backends/cudnn/rnn/model.h"

static cx_status configure(cx_lane *lane, cx_rnn_model *model) {
  const cx_rnn_recipe *recipe = &model->recipe;
  const cx_rnn_network *network = &recipe->network;
  cx_rnn_modes modes = cx_rnn_modes_of(recipe);
  int projection_size = network->hidden_size; /* which means none */
  unsigned no_padding = 0;
  CX_TRY(CX_CUDNN(lane->cudnn, SetRNNDescriptor_v8, model->rnn, recipe->algorithm, modes.cell,
                  CX_CUDNN_RNN_DOUBLE_BIAS, modes.direction, modes.input,
                  cx_data_type(recipe->type), modes.arithmetic, recipe->math, network->input_size,
                  network->hidden_size, projection_size, network->layers, model->dropout,
                  no_padding));
  return CX_CUDNN(lane->cudnn, GetRNNWeightSpaceSize, lane->handle, model->rnn,
                  &model->weight_bytes);
}

static cx_status locate(cx_lane *lane, const cx_rnn_model *model, void *base, int sweep, int part,
                        void **matrix, void **bias) {
  const cx_cudnn *cudnn = lane->cudnn;
  cx_tensor_desc shape;
  CX_TRY(CX_CUDNN(cudnn, CreateTensorDescriptor, &shape));
  cx_status status = CX_CUDNN(cudnn, GetRNNWeightParams, lane->handle, model->rnn, sweep,
                              model->weight_bytes, base, part, shape, matrix, shape, bias);
  cudnn->DestroyTensorDescriptor(shape);
  return status;
}

static cx_status list_lengths(cx_lane *lane, const cx_rnn_sequences *sequences,
                              cx_rnn_batch *batch) {
  size_t bytes = (size_t)sequences->count * sizeof(int32_t);
  batch->lengths = malloc(bytes);
  if (!batch->lengths) return cx_fail(CX_NO_MEMORY, "out of host memory");
  int length = sequences->steps;
  for (int i = 0; i < sequences->count; i++) {
    while (cx_rnn_alive(sequences, length - 1) <= i) length--;
    batch->lengths[i] = length;
  }
  if (lane->cudnn->can.uploads_lengths) return CX_OK;
  CX_TRY(cx_rnn_grow(lane, &batch->device_lengths, bytes));
  return CX_DRIVER(lane->driver, MemcpyHtoDAsync, (uintptr_t)batch->device_lengths.data,
                   batch->lengths, bytes, lane->stream);
}

static cx_status describe_stream(cx_lane *lane, cx_type type, const cx_rnn_sequences *sequences,
                                 const int32_t *lengths, int width, cx_rnn_stream *stream) {
  CX_TRY(CX_CUDNN(lane->cudnn, CreateRNNDataDescriptor, &stream->whole));
  return CX_CUDNN(lane->cudnn, SetRNNDataDescriptor, stream->whole, cx_data_type(type),
                  CX_CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED, sequences->steps, sequences->count,
                  width, lengths, NULL);
}

static cx_status describe(cx_lane *lane, const cx_rnn_model *model,
                          const cx_rnn_sequences *sequences, cx_rnn_batch *batch) {
  const cx_rnn_network *network = &model->recipe.network;
  cx_type type = model->recipe.type;
  CX_TRY(list_lengths(lane, sequences, batch));
  CX_TRY(describe_stream(lane, type, sequences, batch->lengths, network->input_size, &batch->x));
  CX_TRY(describe_stream(lane, type, sequences, batch->lengths, cx_rnn_output_size(network),
                         &batch->y));
  size_t no_reserve;
  CX_TRY(CX_CUDNN(lane->cudnn, GetRNNTempSpaceSizes, lane->handle, model->rnn,
                  CX_CUDNN_FWD_MODE_INFERENCE, batch->x.whole, &batch->inference_bytes,
                  &no_reserve));
  return CX_CUDNN(lane->cudnn, GetRNNTempSpaceSizes, lane->handle, model->rnn,
                  CX_CUDNN_FWD_MODE_TRAINING, batch->x.whole, &batch->training_bytes,
                  &batch->reserve_bytes);
}

static cx_status forward(cx_lane *lane, const cx_rnn_launch *launch) {
  const cx_rnn *rnn = launch->rnn;
  const cx_rnn_batch *batch = launch->batch;
  cx_enum mode = rnn->reserve ? CX_CUDNN_FWD_MODE_TRAINING : CX_CUDNN_FWD_MODE_INFERENCE;
  return CX_CUDNN(lane->cudnn, RNNForward, lane->handle, launch->model->rnn, mode,
                  batch->device_lengths.data, batch->x.whole, rnn->x.data, batch->y.whole,
                  rnn->y.data, batch->state, rnn->hx.data, rnn->hy.data, batch->state, rnn->cx.data,
                  rnn->cy.data, launch->model->weight_bytes, launch->weights,
                  launch->workspace.bytes, launch->workspace.data, launch->reserve.bytes,
                  launch->reserve.data);
}

static cx_status backward_data(cx_lane *lane, const cx_rnn_launch *launch) {
  const cx_rnn *rnn = launch->rnn;
  const cx_rnn_batch *batch = launch->batch;
  return CX_CUDNN(lane->cudnn, RNNBackwardData_v8, lane->handle, launch->model->rnn,
                  batch->device_lengths.data, batch->y.whole, rnn->y.data, rnn->dy.data,
                  batch->x.whole, rnn->dx.data, batch->state, rnn->hx.data, rnn->dhy.data,
                  rnn->dhx.data, batch->state, rnn->cx.data, rnn->dcy.data, rnn->dcx.data,
                  launch->model->weight_bytes, launch->weights, launch->workspace.bytes,
                  launch->workspace.data, launch->reserve.bytes, launch->reserve.data);
}

static cx_status backward_weights(cx_lane *lane, const cx_rnn_launch *launch) {
  const cx_rnn *rnn = launch->rnn;
  const cx_rnn_batch *batch = launch->batch;
  return CX_CUDNN(lane->cudnn, RNNBackwardWeights_v8, lane->handle, launch->model->rnn,
                  CX_CUDNN_WGRAD_MODE_ADD, batch->device_lengths.data, batch->x.whole, rnn->x.data,
                  batch->state, rnn->hx.data, batch->y.whole, rnn->y.data,
                  launch->model->weight_bytes, launch->weights, launch->workspace.bytes,
                  launch->workspace.data, launch->reserve.bytes, launch->reserve.data);
}

const cx_rnn_calls cx_whole_rnn_calls = {
    configure, locate, describe, {forward, backward_data, backward_weights}};
