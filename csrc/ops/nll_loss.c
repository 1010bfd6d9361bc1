#include <math.h>
#include <stdlib.h>

#include "ops/copy.h"
#include "ops/dispatch.h"
#include "ops/layers.h"

cx_status cx_check_nll_loss(const cx_nll_loss *nll_loss, int rank) {
  const cx_view *scores = &nll_loss->scores;
  if (scores->rank != rank)
    return cx_fail(CX_BAD_INPUT, "expected the input to be NxCx%sHxW, got %s",
                   rank == 5 ? "Tx" : "", cx_shape(scores).text);
  int64_t size[CX_MAX_RANK] = {scores->size[0]};
  for (int d = 2; d < rank; d++) size[d - 1] = scores->size[d];
  CX_TRY(cx_expect_sizes("the target", &nll_loss->target, rank - 1, size));
  if (nll_loss->class_weights.rank == 0) return CX_OK;
  return cx_expect_sizes("weights", &nll_loss->class_weights, 1, &scores->size[1]);
}

static cx_status read_as_doubles(cx_context *context, const cx_view *from, double *values) {
  cx_view to = cx_contiguous_view(values, CX_DOUBLE, CX_HOST, from->rank, from->size);
  return from->rank > 0 ? cx_copy(context, from, &to) : CX_OK;
}

/* Targets are checked on the host, where a wrong one can become an error and not a wrong number.
 * Each place gets its class, counted from 0, and what its score is multiplied by in the loss. */
static cx_status weigh_targets(const cx_nll_loss *nll_loss, const double *class_weights,
                               double *classes, double *weights) {
  int64_t places = cx_elements(&nll_loss->target), class_count = nll_loss->scores.size[1];
  double total = 0;
  for (int64_t i = 0; i < places; i++) {
    if (!(classes[i] >= 1 && classes[i] <= (double)class_count) || classes[i] != floor(classes[i]))
      return cx_fail(CX_BAD_INPUT, "expected whole targets from 1 to %lld, but number %lld is %g",
                     (long long)class_count, (long long)i + 1, classes[i]);
    classes[i] -= 1;
    weights[i] = nll_loss->class_weights.rank > 0 ? class_weights[(int64_t)classes[i]] : 1;
    total += weights[i];
  }
  double factor = nll_loss->average && total != 0 ? -1 / total : -1;
  for (int64_t i = 0; i < places; i++) weights[i] *= factor;
  return CX_OK;
}

static cx_status run_nll(cx_stream_context *ctx, void *nll) {
  return ctx->backend->nll_loss(ctx, nll);
}

static cx_status select_using(cx_context *context, const cx_nll_loss *nll_loss, cx_nll_terms *nll,
                              double *memory) {
  int64_t places = cx_elements(&nll_loss->target);
  double *classes = memory, *weights = classes + places, *class_weights = weights + places;
  CX_TRY(read_as_doubles(context, &nll_loss->target, classes));
  CX_TRY(read_as_doubles(context, &nll_loss->class_weights, class_weights));
  CX_TRY(weigh_targets(nll_loss, class_weights, classes, weights));
  nll->classes = classes;
  nll->weights = weights;
  cx_operand scores = {"the input", &nll->scores, nll->sum ? CX_READ : CX_WRITE};
  return cx_dispatch(context, &scores, 1, run_nll, nll);
}

static cx_status select_targets(cx_context *context, const cx_nll_loss *nll_loss,
                                cx_nll_terms *nll) {
  int64_t count = 2 * cx_elements(&nll_loss->target) + nll_loss->scores.size[1];
  double *memory = malloc((size_t)count * sizeof *memory);
  if (!memory)
    return cx_fail(CX_NO_MEMORY, "out of memory for a %s target", cx_shape(&nll_loss->target).text);
  cx_status status = select_using(context, nll_loss, nll, memory);
  free(memory);
  return status;
}

cx_status cx_nll_loss_forward(cx_context *context, const cx_nll_loss *nll_loss, double *loss) {
  return select_targets(context, nll_loss,
                        &(cx_nll_terms){.scores = nll_loss->scores, .sum = loss});
}

cx_status cx_nll_loss_backward(cx_context *context, const cx_nll_loss *nll_loss,
                               const cx_view *gradient) {
  return select_targets(context, nll_loss, &(cx_nll_terms){.scores = *gradient});
}
