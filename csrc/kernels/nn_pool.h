/* The parameters of nn_pool.cu: nn's pooling with indices, or with windows that vary. */
#ifndef CX_KERNELS_NN_POOL_H
#define CX_KERNELS_NN_POOL_H

#include "kernels/common.h"

/* The indices are nn's, since unpooling and programs read them. */
typedef enum {
  CX_NN_POOL_SPATIAL,    /* the offset in the plane, from 1 */
  CX_NN_POOL_TEMPORAL,   /* the place in the window, from 0. The features are its second axis */
  CX_NN_POOL_VOLUMETRIC, /* the three places in the window, from 0, in a byte each */
  CX_NN_POOL_ADAPTIVE,   /* all the rows in their windows, from 1, and then all the columns */
  CX_NN_POOL_ADAPTIVE_MEAN,
  CX_NN_POOL_FRACTIONAL, /* as spatial */
  CX_NN_UNPOOL,          /* reads those of spatial */
  CX_NN_POOL_MODES
} cx_nn_pool_mode;

enum { CX_NN_POOL_AXES = 3, CX_NN_POOL_THREADS = 256 };

typedef struct {
  cx_divisor inputs, outputs, stride, dilation;
  int window, pad;
  int64_t index_step; /* what one place along this axis adds to an index */
} cx_pool_axis;

/* All tensors are contiguous. The backward pass goes from the output's gradient to the input's. */
typedef struct {
  const void *from;
  void *to;
  int64_t *indices;
  const void *samples; /* of fractional pooling: for each plane, the width's and the height's */
  cx_pool_axis axes[CX_NN_POOL_AXES];   /* all but volumetric pooling leave out the first */
  cx_divisor input_plane, output_plane; /* their elements, which are below 2^31 */
  int64_t threads, output_elements;
  cx_index_check check;
} cx_nn_pool_parameters;

#endif
