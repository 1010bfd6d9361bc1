/* Recurrent networks in cuDNN: what is cached for them, and the two families of calls. */
#ifndef CX_BACKENDS_CUDNN_RNN_MODEL_H
#define CX_BACKENDS_CUDNN_RNN_MODEL_H

#include "backends/cudnn/operations.h"

/* A key, so it has no padding. */
typedef struct {
  cx_rnn_network network;
  cx_type type;
  float dropout;
  cx_enum algorithm, math;
} cx_rnn_config;

/* A range of weights, in elements, and where it starts in each layout. */
typedef struct {
  int64_t classic, native, count;
} cx_rnn_range;

/* A network as cuDNN knows it. */
typedef struct {
  cx_rnn_config config;
  bool refused; /* a persistent network that cuDNN would not run */
  cx_rnn_desc rnn;
  cx_dropout_desc dropout;
  size_t weight_bytes;
  cx_filter_desc weights; /* this and one_step serve cuDNN 5 to 7 only */
  cx_tensor_desc one_step;
  cx_rnn_range *ranges;
  int range_count;
} cx_rnn_model;

/* The input or the output of a batch, in the form that the family of calls takes. */
typedef struct {
  cx_rnn_data_desc whole;
  cx_tensor_desc *steps; /* neighbours of one size are one descriptor */
} cx_rnn_sequence_desc;

/* One batch of sequences, described for one model. */
typedef struct {
  int steps;
  cx_rnn_sequence_desc x, y;
  cx_tensor_desc state;
  int32_t *lengths;
  cx_block *device_lengths; /* NULL where cuDNN needs none */
  size_t inference_bytes, training_bytes, reserve_bytes;
} cx_rnn_batch;

typedef struct {
  void *data;
  size_t bytes;
} cx_memory;

typedef struct {
  const cx_rnn *rnn;
  cx_rnn_model *model;
  cx_rnn_batch *batch;
  void *weights; /* in cuDNN's layout; for the filter pass, their gradient */
  void *device_lengths;
  cx_memory workspace, reserve;
} cx_rnn_launch;

typedef struct {
  /* Sets the model's RNN descriptor and weight_bytes. */
  cx_status (*configure)(cx_stream_context *ctx, cx_rnn_model *model);
  /* Where cuDNN would look for one linear layer, in weights that start at `base`. */
  cx_status (*locate)(cx_stream_context *ctx, const cx_rnn_model *model, void *base,
                      int pseudo_layer, int linear, void **matrix, void **bias);
  /* Fills the batch's descriptors and sizes. What it leaves behind on failure is released. */
  cx_status (*describe)(cx_stream_context *ctx, const cx_rnn_model *model,
                        const cx_rnn_sequences *sequences, cx_rnn_batch *batch);
  cx_status (*launch[3])(cx_stream_context *ctx, const cx_rnn_launch *launch); /* by pass */
} cx_rnn_api;

extern const cx_rnn_api cx_rnn_api_v5, cx_rnn_api_v8;

static inline const cx_rnn_api *cx_rnn_api_of(const cx_stream_context *ctx) {
  return ctx->cudnn->can.rnn_api_v8 ? &cx_rnn_api_v8 : &cx_rnn_api_v5;
}

/* Both are cached in the stream context, and last until the operation ends. */
cx_status cx_rnn_find_model(cx_stream_context *ctx, const cx_rnn *rnn, cx_rnn_model **model);
cx_status cx_rnn_find_batch(cx_stream_context *ctx, const cx_rnn_model *model,
                            const cx_rnn_sequences *sequences, cx_rnn_batch **batch);

cx_status cx_rnn_create_dropout(cx_stream_context *ctx, cx_rnn_model *model);
void cx_rnn_release_dropout(cx_stream_context *ctx, cx_rnn_model *model);
/* Seeds the generator if that is due, and saves its states in the pass's reserve. */
cx_status cx_rnn_prepare_masks(cx_stream_context *ctx, const cx_rnn_model *model,
                               const cx_rnn *rnn);

/* Whatever happens to the generator between these two is undone. */
typedef struct {
  void *states;
  uint64_t seeding;
} cx_saved_generator;

cx_status cx_rnn_save_generator(cx_stream_context *ctx, cx_saved_generator *saved);
cx_status cx_rnn_restore_generator(cx_stream_context *ctx, const cx_saved_generator *saved);

/* A contiguous 3-D descriptor, which the caller destroys even after a failure. */
cx_status cx_rnn_create_tensor(cx_stream_context *ctx, cx_type type, const int size[3],
                               cx_tensor_desc *tensor);

/* The config's choices as cuDNN numbers them. */
typedef struct {
  cx_enum cell, input, direction, arithmetic;
} cx_rnn_modes;

cx_rnn_modes cx_rnn_modes_of(const cx_rnn_config *config);

#endif
