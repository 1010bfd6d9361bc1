/* The parameters of sequence.cu. */
#ifndef CX_KERNELS_SEQUENCE_H
#define CX_KERNELS_SEQUENCE_H

#include "kernels/common.h"

enum { CX_SEQUENCE_THREADS = 256, CX_SEQUENCE_UNROLL = 4 };

/* to[i] = first + i * span / steps. Dividing last keeps the ends and the middle exact. */
typedef struct {
  void *to;
  int64_t count;
  double first, span, steps;
} cx_sequence;

#endif
