/* The parameters of loss.cu. */
#ifndef CX_KERNELS_LOSS_H
#define CX_KERNELS_LOSS_H

#include "kernels/common.h"

enum { CX_LOSS_THREADS = 256 };

/* Every array is contiguous. */
typedef struct {
  const void *scores;           /* null to sum only the weights */
  const void *target, *weights; /* the weights are optional */
  void *gradient;
  void *loss, *total_weight; /* optional */
  /* Pairs of the loss and the weight, in the wide type: those that nll_sums leaves, one for each
   * block, and those that it merges in place of reading the target. nll_gradient reads the first.
   */
  void *sums;
  const void *partials;
  cx_divisor plane; /* the places of one sample */
  int64_t count;    /* the places, or the partial sums */
  int64_t classes;
  cx_index_check check;
  double ignored;
  int target_type, weights_type, average;
  int loss_is_wide;
} cx_nll_parameters;

#endif
