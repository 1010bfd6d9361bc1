/* nn's pooling with indices, or with windows that vary, as a GPU's backend receives it. */
#ifndef CX_BACKENDS_NN_POOL_H
#define CX_BACKENDS_NN_POOL_H

#include "base/view.h"
#include "kernels/nn_pool.h"

typedef struct {
  int inputs, outputs, window, stride, pad, dilation;
} cx_nn_pool_axis;

typedef struct {
  cx_nn_pool_mode mode;
  bool backward, round_up;
  cx_view input, output; /* in the backward pass, their gradients */
  cx_view indices, samples;
  cx_nn_pool_axis axes[CX_NN_POOL_AXES];
} cx_nn_pooling;

static inline int cx_nn_pool_first_axis(cx_nn_pool_mode mode) {
  return mode == CX_NN_POOL_VOLUMETRIC ? 0 : 1;
}

#endif
