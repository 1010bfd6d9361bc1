/* The calls of cuDNN 5 to 7, which take a tensor descriptor for each step. */
#include <stdlib.h>

#include "backends/cudnn/descriptors.h"
#include "backends/cudnn/rnn/model.h"

static cx_status set_network(cx_stream_context *ctx, const cx_rnn_model *model) {
  const cx_cudnn *cudnn = ctx->cudnn;
  const cx_rnn_network *network = &model->config.network;
  cx_rnn_modes modes = cx_rnn_modes_of(&model->config);
  if (!cudnn->can.rnn_arithmetic) modes.arithmetic = cx_data_type(model->config.type);
  if (!cudnn->can.rnn_algorithms)
    return CX_CUDNN(cudnn, SetRNNDescriptor, model->rnn, network->hidden_size, network->layers,
                    model->dropout, modes.input, modes.direction, modes.cell, modes.arithmetic);
  CX_TRY(CX_CUDNN(cudnn, SetRNNDescriptor_v6, ctx->handle, model->rnn, network->hidden_size,
                  network->layers, model->dropout, modes.input, modes.direction, modes.cell,
                  model->config.algorithm, modes.arithmetic));
  if (!cudnn->can.math_types) return CX_OK;
  return CX_CUDNN(cudnn, SetRNNMatrixMathType, model->rnn, model->config.math);
}

static cx_status configure(cx_stream_context *ctx, cx_rnn_model *model) {
  const cx_cudnn *cudnn = ctx->cudnn;
  cx_type type = model->config.type;
  CX_TRY(set_network(ctx, model));
  const int step_size[] = {1, model->config.network.input_size, 1};
  CX_TRY(cx_rnn_create_tensor(ctx, type, step_size, &model->one_step));
  CX_TRY(CX_CUDNN(cudnn, GetRNNParamsSize, ctx->handle, model->rnn, model->one_step,
                  &model->weight_bytes, cx_data_type(type)));
  const int weight_size[] = {(int)(model->weight_bytes / cx_type_bytes(type)), 1, 1};
  CX_TRY(CX_CUDNN(cudnn, CreateFilterDescriptor, &model->weights));
  return CX_CUDNN(cudnn, SetFilterNdDescriptor, model->weights, cx_data_type(type),
                  CX_CUDNN_TENSOR_NCHW, 3, weight_size);
}

static cx_status locate(cx_stream_context *ctx, const cx_rnn_model *model, void *base,
                        int pseudo_layer, int linear, void **matrix, void **bias) {
  const cx_cudnn *cudnn = ctx->cudnn;
  cx_filter_desc shape;
  CX_TRY(CX_CUDNN(cudnn, CreateFilterDescriptor, &shape));
  cx_status status =
      CX_CUDNN(cudnn, GetRNNLinLayerMatrixParams, ctx->handle, model->rnn, pseudo_layer,
               model->one_step, model->weights, base, linear, shape, matrix);
  if (status == CX_OK)
    status = CX_CUDNN(cudnn, GetRNNLinLayerBiasParams, ctx->handle, model->rnn, pseudo_layer,
                      model->one_step, model->weights, base, linear, shape, bias);
  CX_CUDNN_DESTROY(cudnn, DestroyFilterDescriptor, shape);
  return status;
}

static cx_status describe_sequences(cx_stream_context *ctx, cx_type type,
                                    const cx_rnn_sequences *sequences, int width,
                                    cx_rnn_sequence_desc *side) {
  side->steps = calloc((size_t)sequences->steps, sizeof(cx_tensor_desc));
  if (!side->steps) return cx_fail(CX_NO_MEMORY, "out of host memory");
  for (int t = 0; t < sequences->steps; t++) {
    const int size[] = {cx_rnn_batch_size(sequences, t), width, 1};
    if (t > 0 && size[0] == cx_rnn_batch_size(sequences, t - 1))
      side->steps[t] = side->steps[t - 1];
    else
      CX_TRY(cx_rnn_create_tensor(ctx, type, size, &side->steps[t]));
  }
  return CX_OK;
}

