/* A reduction, as every backend receives it. */
#ifndef CX_BACKENDS_REDUCE_H
#define CX_BACKENDS_REDUCE_H

#include "base/view.h"
#include "kernels/reduce.h"

typedef struct {
  const char *name;
  int inputs;
  cx_rule rule;
  bool takes_integers;
} cx_reduction_info;

/* By row. */
extern const cx_reduction_info cx_reductions[CX_REDUCTION_COUNT];

/* result = alpha * the reduction + beta * result, where integers have only 1 and 0 for those.
 * The inputs have one shape and type, and any strides. The result has a size of 1 in each dimension
 * that is reduced, and is of the inputs' type, their accumulator's, or for reals double. */
typedef struct {
  cx_reduction_row row;
  cx_view inputs[CX_REDUCE_INPUTS]; /* those past the row's number have rank 0 */
  cx_view result;
  /* Optional, under MIN and MAX. Longs, shaped as the result, that count the reduced elements from
   * 1 in row-major order. */
  cx_view indices;
  double p, q, alpha, beta;
} cx_reduction;

static inline cx_type cx_accumulator_type(cx_type type) {
  return cx_is_real(type) ? cx_wide_type(type) : CX_LONG;
}

static inline bool cx_can_give_indices(cx_reduction_row row) {
  return cx_reductions[row].rule == CX_RULE_MIN || cx_reductions[row].rule == CX_RULE_MAX;
}

/* The fewest dimensions that say the same, with the first input's strides ascending. */
void cx_shape_reduction(const cx_reduction *reduction, cx_reduce_shape *shape);

/* The sums of each channel of y, which is N, C, ... */
cx_reduction cx_bias_reduction(double alpha, const cx_view *y, double beta, const cx_view *bias);

#endif
