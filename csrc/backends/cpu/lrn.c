#include <string.h>
#include <tgmath.h>

#include "backends/cpu/kernel.h"
#include "backends/cpu/operations.h"
#include "backends/cpu/scratch.h"

#define CX_TEMPLATE "backends/cpu/lrn.inc"
#include "backends/cpu/for_reals.h"

cx_status cx_cpu_lrn(cx_stream_context *ctx, const cx_lrn *lrn) {
  const cx_view *x = &lrn->io.x;
  int64_t places = cx_plane_elements(x), sample = x->size[1] * places;
  void *sums, *ratios;
  const cx_buffer parts[] = {
      {&sums, places, cx_type_bytes(x->type)},
      {&ratios, cx_is_backward(&lrn->io) ? sample : 0, cx_type_bytes(x->type)}};
  CX_TRY(cx_scratch_buffers(ctx, parts, CX_COUNT(parts)));
  for (int64_t first = 0; first < x->size[0] * sample; first += sample)
    if (cx_is_backward(&lrn->io))
      CX_FOR_TYPE(x->type, lrn_backward)(lrn, first, sums, ratios);
    else
      CX_FOR_TYPE(x->type, lrn_forward)(lrn, first, sums);
  return CX_OK;
}
