/* Recurrent networks. x is steps x sequences x inputs, or rows x inputs when it is packed. */
#ifndef CX_OPS_RNN_H
#define CX_OPS_RNN_H

#include "backends/rnn.h"
#include "ops/context.h"

typedef enum {
  CX_RNN_IDLE, /* the last forward pass was not for training, or failed */
  CX_RNN_AFTER_FORWARD,
  CX_RNN_AFTER_DATA,
  CX_RNN_SPENT /* the reserve must be refilled before another backward pass */
} cx_rnn_stage;

/* What one module keeps between a training forward pass and its backward ones. Ready when zeroed.
 */
typedef struct {
  cx_rnn_stage stage;
  cx_rnn_reserve reserve;
  cx_rnn_network network;
  cx_rnn_options options;
  cx_view input; /* for its type, device and sizes only */
  uint64_t lengths_digest;
  /* A host copy of dy, dhy and dcy after the data pass; NULL if it was promised the same. */
  cx_block *gradients;
} cx_rnn_step;

void cx_rnn_release_step(cx_rnn_step *step);

cx_status cx_rnn_check_network(const cx_rnn_network *network);
/* Settles which layout weights of this length have, or fails if it is none of the network's. */
cx_status cx_rnn_fit_weights(cx_rnn_network *network, const char *name, const cx_view *weights);

/* Checks x against the network, and completes `sequences`, whose `batch_sizes` and `steps` are set
 * for packed input. Gives the sizes of y, which has the rank of x, and of a state. */
cx_status cx_rnn_measure(cx_rnn *rnn, int64_t *output_size, int64_t *state_size);

/* Checks hx, cx, dhy and dcy, after measuring. */
cx_status cx_rnn_check_states(const cx_rnn *rnn);
/* Checks that a measured backward pass follows a training forward pass of the same problem. */
cx_status cx_rnn_check_step(const cx_rnn *rnn, const cx_rnn_step *step);

/* Checks the rest and runs a measured pass, on views with any strides. Every backward pass needs
 * what the data pass reads, because the passes before it are run again when they must be. */
cx_status cx_rnn_forward(cx_context *context, cx_rnn *rnn, cx_rnn_step *step, bool training);
/* `same_gradients`, on a data pass and the filter pass after it, promises that both are given the
 * same dy, dhy and dcy. Without that they are compared, which waits for the GPU. */
cx_status cx_rnn_backward(cx_context *context, cx_rnn *rnn, cx_rnn_step *step, bool same_gradients);

#endif
