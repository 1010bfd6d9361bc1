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

static inline double cx_sequence_at(const cx_sequence *sequence, int64_t i) {
  double distance = (double)i * sequence->span;
  return sequence->first + (sequence->steps == 1 ? distance : distance / sequence->steps);
}

#endif
