#include <math.h>
#include <string.h>

#include "backends/cpu/operations.h"
#include "base/host_copy.h"

cx_status cx_check_labels(const cx_nll_loss *nll, int64_t classes) {
  for (int64_t i = 0, count = cx_elements(&nll->target); i < count; i++) {
    double label = cx_load_real(nll->target.data, nll->target.type, i);
    if (label != nll->ignored && !(label >= 1 && label <= (double)classes && label == floor(label)))
      return cx_fail(CX_BAD_INPUT, "%s must be a whole number from 1 to %lld, got %.17g at %lld",
                     CX_LABEL_NAME, (long long)classes, label, (long long)i + 1);
  }
  return CX_OK;
}

/* The weight of a place's class, and where its score is. */
static double weigh(const cx_nll_loss *nll, int64_t classes, int64_t plane, int64_t place,
                    int64_t *score) {
  const cx_view *weights = &nll->class_weights;
  double label = cx_load_real(nll->target.data, nll->target.type, place);
  if (label == nll->ignored) return 0;
  int64_t chosen = (int64_t)label - 1;
  /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): no tensor here is empty */
  *score = (place / plane * classes + chosen) * plane + place % plane;
  return weights->rank ? cx_load_real(weights->data, weights->type, chosen) : 1;
}

cx_status cx_cpu_nll_loss(cx_stream_context *ctx, const cx_nll_loss *nll) {
  (void)ctx;
  const cx_view *shape = nll->gradient.rank ? &nll->gradient : &nll->scores;
  int64_t classes = shape->size[1], plane = cx_plane_elements(shape), score = 0;
  int64_t places = cx_elements(&nll->target);
  double loss = 0, total = 0;
  CX_TRY(cx_check_labels(nll, classes));
  for (int64_t place = 0; place < places; place++) {
    double weight = weigh(nll, classes, plane, place, &score);
    total += weight;
    if (weight != 0 && nll->scores.rank)
      loss -= weight * cx_load_real(shape->data, shape->type, score);
  }
  double divisor = nll->average && total != 0 ? total : 1;
  if (nll->loss.rank) cx_store_real(nll->loss.data, nll->loss.type, 0, loss / divisor);
  if (nll->total_weight.rank) cx_store_real(nll->total_weight.data, shape->type, 0, total);
  if (!nll->gradient.rank) return CX_OK;
  memset(shape->data, 0, cx_bytes(shape));
  for (int64_t place = 0; place < places; place++) {
    double weight = weigh(nll, classes, plane, place, &score);
    if (weight != 0) cx_store_real(shape->data, shape->type, score, -weight / divisor);
  }
  return CX_OK;
}
