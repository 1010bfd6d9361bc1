#include <math.h>
#include <stdlib.h>

#include "ops/copy.h"
#include "ops/dispatch.h"
#include "ops/layers.h"

cx_status cx_check_likelihood(const cx_likelihood *likelihood, int rank) {
  const cx_view *scores = &likelihood->scores;
  if (scores->rank != rank)
    return cx_fail(CX_BAD_INPUT, "expected the input to be NxCx%sHxW, got %s",
                   rank == 5 ? "Tx" : "", cx_shape(scores).text);
  int64_t size[CX_MAX_RANK] = {scores->size[0]};
  for (int d = 2; d < rank; d++) size[d - 1] = scores->size[d];
  CX_TRY(cx_expect_sizes("the target", &likelihood->target, rank - 1, size));
  if (likelihood->class_weights.rank == 0) return CX_OK;
  return cx_expect_sizes("weights", &likelihood->class_weights, 1, &scores->size[1]);
}

static cx_status read_as_doubles(cx_context *context, const cx_view *from, double *values) {
  cx_view to = cx_contiguous_view(values, CX_DOUBLE, CX_HOST, from->rank, from->size);
  return from->rank > 0 ? cx_copy(context, from, &to) : CX_OK;
}

/* Targets are checked on the host, where a wrong one can become an error and not a wrong number.
 * Each place gets its class, counted from 0, and what its score is multiplied by in the loss. */
static cx_status weigh_targets(const cx_likelihood *likelihood, const double *class_weights,
                               double *classes, double *weights) {
  int64_t places = cx_elements(&likelihood->target), class_count = likelihood->scores.size[1];
  double total = 0;
  for (int64_t i = 0; i < places; i++) {
    if (!(classes[i] >= 1 && classes[i] <= (double)class_count) || classes[i] != floor(classes[i]))
      return cx_fail(CX_BAD_INPUT, "expected whole targets from 1 to %lld, but number %lld is %g",
                     (long long)class_count, (long long)i + 1, classes[i]);
    classes[i] -= 1;
    weights[i] = likelihood->class_weights.rank > 0 ? class_weights[(int64_t)classes[i]] : 1;
    total += weights[i];
  }
  double factor = likelihood->average && total != 0 ? -1 / total : -1;
  for (int64_t i = 0; i < places; i++) weights[i] *= factor;
  return CX_OK;
}

static cx_status run_selection(cx_lane *lane, void *selection) {
  return lane->engine->select(lane, selection);
}

static cx_status select_using(cx_context *context, const cx_likelihood *likelihood,
                              cx_selection *selection, double *memory) {
  int64_t places = cx_elements(&likelihood->target);
  double *classes = memory, *weights = classes + places, *class_weights = weights + places;
  CX_TRY(read_as_doubles(context, &likelihood->target, classes));
  CX_TRY(read_as_doubles(context, &likelihood->class_weights, class_weights));
  CX_TRY(weigh_targets(likelihood, class_weights, classes, weights));
  selection->classes = classes;
  selection->weights = weights;
  cx_operand scores = {"the input", &selection->scores, selection->sum ? CX_READ : CX_WRITE};
  return cx_run(context, &scores, 1, run_selection, selection);
}

static cx_status select_targets(cx_context *context, const cx_likelihood *likelihood,
                                cx_selection *selection) {
  int64_t count = 2 * cx_elements(&likelihood->target) + likelihood->scores.size[1];
  double *memory = malloc((size_t)count * sizeof *memory);
  if (!memory)
    return cx_fail(CX_NO_MEMORY, "out of memory for a %s target",
                   cx_shape(&likelihood->target).text);
  cx_status status = select_using(context, likelihood, selection, memory);
  free(memory);
  return status;
}

cx_status cx_likelihood_loss(cx_context *context, const cx_likelihood *likelihood, double *loss) {
  return select_targets(context, likelihood,
                        &(cx_selection){.scores = likelihood->scores, .sum = loss});
}

cx_status cx_likelihood_gradient(cx_context *context, const cx_likelihood *likelihood,
                                 const cx_view *gradient) {
  return select_targets(context, likelihood, &(cx_selection){.scores = *gradient});
}