static cx_status describe(cx_stream_context *ctx, const cx_rnn_model *model,
                          const cx_rnn_sequences *sequences, cx_rnn_batch *batch) {
  const cx_rnn_network *network = &model->config.network;
  cx_type type = model->config.type;
  CX_TRY(describe_sequences(ctx, type, sequences, network->input_size, &batch->x));
  CX_TRY(describe_sequences(ctx, type, sequences, cx_rnn_output_size(network), &batch->y));
  CX_TRY(CX_CUDNN(ctx->cudnn, GetRNNWorkspaceSize, ctx->handle, model->rnn, batch->steps,
                  batch->x.steps, &batch->training_bytes));
  batch->inference_bytes = batch->training_bytes;
  return CX_CUDNN(ctx->cudnn, GetRNNTrainingReserveSize, ctx->handle, model->rnn, batch->steps,
                  batch->x.steps, &batch->reserve_bytes);
}

static cx_status forward(cx_stream_context *ctx, const cx_rnn_launch *launch) {
  const cx_rnn *rnn = launch->rnn;
  const cx_rnn_batch *batch = launch->batch;
  cx_tensor_desc state = batch->state;
  if (!rnn->reserve)
    return CX_CUDNN(ctx->cudnn, RNNForwardInference, ctx->handle, launch->model->rnn, batch->steps,
                    batch->x.steps, rnn->x.data, state, rnn->hx.data, state, rnn->cx.data,
                    launch->model->weights, launch->weights, batch->y.steps, rnn->y.data, state,
                    rnn->hy.data, state, rnn->cy.data, launch->workspace.data,
                    launch->workspace.bytes);
  return CX_CUDNN(ctx->cudnn, RNNForwardTraining, ctx->handle, launch->model->rnn, batch->steps,
                  batch->x.steps, rnn->x.data, state, rnn->hx.data, state, rnn->cx.data,
                  launch->model->weights, launch->weights, batch->y.steps, rnn->y.data, state,
                  rnn->hy.data, state, rnn->cy.data, launch->workspace.data,
                  launch->workspace.bytes, launch->reserve.data, launch->reserve.bytes);
}

static cx_status backward_data(cx_stream_context *ctx, const cx_rnn_launch *launch) {
  const cx_rnn *rnn = launch->rnn;
  const cx_rnn_batch *batch = launch->batch;
  cx_tensor_desc state = batch->state;
  return CX_CUDNN(ctx->cudnn, RNNBackwardData, ctx->handle, launch->model->rnn, batch->steps,
                  batch->y.steps, rnn->y.data, batch->y.steps, rnn->dy.data, state, rnn->dhy.data,
                  state, rnn->dcy.data, launch->model->weights, launch->weights, state,
                  rnn->hx.data, state, rnn->cx.data, batch->x.steps, rnn->dx.data, state,
                  rnn->dhx.data, state, rnn->dcx.data, launch->workspace.data,
                  launch->workspace.bytes, launch->reserve.data, launch->reserve.bytes);
}

static cx_status backward_weights(cx_stream_context *ctx, const cx_rnn_launch *launch) {
  const cx_rnn *rnn = launch->rnn;
  const cx_rnn_batch *batch = launch->batch;
  return CX_CUDNN(ctx->cudnn, RNNBackwardWeights, ctx->handle, launch->model->rnn, batch->steps,
                  batch->x.steps, rnn->x.data, batch->state, rnn->hx.data, batch->y.steps,
                  rnn->y.data, launch->workspace.data, launch->workspace.bytes,
                  launch->model->weights, launch->weights, launch->reserve.data,
                  launch->reserve.bytes);
}

const cx_rnn_api cx_rnn_api_v5 = {
    configure, locate, describe, {forward, backward_data, backward_weights}};
