/* The descriptors of a batch of sequences, cached by every one of its lengths. */
#include <stdlib.h>
#include <string.h>

#include "backends/cudnn/descriptors.h"
#include "backends/cudnn/rnn/model.h"

typedef struct {
  char kind[12]; /* keeps these keys apart from the cache's others */
  cx_rnn_config config;
  int steps, count;
  int batch_sizes[];
} batch_key;

cx_status cx_rnn_create_tensor(cx_stream_context *ctx, cx_type type, const int size[3],
                               cx_tensor_desc *tensor) {
  const int stride[] = {size[1] * size[2], size[2], 1};
  CX_TRY(CX_CUDNN(ctx->cudnn, CreateTensorDescriptor, tensor));
  return CX_CUDNN(ctx->cudnn, SetTensorNdDescriptor, *tensor, cx_data_type(type), 3, size, stride);
}

static void release_sequences(const cx_cudnn *cudnn, const cx_rnn_sequence_desc *side, int steps) {
  if (side->whole) CX_CUDNN_DESTROY(cudnn, DestroyRNNDataDescriptor, side->whole);
  for (int t = 0; side->steps && t < steps && side->steps[t]; t++)
    if (t == 0 || side->steps[t] != side->steps[t - 1])
      CX_CUDNN_DESTROY(cudnn, DestroyTensorDescriptor, side->steps[t]);
  free(side->steps);
}

static void release_batch(void *owner, void *value) {
  cx_stream_context *ctx = owner;
  cx_rnn_batch *batch = value;
  release_sequences(ctx->cudnn, &batch->x, batch->steps);
  release_sequences(ctx->cudnn, &batch->y, batch->steps);
  if (batch->state) CX_CUDNN_DESTROY(ctx->cudnn, DestroyTensorDescriptor, batch->state);
  ctx->epoch += batch->device_lengths != NULL;
  cx_free(batch->device_lengths);
  free(batch->lengths);
  free(batch);
}

static cx_status create_batch(cx_stream_context *ctx, const cx_rnn_model *model,
                              const cx_rnn_sequences *sequences, cx_rnn_batch **made) {
  const cx_rnn_network *network = &model->config.network;
  cx_rnn_batch *batch = calloc(1, sizeof *batch);
  if (!batch) return cx_fail(CX_NO_MEMORY, "out of host memory");
  batch->steps = sequences->steps;
  const int size[] = {cx_rnn_pseudo_layers(network), sequences->count, network->hidden_size};
  cx_status status = cx_rnn_create_tensor(ctx, model->config.type, size, &batch->state);
  if (status == CX_OK) status = cx_rnn_api_of(ctx)->describe(ctx, model, sequences, batch);
  if (status == CX_OK)
    *made = batch;
  else
    release_batch(ctx, batch);
  return status;
}

cx_status cx_rnn_find_batch(cx_stream_context *ctx, const cx_rnn_model *model,
                            const cx_rnn_sequences *sequences, cx_rnn_batch **batch) {
  size_t list_bytes = sequences->batch_sizes ? (size_t)sequences->steps * sizeof(int) : 0;
  size_t key_bytes = sizeof(batch_key) + list_bytes;
  batch_key *key = malloc(key_bytes);
  if (!key) return cx_fail(CX_NO_MEMORY, "out of host memory");
  *key = (batch_key){"sequences", model->config, sequences->steps, sequences->count};
  key->config.dropout = model->config.dropout > 0 ? 1 : 0; /* no size depends on how much */
  if (sequences->batch_sizes) memcpy(key->batch_sizes, sequences->batch_sizes, list_bytes);

  cx_status status = CX_OK;
  *batch = cx_cache_find(&ctx->descriptors, key, key_bytes);
  if (!*batch) {
    status = create_batch(ctx, model, sequences, batch);
    if (status == CX_OK)
      status = cx_cache_add(&ctx->descriptors, key, key_bytes, *batch, release_batch);
  }
  free(key);
  return status;
}
