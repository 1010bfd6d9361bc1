#include <string.h>

#include "backends/cpu/operations.h"

cx_status cx_cpu_select(cx_lane *lane, const cx_selection *selection) {
  (void)lane;
  const cx_view *scores = &selection->scores;
  int64_t places = cx_plane_elements(scores);
  double sum = 0;
  if (!selection->sum) memset(scores->data, 0, cx_bytes(scores));
  for (int64_t n = 0, place = 0; n < scores->size[0]; n++)
    for (int64_t i = 0; i < places; i++, place++) {
      int64_t at = (n * scores->size[1] + (int64_t)selection->classes[place]) * places + i;
      double weight = selection->weights[place];
      if (!selection->sum)
        cx_set_real(scores->data, scores->type, at, weight);
      else if (weight != 0)
        sum += weight * cx_real_at(scores->data, scores->type, at);
    }
  if (selection->sum) *selection->sum = sum;
  return CX_OK;
}
