/* The calls of cuDNN 8 and 9, which take one descriptor for a whole batch of sequences. */
#include <stdlib.h>

#include "backends/cudnn/descriptors.h"
#include "backends/cudnn/rnn/model.h"

static cx_status configure(cx_stream_context *ctx, cx_rnn_model *model) {
  const cx_rnn_config *config = &model->config;
  const cx_rnn_network *network = &config->network;
  cx_rnn_modes modes = cx_rnn_modes_of(config);
  int projection_size = network->hidden_size; /* which means none */
  unsigned no_padding = 0;
  CX_TRY(CX_CUDNN(ctx->cudnn, SetRNNDescriptor_v8, model->rnn, config->algorithm, modes.cell,
                  CX_CUDNN_RNN_DOUBLE_BIAS, modes.direction, modes.input,
                  cx_data_type(config->type), modes.arithmetic, config->math, network->input_size,
                  network->hidden_size, projection_size, network->layers, model->dropout,
                  no_padding));
  return CX_CUDNN(ctx->cudnn, GetRNNWeightSpaceSize, ctx->handle, model->rnn, &model->weight_bytes);
}

static cx_status locate(cx_stream_context *ctx, const cx_rnn_model *model, void *base,
                        int pseudo_layer, int linear, void **matrix, void **bias) {
  const cx_cudnn *cudnn = ctx->cudnn;
  cx_tensor_desc shape;
  CX_TRY(CX_CUDNN(cudnn, CreateTensorDescriptor, &shape));
  cx_status status = CX_CUDNN(cudnn, GetRNNWeightParams, ctx->handle, model->rnn, pseudo_layer,
                              model->weight_bytes, base, linear, shape, matrix, shape, bias);
  CX_CUDNN_DESTROY(cudnn, DestroyTensorDescriptor, shape);
  return status;
}

static cx_status list_lengths(cx_stream_context *ctx, const cx_rnn_sequences *sequences,
                              cx_rnn_batch *batch) {
  size_t bytes = (size_t)sequences->count * sizeof(int32_t);
  batch->lengths = malloc(bytes);
  if (!batch->lengths) return cx_fail(CX_NO_MEMORY, "out of host memory");
  int length = sequences->steps;
  for (int i = 0; i < sequences->count; i++) {
    while (cx_rnn_batch_size(sequences, length - 1) <= i) length--;
    batch->lengths[i] = length;
  }
  if (ctx->cudnn->can.uploads_lengths) return CX_OK;
  CX_TRY(cx_stream_reserve(&ctx->stream, &batch->device_lengths, bytes));
  return CX_CUDA(MemcpyHtoDAsync, (uintptr_t)batch->device_lengths->data, batch->lengths, bytes,
                 ctx->stream.handle);
}

static cx_status describe_sequences(cx_stream_context *ctx, cx_type type,
                                    const cx_rnn_sequences *sequences, const int32_t *lengths,
                                    int width, cx_rnn_sequence_desc *side) {
  CX_TRY(CX_CUDNN(ctx->cudnn, CreateRNNDataDescriptor, &side->whole));
  return CX_CUDNN(ctx->cudnn, SetRNNDataDescriptor, side->whole, cx_data_type(type),
                  CX_CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED, sequences->steps, sequences->count,
                  width, lengths, NULL);
}

static cx_status describe(cx_stream_context *ctx, const cx_rnn_model *model,
                          const cx_rnn_sequences *sequences, cx_rnn_batch *batch) {
  const cx_rnn_network *network = &model->config.network;
  cx_type type = model->config.type;
  CX_TRY(list_lengths(ctx, sequences, batch));
  CX_TRY(describe_sequences(ctx, type, sequences, batch->lengths, network->input_size, &batch->x));
  CX_TRY(describe_sequences(ctx, type, sequences, batch->lengths, cx_rnn_output_size(network),
                            &batch->y));
  size_t no_reserve;
  CX_TRY(CX_CUDNN(ctx->cudnn, GetRNNTempSpaceSizes, ctx->handle, model->rnn,
                  CX_CUDNN_FWD_MODE_INFERENCE, batch->x.whole, &batch->inference_bytes,
                  &no_reserve));
  return CX_CUDNN(ctx->cudnn, GetRNNTempSpaceSizes, ctx->handle, model->rnn,
                  CX_CUDNN_FWD_MODE_TRAINING, batch->x.whole, &batch->training_bytes,
                  &batch->reserve_bytes);
}

static cx_status forward(cx_stream_context *ctx, const cx_rnn_launch *launch) {
  const cx_rnn *rnn = launch->rnn;
  const cx_rnn_batch *batch = launch->batch;
  cx_enum mode = rnn->reserve ? CX_CUDNN_FWD_MODE_TRAINING : CX_CUDNN_FWD_MODE_INFERENCE;
  return CX_CUDNN(ctx->cudnn, RNNForward, ctx->handle, launch->model->rnn, mode,
                  launch->device_lengths, batch->x.whole, rnn->x.data, batch->y.whole, rnn->y.data,
                  batch->state, rnn->hx.data, rnn->hy.data, batch->state, rnn->cx.data,
                  rnn->cy.data, launch->model->weight_bytes, launch->weights,
                  launch->workspace.bytes, launch->workspace.data, launch->reserve.bytes,
                  launch->reserve.data);
}

static cx_status backward_data(cx_stream_context *ctx, const cx_rnn_launch *launch) {
  const cx_rnn *rnn = launch->rnn;
  const cx_rnn_batch *batch = launch->batch;
  return CX_CUDNN(ctx->cudnn, RNNBackwardData_v8, ctx->handle, launch->model->rnn,
                  launch->device_lengths, batch->y.whole, rnn->y.data, rnn->dy.data, batch->x.whole,
                  rnn->dx.data, batch->state, rnn->hx.data, rnn->dhy.data, rnn->dhx.data,
                  batch->state, rnn->cx.data, rnn->dcy.data, rnn->dcx.data,
                  launch->model->weight_bytes, launch->weights, launch->workspace.bytes,
                  launch->workspace.data, launch->reserve.bytes, launch->reserve.data);
}

static cx_status backward_weights(cx_stream_context *ctx, const cx_rnn_launch *launch) {
  const cx_rnn *rnn = launch->rnn;
  const cx_rnn_batch *batch = launch->batch;
  return CX_CUDNN(ctx->cudnn, RNNBackwardWeights_v8, ctx->handle, launch->model->rnn,
                  CX_CUDNN_WGRAD_MODE_ADD, launch->device_lengths, batch->x.whole, rnn->x.data,
                  batch->state, rnn->hx.data, batch->y.whole, rnn->y.data,
                  launch->model->weight_bytes, launch->weights, launch->workspace.bytes,
                  launch->workspace.data, launch->reserve.bytes, launch->reserve.data);
}

const cx_rnn_api cx_rnn_api_v8 = {
    configure, locate, describe, {forward, backward_data, backward_weights}};
