/* A network's cuDNN descriptors, and the map from the classic layout to cuDNN's own. */
#include <stdlib.h>

#include "backends/cudnn/descriptors.h"
#include "backends/cudnn/rnn/model.h"

cx_rnn_modes cx_rnn_modes_of(const cx_rnn_config *config) {
  static const cx_enum cells[] = {[CX_RELU_CELL] = CX_CUDNN_RNN_RELU,
                                  [CX_TANH_CELL] = CX_CUDNN_RNN_TANH,
                                  [CX_LSTM_CELL] = CX_CUDNN_LSTM,
                                  [CX_GRU_CELL] = CX_CUDNN_GRU};
  const cx_rnn_network *network = &config->network;
  return (cx_rnn_modes){
      .cell = cells[network->cell],
      .input = network->input == CX_LINEAR_INPUT ? CX_CUDNN_LINEAR_INPUT : CX_CUDNN_SKIP_INPUT,
      .direction = network->directions == 2 ? CX_CUDNN_BIDIRECTIONAL : CX_CUDNN_UNIDIRECTIONAL,
      .arithmetic = config->type == CX_DOUBLE ? CX_CUDNN_DATA_DOUBLE : CX_CUDNN_DATA_FLOAT};
}

static cx_status add_range(cx_rnn_model *model, const void *base, const void *address,
                           int64_t classic, int64_t count) {
  size_t element = cx_type_bytes(model->config.type);
  uintptr_t offset = (uintptr_t)address - (uintptr_t)base;
  if (offset > model->weight_bytes || (size_t)count * element > model->weight_bytes - offset)
    return cx_fail(CX_FAILED, "cuDNN puts part of an RNN's weights outside their %zu bytes",
                   model->weight_bytes);
  model->ranges[model->range_count++] = (cx_rnn_range){classic, (int64_t)(offset / element), count};
  return CX_OK;
}

static int by_classic_offset(const void *a, const void *b) {
  int64_t first = ((const cx_rnn_range *)a)->classic;
  int64_t second = ((const cx_rnn_range *)b)->classic;
  return (first > second) - (first < second);
}

static void join_ranges(cx_rnn_model *model) {
  qsort(model->ranges, (size_t)model->range_count, sizeof(cx_rnn_range), by_classic_offset);
  cx_rnn_range *last = model->ranges;
  for (int i = 1; i < model->range_count; i++) {
    cx_rnn_range next = model->ranges[i];
    if (next.classic == last->classic + last->count && next.native == last->native + last->count)
      last->count += next.count;
    else
      *++last = next;
  }
  model->range_count = (int)(last - model->ranges) + 1;
}

static cx_status map_weights(cx_stream_context *ctx, cx_rnn_model *model) {
  const cx_rnn_network *network = &model->config.network;
  int pseudo_layers = cx_rnn_pseudo_layers(network), linears = 2 * cx_rnn_gates(network);
  int64_t hidden = network->hidden_size;
  model->ranges = calloc((size_t)pseudo_layers * (size_t)linears * 2, sizeof(cx_rnn_range));
  if (!model->ranges) return cx_fail(CX_NO_MEMORY, "out of host memory");
  /* cuDNN answers with addresses, so it needs some memory that could hold the weights. */
  cx_scratch_mark mark = ctx->stream.scratch;
  void *base;
  CX_TRY(cx_scratch(&ctx->stream, model->weight_bytes, &base));
  for (int i = 0; i < pseudo_layers * linears; i++) {
    cx_rnn_linear_layer linear = cx_rnn_find_linear_layer(network, i / linears, i % linears);
    void *matrix = NULL, *bias = NULL;
    CX_TRY(cx_rnn_api_of(ctx)->locate(ctx, model, base, i / linears, i % linears, &matrix, &bias));
    if (linear.columns)
      CX_TRY(add_range(model, base, matrix, linear.matrix, hidden * linear.columns));
    CX_TRY(add_range(model, base, bias, linear.bias, hidden));
  }
  cx_release_scratch(&ctx->stream, mark);
  join_ranges(model);
  return CX_OK;
}

static cx_status create_model(cx_stream_context *ctx, const void *key, void **made) {
  cx_rnn_model *model = *made = calloc(1, sizeof *model);
  if (!model) return cx_fail(CX_NO_MEMORY, "out of host memory");
  model->config = *(const cx_rnn_config *)key;
  CX_TRY(cx_rnn_create_dropout(ctx, model));
  CX_TRY(CX_CUDNN(ctx->cudnn, CreateRNNDescriptor, &model->rnn));
  cx_status status = cx_rnn_api_of(ctx)->configure(ctx, model);
  if (status == CX_OK) return map_weights(ctx, model);
  model->refused = model->config.algorithm != CX_CUDNN_RNN_ALGO_STANDARD;
  return model->refused ? CX_OK : status;
}

static void release_model(void *owner, void *value) {
  cx_stream_context *ctx = owner;
  cx_rnn_model *model = value;
  if (model->one_step) CX_CUDNN_DESTROY(ctx->cudnn, DestroyTensorDescriptor, model->one_step);
  if (model->weights) CX_CUDNN_DESTROY(ctx->cudnn, DestroyFilterDescriptor, model->weights);
  if (model->rnn) CX_CUDNN_DESTROY(ctx->cudnn, DestroyRNNDescriptor, model->rnn);
  cx_rnn_release_dropout(ctx, model);
  free(model->ranges);
  free(model);
}

cx_status cx_rnn_find_model(cx_stream_context *ctx, const cx_rnn *rnn, cx_rnn_model **model) {
  static const cx_descriptor_kind kind = {sizeof(cx_rnn_config), create_model, release_model};
  cx_rnn_config config = {.network = rnn->network,
                          .type = rnn->x.type,
                          .dropout = rnn->options.dropout,
                          .algorithm = rnn->options.persistent ? CX_CUDNN_RNN_ALGO_PERSIST_STATIC
                                                               : CX_CUDNN_RNN_ALGO_STANDARD,
                          .math = cx_math_type(ctx, rnn->x.type, rnn->options.allow_tf32)};
  void *found;
  CX_TRY(cx_describe(ctx, &kind, &config, &found));
  *model = found;
  return CX_OK;
}
