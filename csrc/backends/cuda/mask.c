#include "backends/cuda/mask.h"

#include "backends/cuda/scan.h"
#include "base/integers.h"
#include "cuda/jit.h"

_Static_assert((int)CX_MASK_RANK == (int)CX_MAX_RANK, "the kernel takes a view of any rank");

static const cx_kernel kernel = {"kernels/mask.cu", "move_chosen", 2};

cx_status cx_gpu_mask(cx_stream_context *ctx, const cx_masking *masking) {
  cx_stream *stream = &ctx->stream;
  const cx_view *mask = &masking->mask, *ends = &masking->ends;
  cx_mask_action action = masking->action;
  uint64_t sign = (uint64_t)cx_is_real(mask->type) << (8 * cx_type_bytes(mask->type) - 1);
  cx_mask_parameters a = {.mask = mask->data,
                          .spread = masking->spread.data,
                          .packed = masking->packed.data,
                          .ends = ends->data,
                          .count = cx_elements(mask),
                          .value_bits = ~sign,
                          .rank = mask->rank};
  for (int d = 0; action == CX_LIST_CHOSEN && d < mask->rank; d++)
    a.size[d] = cx_divisor_of(mask->size[d]);
  cx_type type = action <= CX_LIST_CHOSEN ? mask->type : masking->spread.type;
  cx_variant variant = {&kernel, {(int)action, (int)cx_type_bytes(type)}};
  cx_grid grid = {.blocks = {(unsigned)cx_divide_up(ends->size[0], CX_MASK_THREADS / 32)},
                  .threads = {CX_MASK_THREADS}};
  CX_TRY(cx_launch(stream, &variant, &grid, &a, sizeof a));
  if (action != CX_COUNT_CHOSEN || ends->size[0] == 1) return CX_OK;
  return cx_gpu_scan(ctx, &(cx_scan){*ends, *ends, 0, false});
}

void cx_list_mask_kernels(cx_variants *list) {
  for (int action = CX_COUNT_CHOSEN; action <= CX_SPREAD_CHOSEN; action++)
    for (int bytes = 1; bytes <= 8; bytes *= 2)
      cx_add_variant(list, (cx_variant){&kernel, {action, bytes}});
}
