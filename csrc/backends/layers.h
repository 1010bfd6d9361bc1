/* The layers other than convolutions and recurrent networks, as every backend receives them. */
#ifndef CX_BACKENDS_LAYERS_H
#define CX_BACKENDS_LAYERS_H

#include "backends/conv.h"
#include "base/error.h"

/* Forward writes y from x, and dy and dx have rank 0. Backward writes dx from the other three. */
typedef struct {
  cx_view x, y, dy, dx;
} cx_layer_io;

static inline bool cx_is_backward(const cx_layer_io *io) {
  return io->dy.rank > 0;
}

/* The views that a pass has on the side of the input, and on the side of the output. */
static inline const cx_view *cx_io_input(const cx_layer_io *io) {
  return cx_is_backward(io) ? &io->dx : &io->x;
}

static inline const cx_view *cx_io_output(const cx_layer_io *io) {
  return cx_is_backward(io) ? &io->dy : &io->y;
}

/* The elements of one channel of one sample. */
static inline int64_t cx_plane_elements(const cx_view *view) {
  return cx_elements(view) / (view->size[0] * view->size[1]);
}

typedef enum { CX_SIGMOID, CX_RELU, CX_TANH, CX_CLIPPED_RELU } cx_activation_kind;

/* Backends see rank 1. y may be x, and dx may be dy. */
typedef struct {
  cx_layer_io io;
  cx_activation_kind kind;
  double ceiling; /* exact in the tensors' type; a value that reaches it gets no gradient */
} cx_activation;

typedef enum { CX_POOL_MAX, CX_POOL_MEAN_WITH_PADDING, CX_POOL_MEAN } cx_pooling_kind;

/* Backends see N, C and two or three more dimensions. Every window holds an element of x, and the
 * last may overhang the padding: that part never counts towards a mean. The backward pass has no
 * y, and that of a mean no x. On a GPU the forward pass may be channels-last. */
typedef struct {
  cx_layer_io io;
  cx_pooling_kind kind;
  int spatial;
  int window[CX_MAX_SPATIAL], stride[CX_MAX_SPATIAL], pad[CX_MAX_SPATIAL];
  bool deterministic;
} cx_pooling;

/* Over C, of N, C, places. The backward pass has no x. */
typedef struct {
  cx_layer_io io;
  bool log;
  bool without_cudnn; /* a GPU then runs our own kernel */
} cx_softmax;

/* y = x / (k + alpha / size * (the sum of x^2 over `size` channels))^beta, on N, C, H, W.
 * An even window reaches one channel further up than down. */
typedef struct {
  cx_layer_io io;
  int size;
  double alpha, beta, k;
} cx_lrn;

/* Over all but C, of N, C, ... The vectors have C elements, and are float under half. The backward
 * pass has no y. On a GPU the forward pass may be channels-last when it is not training. */
typedef struct {
  cx_layer_io io;                  /* dx is optional */
  bool training;                   /* then each channel has at least two values */
  cx_view weight, bias;            /* optional */
  cx_view mean, variance;          /* the running ones, which a forward pass in training moves */
  cx_view batch_mean, batch_scale; /* training only; the scale is 1 / sqrt(variance + epsilon) */
  cx_view weight_gradient, bias_gradient; /* optional; each gains gradient_scale times its own */
  double epsilon, momentum, gradient_scale;
} cx_batch_norm;

/* The negative log-likelihood of one class at each place of N, C, ... A pass has either the scores,
 * which are log-probabilities, or their gradient. Backends see contiguous views on one device. */
typedef struct {
  cx_view scores, gradient;
  cx_view target;        /* N, ..., of any type: classes, which count from 1 */
  cx_view class_weights; /* optional: C values, of any type */
  /* Optional results of the forward pass, of one element. The loss may be of a wider type. */
  cx_view loss, total_weight;
  double ignored; /* a label whose places count for nothing, or NaN */
  bool average;   /* divide by the total weight of the places, unless that is 0 */
  bool awaited;   /* this very call reports a bad label, so the message need not say whose it is */
} cx_nll_loss;

#define CX_LABEL_NAME "each target"

/* For a contiguous target on the host. */
cx_status cx_check_labels(const cx_nll_loss *nll, int64_t classes);

enum { CX_MAX_BINARY_RANK = 5 };

typedef enum { CX_ADD, CX_MULTIPLY, CX_MINIMUM, CX_MAXIMUM } cx_operator;

/* to = op(alpha * a, beta * b). Each size of b is a's, or 1 to repeat it. */
typedef struct {
  cx_operator op;
  double alpha;
  cx_view a;
  double beta;
  cx_view b;
  cx_view to;
} cx_binary_op;

#endif
