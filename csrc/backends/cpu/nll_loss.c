#include <string.h>

#include "backends/cpu/operations.h"
#include "base/host_copy.h"

cx_status cx_cpu_nll_loss(cx_stream_context *ctx, const cx_nll_terms *nll) {
  (void)ctx;
  const cx_view *scores = &nll->scores;
  int64_t places = cx_plane_elements(scores);
  double sum = 0;
  if (!nll->sum) memset(scores->data, 0, cx_bytes(scores));
  for (int64_t n = 0, place = 0; n < scores->size[0]; n++)
    for (int64_t i = 0; i < places; i++, place++) {
      int64_t at = (n * scores->size[1] + (int64_t)nll->classes[place]) * places + i;
      double weight = nll->weights[place];
      if (!nll->sum)
        cx_store_real(scores->data, scores->type, at, weight);
      else if (weight != 0)
        sum += weight * cx_load_real(scores->data, scores->type, at);
    }
  if (nll->sum) *nll->sum = sum;
  return CX_OK;
}
