/* The argument of the depthwise kernels, shared by them and their launcher. */
#ifndef CX_KERNELS_DEPTHWISE_H
#define CX_KERNELS_DEPTHWISE_H

#include "kernels/common.h"

enum {
  CX_DEPTHWISE_THREADS = 256,
  CX_DEPTHWISE_MARGIN = 16, /* elements of shared memory on each side of a tile */
  CX_DEPTHWISE_TAPS = 9     /* that one block of the general filter gradient sums */
};

/* Of a tile that is wider than the usual block. A large filter needs the registers. */
#define CX_DEPTHWISE_MAX_THREADS(side) ((side) > 5 ? 256 : 512)

/* Threads walk the planes of one tensor, and a window slides over those of another, the source.
 * The data gradient walks x; the other passes walk y. Axes are depth, height and width. */
typedef struct {
  const void *source;
  const void *factor; /* the filter, or for its gradient y */
  const void *bias, *residual;
  void *result;
  float *partials; /* the filter gradient's `parts` sums for each weight, if there are several */
  int64_t count;   /* of the walked tensor's elements */
  cx_divisor by_size[3], by_stride[3], by_channels, by_multiplier; /* these channels are its too */
  float alpha, beta;
  int relu;
  int samples, channels, multiplier; /* the channels are x's */
  int size[3], source_size[3], taps[3], stride[3], pad[3], dilation[3];
  int parts;
  /* How a block adds up rows of terms: the threads for each row, as a power of two, and how far
   * apart the rows lie. */
  int team_shift, pitch;
} cx_depthwise_args;

#endif
