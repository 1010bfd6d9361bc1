#include "backends/cuda/cat.h"

#include "base/integers.h"
#include "cuda/jit.h"

static const cx_kernel kernel = {"kernels/cat.cu", "concatenate", 1};

/* A larger part is worth a launch of its own, and would leave idle blocks beside the small ones. */
enum { MAX_BATCHED_BYTES = 1 << 22, MAX_WORD = 16 };

cx_status cx_gpu_cat(cx_stream_context *ctx, const cx_cat *cat) {
  const cx_view *result = &cat->result;
  cx_cat_parameters a = {.rows = 1};
  for (int d = 0; d < cat->dimension; d++) a.rows *= result->size[d];
  int64_t row_bytes = (int64_t)cx_bytes(result) / a.rows, first = cat->first, widest = 0;
  int64_t widths[CX_CAT_PARTS];
  uint64_t bits = MAX_WORD | (uint64_t)row_bytes;
  unsigned batched = 0;
  for (int i = 0; i < cat->count; i++) {
    const cx_view *part = &cat->parts[i];
    cx_view to = cx_narrow(result, cat->dimension, first, part->size[cat->dimension]);
    first += part->size[cat->dimension];
    if (cx_bytes(part) > MAX_BATCHED_BYTES || !cx_is_contiguous(part) ||
        !cx_is_contiguous(result)) {
      CX_TRY(ctx->backend->copy(ctx, part, &to));
      continue;
    }
    int64_t width = widths[batched] = (int64_t)cx_bytes(part) / a.rows;
    a.parts[batched].from = part->data;
    a.parts[batched++].to = to.data;
    bits |= (uint64_t)width | (uintptr_t)part->data | (uintptr_t)to.data;
    if (width > widest) widest = width;
  }
  if (!batched) return CX_OK;
  int word = (int)(bits & (~bits + 1));
  a.row_stride = row_bytes / word;
  for (unsigned i = 0; i < batched; i++) a.parts[i].columns = cx_divisor_of(widths[i] / word);
  cx_grid grid = {
      .blocks = {(unsigned)cx_divide_up(a.rows * widest / word, CX_CAT_THREADS), batched},
      .threads = {CX_CAT_THREADS}};
  return cx_launch(&ctx->stream, &(cx_variant){&kernel, {word}}, &grid, &a, sizeof a);
}

void cx_list_cat_kernels(cx_variants *list) {
  for (int word = 1; word <= MAX_WORD; word *= 2)
    cx_add_variant(list, (cx_variant){&kernel, {word}});
}
