/* Recurrent networks in cuDNN: what is cached for them, and the two families of calls. */
#ifndef CX_BACKENDS_CUDNN_RNN_MODEL_H
#define CX_BACKENDS_CUDNN_RNN_MODEL_H

#include "backends/rnn.h"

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
  cx_filter_desc weights; /* this and one_step serve the stepwise calls only */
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
  cx_memory device_lengths;
  size_t inference_bytes, training_bytes, reserve_bytes;
} cx_rnn_batch;

typedef struct {
  const cx_rnn *rnn;
  cx_rnn_model *model;
  cx_rnn_batch *batch;
  void *weights; /* in cuDNN's layout; for the filter pass, their gradient */
  cx_memory workspace, reserve;
} cx_rnn_launch;

typedef struct {
  /* Sets the model's RNN descriptor and weight_bytes. */
  cx_status (*configure)(cx_stream_context *ctx, cx_rnn_model *model);
  /* Where cuDNN would look for one part, in weights that start at `base`. */
  cx_status (*locate)(cx_stream_context *ctx, const cx_rnn_model *model, void *base,
                      int pseudo_layer, int part, void **matrix, void **bias);
  /* Fills the batch's streams and sizes. What it leaves behind on failure is released. */
  cx_status (*describe)(cx_stream_context *ctx, const cx_rnn_model *model,
                        const cx_rnn_sequences *sequences, cx_rnn_batch *batch);
  cx_status (*launch[3])(cx_stream_context *ctx, const cx_rnn_launch *launch); /* by pass */
} cx_rnn_api;

extern const cx_rnn_api cx_rnn_api_v5, cx_rnn_api_v8;

static inline const cx_rnn_api *cx_rnn_api_of(const cx_stream_context *ctx) {
  return ctx->cudnn->can.rnn_api_v8 ? &cx_rnn_api_v8 : &cx_rnn_api_v5;
}

/* Both are cached in the ctx, and last until the operation ends. */
cx_status cx_rnn_find_model(cx_stream_context *ctx, const cx_rnn *rnn, cx_rnn_model **model);
cx_status cx_rnn_find_batch(cx_stream_context *ctx, const cx_rnn_model *model,
                            const cx_rnn_sequences *sequences, cx_rnn_batch **batch);

cx_status cx_rnn_create_dropout(cx_stream_context *ctx, cx_rnn_model *model);
void cx_rnn_release_dropout(cx_stream_context *ctx, cx_rnn_model *model);
/* Seeds the generator if that is due, and notes its states in the pass's reserve, which has room.
 * Allocate nothing between this and the pass: a finalizer could move the generator on. */
cx_status cx_rnn_prepare_masks(cx_stream_context *ctx, const cx_rnn_model *model,
                               const cx_rnn *rnn);
/* Whatever happens to the generator between these two is undone. Its states wait in `spare`. */
cx_status cx_rnn_borrow_generator(cx_stream_context *ctx, void *spare, cx_generator *before);
cx_status cx_rnn_return_generator(cx_stream_context *ctx, const cx_generator *before);

static inline cx_status cx_rnn_copy(cx_stream_context *ctx, void *to, const void *from,
                                    size_t bytes) {
  return CX_DRIVER(ctx->driver, MemcpyDtoDAsync, (uintptr_t)to, (uintptr_t)from, bytes,
                   ctx->stream);
}

/* A contiguous 3-D descriptor, which the caller destroys even after a failure. */
cx_status cx_rnn_create_tensor(cx_stream_context *ctx, cx_type type, const int size[3],
                               cx_tensor_desc *tensor);

/* The config's choices as cuDNN numbers them. */
typedef struct {
  cx_enum cell, input, direction, arithmetic;
} cx_rnn_modes;

cx_rnn_modes cx_rnn_modes_of(const cx_rnn_config *config);

cx_status cx_cudnn_rnn(cx_stream_context *ctx, cx_rnn *rnn);

#endif
