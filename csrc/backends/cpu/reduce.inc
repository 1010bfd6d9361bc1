/* For `number`, double or int64_t. Terms are computed and combined a run at a time. */
typedef struct {
  number total;
  double mean;
  int64_t count, position;
} NAMED(state);

#define OPERANDS number x, number y, number z, number p, number q
#define CX_REDUCTION(name, types, inputs, rule, term, finish)                                      \
  IF_##types(static inline number NAMED(name##_term)(OPERANDS) {                                   \
    (void)x, (void)y, (void)z, (void)p, (void)q;                                                   \
    return (number)(term);                                                                         \
  })
#include "kernels/reduce_rows.h"
#undef OPERANDS

/* Leaves them in place of the first input. */
static void NAMED(make_terms)(const cx_reduction *reduction, number (*run)[RUN], int64_t length) {
  number p = (number)reduction->p, q = (number)reduction->q;
  switch (reduction->row) {
#define CX_REDUCTION(name, types, inputs, rule, term, finish)                                      \
  IF_##types(case CX_REDUCE_##name                                                                 \
             : for (int64_t i = 0; i < length; i++) run[0][i] = NAMED(name##_term)(                \
                   run[0][i], run[1 % (inputs)][i], run[2 % (inputs)][i], p, q);                   \
             break;)
#include "kernels/reduce_rows.h"
  default:
    break;
  }
}

static number NAMED(finish)(const cx_reduction *reduction, number total, number count) {
  number p = (number)reduction->p, q = (number)reduction->q;
  (void)p, (void)q;
  switch (reduction->row) {
#define CX_REDUCTION(name, types, inputs, rule, term, finish)                                      \
  IF_##types(case CX_REDUCE_##name : return finish;)
#include "kernels/reduce_rows.h"
  default:
    return 0;
  }
}

/* In several chains, which the processor can run side by side. */
CX_KERNEL static wrapping NAMED(sum)(const number *terms, int64_t length) {
  enum { CHAINS = 8 };
  wrapping chains[CHAINS] = {0}, total = 0;
  int64_t i = 0;
  for (; i + CHAINS <= length; i += CHAINS)
    for (int chain = 0; chain < CHAINS; chain++) chains[chain] += (wrapping)terms[i + chain];
  for (; i < length; i++) total += (wrapping)terms[i];
  for (int chain = 0; chain < CHAINS; chain++) total += chains[chain];
  return total;
}

static void NAMED(combine)(cx_rule rule, NAMED(state) * state, const number *terms,
                           int64_t length) {
  if (rule == CX_RULE_SUM) {
    state->total = (number)((wrapping)state->total + NAMED(sum)(terms, length));
    return;
  }
  for (int64_t i = 0; i < length; i++) {
    number term = terms[i], total = state->total;
    state->count++;
    if (rule == CX_RULE_PRODUCT) {
      state->total = (number)((wrapping)total * (wrapping)term);
    } else if (rule == CX_RULE_SPREAD) {
      double gap = (double)term - state->mean;
      state->mean += gap / (double)state->count;
      state->total += (number)(gap * ((double)term - state->mean));
    } else if (state->count == 1 || (!isnan((double)total) &&
                                     !(rule == CX_RULE_MIN ? term >= total : term <= total))) {
      state->total = term;
      state->position = state->count;
    }
  }
}

static void NAMED(reduce)(const cx_reduction *reduction, const cx_reduce_shape *shape,
                          int64_t output) {
  const cx_reduction_info *row = &cx_reductions[reduction->row];
  const cx_reduce_dimension *inner = &shape->at[0];
  NAMED(state) state = {.total = row->rule == CX_RULE_PRODUCT};
  number run[CX_REDUCE_INPUTS][RUN];
  offsets base = locate(shape, shape->reduced, shape->rank, output, (offsets){{0}});
  for (int64_t n = 0, length; n < shape->terms; n += length) {
    offsets first = locate(shape, 0, shape->reduced, n, base);
    length = cx_min(RUN, inner->size.value - n % inner->size.value);
    for (int i = 0; i == 0 || i < row->inputs; i++) { /* there is always a first */
      cx_view from = line(&reduction->inputs[i], first.of[i], length, inner->stride[i]);
      cx_view to = cx_contiguous_view(run[i], NUMBER_TYPE, CX_HOST, 1, &length);
      cx_host_copy(&from, &to);
    }
    NAMED(make_terms)(reduction, run, length);
    NAMED(combine)(row->rule, &state, run[0], length);
  }
  number value = NAMED(finish)(reduction, state.total, (number)shape->terms);
  store(reduction, &base, &value, NUMBER_TYPE, state.position);
}
