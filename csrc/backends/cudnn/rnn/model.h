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
} cx_rnn_recipe;

/* A stretch of weights, in elements, and where it starts in each layout. */
typedef struct {
  int64_t classic, native, count;
} cx_rnn_stretch;

/* A network as cuDNN knows it. */
typedef struct {
  cx_rnn_recipe recipe;
  bool refused; /* a persistent network that cuDNN would not run */
  cx_rnn_desc rnn;
  cx_dropout_desc dropout;
  size_t weight_bytes;
  cx_filter_desc weights; /* this and one_step serve the stepwise calls only */
  cx_tensor_desc one_step;
  cx_rnn_stretch *stretches;
  int stretch_count;
} cx_rnn_model;

/* The input or the output of a batch, in the form that the family of calls takes. */
typedef struct {
  cx_rnn_data_desc whole;
  cx_tensor_desc *steps; /* neighbours of one size are one descriptor */
} cx_rnn_stream;

/* One batch of sequences, described for one model. */
typedef struct {
  int steps;
  cx_rnn_stream x, y;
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
  cx_status (*configure)(cx_lane *lane, cx_rnn_model *model);
  /* Where cuDNN would look for one part, in weights that start at `base`. */
  cx_status (*locate)(cx_lane *lane, const cx_rnn_model *model, void *base, int sweep, int part,
                      void **matrix, void **bias);
  /* Fills the batch's streams and sizes. What it leaves behind on failure is released. */
  cx_status (*describe)(cx_lane *lane, const cx_rnn_model *model, const cx_rnn_sequences *sequences,
                        cx_rnn_batch *batch);
  cx_status (*launch[3])(cx_lane *lane, const cx_rnn_launch *launch); /* by pass */
} cx_rnn_calls;

extern const cx_rnn_calls cx_stepwise_rnn_calls, cx_whole_rnn_calls;

static inline const cx_rnn_calls *cx_rnn_calls_of(const cx_lane *lane) {
  return lane->cudnn->can.whole_sequences ? &cx_whole_rnn_calls : &cx_stepwise_rnn_calls;
}

/* Both are cached in the lane, and last until the operation ends. */
cx_status cx_rnn_find_model(cx_lane *lane, const cx_rnn *rnn, cx_rnn_model **model);
cx_status cx_rnn_find_batch(cx_lane *lane, const cx_rnn_model *model,
                            const cx_rnn_sequences *sequences, cx_rnn_batch **batch);

cx_status cx_rnn_create_dropout(cx_lane *lane, cx_rnn_model *model);
void cx_rnn_release_dropout(cx_lane *lane, cx_rnn_model *model);
/* Seeds the generator if that is due, and notes its states in the pass's reserve, which has room.
 * Allocate nothing between this and the pass: a finalizer could move the generator on. */
cx_status cx_rnn_prepare_masks(cx_lane *lane, const cx_rnn_model *model, const cx_rnn *rnn);
/* Whatever happens to the generator between these two is undone. Its states wait in `spare`. */
cx_status cx_rnn_borrow_generator(cx_lane *lane, void *spare, cx_generator *before);
cx_status cx_rnn_return_generator(cx_lane *lane, const cx_generator *before);

static inline cx_status cx_rnn_copy(cx_lane *lane, void *to, const void *from, size_t bytes) {
  return CX_DRIVER(lane->driver, MemcpyDtoDAsync, (uintptr_t)to, (uintptr_t)from, bytes,
                   lane->stream);
}

/* A contiguous 3-D descriptor, which the caller destroys even after a failure. */
cx_status cx_rnn_create_tensor(cx_lane *lane, cx_type type, const int size[3],
                               cx_tensor_desc *tensor);

/* The recipe's choices as cuDNN numbers them. */
typedef struct {
  cx_enum cell, input, direction, arithmetic;
} cx_rnn_modes;

cx_rnn_modes cx_rnn_modes_of(const cx_rnn_recipe *recipe);

cx_status cx_gpu_recur(cx_lane *lane, cx_rnn *rnn);

#endif
