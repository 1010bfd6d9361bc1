/* The parameters of reduce.cu, which the CPU engine walks too. */
#ifndef CX_KERNELS_REDUCE_H
#define CX_KERNELS_REDUCE_H

#include "kernels/common.h"

typedef enum {
#define CX_REDUCTION(name, types, inputs, rule, term, finish) CX_REDUCE_##name,
#include "kernels/reduce_rows.h"
  CX_REDUCTION_COUNT
} cx_reduction_row;

/* MIN and MAX keep the first of equals, and NaN beats any number. SPREAD is the sum of squared
 * distances from the mean, by Welford's method. */
typedef enum { CX_RULE_SUM, CX_RULE_PRODUCT, CX_RULE_MIN, CX_RULE_MAX, CX_RULE_SPREAD } cx_rule;

/* The operands, in the order of a dimension's strides. The inputs come first. */
enum { CX_REDUCE_INPUTS = 3, CX_REDUCE_RESULT = 3, CX_REDUCE_INDICES = 4, CX_REDUCE_OPERANDS = 5 };
/* A view's dimensions, and one in case none is reduced or none is kept. */
enum { CX_REDUCE_DIMENSIONS = 9 };
enum { CX_REDUCE_THREADS = 256, CX_REDUCE_STATE_BYTES = 24 };

typedef struct {
  cx_divisor size;
  int64_t stride[CX_REDUCE_OPERANDS];
} cx_reduce_dimension;

/* The reduced dimensions and then the kept ones, at least one of each, from the innermost out. */
typedef struct {
  cx_reduce_dimension at[CX_REDUCE_DIMENSIONS];
  int reduced, rank;
  int64_t terms, outputs; /* the products of their sizes */
} cx_reduce_shape;

/* Where packets are terms, the innermost reduced dimension counts packets. */
typedef struct {
  cx_reduce_shape shape;
  const void *inputs[CX_REDUCE_INPUTS];
  void *result;
  int64_t *indices;
  void *partials; /* set if several blocks share an output; a second launch merges theirs */
  int64_t count;  /* the elements of each output */
  double p, q, alpha, beta;
  int sharers, owners;   /* a block's threads for each output, and its outputs: powers of two */
  int sharers_adjoin;    /* neighbouring threads share an output */
  int packets_are_terms; /* a packet holds terms of one output, and not one term of several */
  int tail;              /* terms that follow the last packet */
  int merging;           /* in the second launch, the number of partial results for each output */
  int result_type;       /* the inputs', their accumulator's, or for reals double */
} cx_reduce_parameters;

#endif
