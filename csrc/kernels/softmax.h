/* The parameters of softmax.cu. */
#ifndef CX_KERNELS_SOFTMAX_H
#define CX_KERNELS_SOFTMAX_H

#include "kernels/common.h"

enum { CX_SOFTMAX_THREADS = 512 };

/* Arrays are contiguous: samples, classes, places. A line is the classes of one place. */
typedef struct {
  void *result;
  const void *values;   /* the input; or the output, in the backward pass */
  const void *gradient; /* the output's */
  int64_t lines, classes;
  cx_divisor places;
  int sharers, owners; /* a block's threads for each line, and its lines: powers of two */
  int log;
} cx_softmax_parameters;

#endif
