#include "ops/index.h"

#include <string.h>

#include "cuda/transfer.h"
#include "ops/dispatch.h"

cx_status cx_walked_sizes(const cx_indexing *indexing, bool by_slices, int64_t *size) {
  const cx_view *indexed = &indexing->indexed, *indices = &indexing->indices;
  int dimension = indexing->dimension;
  if (by_slices && indices->rank != 1)
    return cx_fail(CX_BAD_INPUT, "the index tensor must be a vector, got %s",
                   cx_shape(indices).text);
  memcpy(size, indexed->size, (size_t)indexed->rank * sizeof *size);
  if (by_slices || indices->rank == indexed->rank)
    size[dimension] = indices->size[by_slices ? 0 : dimension];
  if (!by_slices && !cx_has_sizes(indices, indexed->rank, size))
    return cx_fail(CX_BAD_INPUT,
                   "the index tensor (%s) must have the sizes of the tensor (%s), but along "
                   "dimension %d",
                   cx_shape(indices).text, cx_shape(indexed).text, dimension + 1);
  if (cx_sizes_fit(indexed->rank, size)) return CX_OK;
  return cx_fail(CX_BAD_INPUT, "the indices name %s elements, and the limit is 2^40",
                 cx_sizes_text(indexed->rank, size).text);
}

static cx_status run_index(cx_stream_context *ctx, void *indexing) {
  return ctx->backend->index(ctx, indexing);
}

/* The source is dense, with the dimension first. Its slices take the shape of the tensor's. */
static cx_status run_reshaped(cx_stream_context *ctx, void *given) {
  cx_indexing indexing = *(cx_indexing *)given;
  cx_view slices = indexing.indexed;
  cx_move_dimension(&slices, indexing.dimension, 0);
  slices.size[0] = indexing.walked.size[0];
  slices.data = indexing.walked.data;
  cx_set_contiguous_strides(&slices);
  cx_move_dimension(&slices, 0, indexing.dimension);
  indexing.walked = slices;
  return run_index(ctx, &indexing);
}

cx_status cx_index(cx_context *context, cx_indexing *indexing, bool by_slices) {
  cx_view *walked = &indexing->walked, wanted = indexing->indexed;
  int dimension = indexing->dimension;
  CX_TRY(cx_walked_sizes(indexing, by_slices, wanted.size));
  cx_view used = *walked;
  bool has_dimension = dimension < walked->rank;
  if (!by_slices && has_dimension && used.size[dimension] > wanted.size[dimension])
    used.size[dimension] = wanted.size[dimension];
  bool reshaped = indexing->action != CX_INDEX_FILL && !cx_same_shape(&used, &wanted);
  if (reshaped && !(by_slices && has_dimension && used.size[dimension] == wanted.size[dimension] &&
                    cx_elements(&used) == cx_elements(&wanted)))
    return cx_fail(CX_BAD_INPUT, "the source must be %s, got %s", cx_shape(&wanted).text,
                   cx_shape(walked).text);
  *walked = used;
  if (reshaped) cx_move_dimension(walked, dimension, 0);

  bool gathers = indexing->action == CX_GATHER;
  const cx_operand operands[] = {
      {"the tensor", &indexing->indexed, (gathers ? CX_READ : CX_UPDATE) | CX_ANY_STRIDES},
      {"the result", walked, (gathers ? CX_WRITE : CX_READ) | (reshaped ? 0 : CX_ANY_STRIDES)},
      {"the indices", &indexing->indices,
       CX_READ | (indexing->action == CX_INDEX_ADD ? 0 : CX_ANY_STRIDES)}};
  return cx_dispatch_kernels(context, operands, CX_COUNT(operands),
                             reshaped ? run_reshaped : run_index, indexing);
}

typedef struct {
  cx_masking masking;
  int64_t *total;
} counting;

static cx_status run_count(cx_stream_context *ctx, void *given) {
  const counting *count = given;
  const cx_view *ends = &count->masking.ends;
  CX_TRY(ctx->backend->mask(ctx, &count->masking));
  if (!count->total) return CX_OK;
  cx_view last = cx_narrow(ends, 0, ends->size[0] - 1, 1);
  cx_view total = cx_contiguous_view(count->total, CX_LONG, CX_HOST, 1, last.size);
  return cx_download(&ctx->stream, &last, &total);
}

cx_status cx_count_chosen(cx_context *context, const cx_masking *masking, int64_t *total) {
  counting count = {{CX_COUNT_CHOSEN, .mask = masking->mask, .ends = masking->ends}, NULL};
  count.total = total;
  const cx_operand mask = {"the mask", &count.masking.mask, CX_READ};
  return cx_dispatch_kernels(context, &mask, 1, run_count, &count);
}

static cx_status run_mask(cx_stream_context *ctx, void *masking) {
  return ctx->backend->mask(ctx, masking);
}

cx_status cx_move_chosen(cx_context *context, cx_masking *masking) {
  bool spreads = masking->action == CX_SPREAD_CHOSEN;
  const cx_operand operands[] = {{"the mask", &masking->mask, CX_READ},
                                 {"the tensor", &masking->spread, spreads ? CX_UPDATE : CX_READ},
                                 {"the result", &masking->packed, spreads ? CX_READ : CX_WRITE}};
  return cx_dispatch_kernels(context, operands, CX_COUNT(operands), run_mask, masking);
}

cx_status cx_concatenate(cx_context *context, const cx_cat *cat) {
  cx_stream_context *ctx;
  cx_scope scope;
  CX_TRY(cx_expect_writable("the result", &cat->result));
  CX_TRY(cx_context_stream(context, cat->result.device, &ctx));
  CX_TRY(cx_scope_begin(&scope, &ctx->stream));
  return cx_scope_end(&scope, ctx->backend->cat(ctx, cat));
}
