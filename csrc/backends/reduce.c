#include "backends/reduce.h"

_Static_assert(CX_REDUCE_DIMENSIONS == CX_MAX_RANK + 1, "a shape must hold any view");

enum { ANY = true, REAL = false };

const cx_reduction_info cx_reductions[] = {
#define CX_REDUCTION(name, types, inputs, rule, term, finish)                                      \
  {#name, inputs, CX_RULE_##rule, types},
#include "kernels/reduce_rows.h"
};

static cx_reduce_dimension dimension_of(const cx_reduction *reduction, int d, bool reduced) {
  cx_reduce_dimension dimension = {.size.value = reduction->inputs[0].size[d]};
  for (int i = 0; i < cx_reductions[reduction->row].inputs; i++)
    dimension.stride[i] = reduction->inputs[i].stride[d];
  if (reduced) return dimension;
  dimension.stride[CX_REDUCE_RESULT] = reduction->result.stride[d];
  if (reduction->indices.rank) dimension.stride[CX_REDUCE_INDICES] = reduction->indices.stride[d];
  return dimension;
}

static bool continues(const cx_reduce_dimension *inner, const cx_reduce_dimension *outer) {
  for (int i = 0; i < CX_REDUCE_OPERANDS; i++)
    if (outer->stride[i] != inner->stride[i] * inner->size.value) return false;
  return true;
}

/* Appends the reduced dimensions or the kept ones, and gives the product of their sizes. */
static int64_t append(const cx_reduction *reduction, bool reduced, cx_reduce_shape *shape) {
  const cx_view *x = &reduction->inputs[0];
  cx_reduce_dimension *list = &shape->at[shape->rank];
  bool sorts = !(reduced && reduction->indices.rank); /* indices count in the given order */
  int count = 0, last = 0;
  int64_t product = 1;
  list[0] = (cx_reduce_dimension){.size.value = 1};
  for (int d = x->rank - 1; d >= 0; d--) {
    if (x->size[d] == 1 || (reduction->result.size[d] == 1) != reduced) continue;
    int place = count++;
    for (; sorts && place > 0 && list[place - 1].stride[0] > x->stride[d]; place--)
      list[place] = list[place - 1];
    list[place] = dimension_of(reduction, d, reduced);
    product *= x->size[d];
  }
  for (int d = 1; d < count; d++) {
    if (continues(&list[last], &list[d]))
      list[last].size.value *= list[d].size.value;
    else
      list[++last] = list[d];
  }
  shape->rank += last + 1;
  return product;
}

void cx_shape_reduction(const cx_reduction *reduction, cx_reduce_shape *shape) {
  shape->rank = 0;
  shape->terms = append(reduction, true, shape);
  shape->reduced = shape->rank;
  shape->outputs = append(reduction, false, shape);
}

cx_reduction cx_bias_reduction(double alpha, const cx_view *y, double beta, const cx_view *bias) {
  const int64_t size[] = {1, bias->size[0], 1, 1, 1};
  return (cx_reduction){.row = CX_REDUCE_sum,
                        .inputs = {*y},
                        .result =
                            cx_contiguous_view(bias->data, bias->type, bias->device, y->rank, size),
                        .alpha = alpha,
                        .beta = beta};
}
