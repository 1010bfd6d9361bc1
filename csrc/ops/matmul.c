#include "ops/matmul.h"

#include <limits.h>

#include "ops/checks.h"

cx_status cx_matmul_sizes(const cx_view *a, const cx_view *b, int64_t *size) {
  int last = a->rank - 1;
  if (a->rank != b->rank || a->rank < 2 || a->rank > 3)
    return cx_fail(CX_BAD_INPUT, "expected two matrices or two batches of them, got %s and %s",
                   cx_shape(a).text, cx_shape(b).text);
  if (a->size[last] != b->size[last - 1] || (a->rank == 3 && a->size[0] != b->size[0]))
    return cx_fail(CX_BAD_INPUT, "cannot multiply %s by %s", cx_shape(a).text, cx_shape(b).text);
  for (int d = 0; d <= last; d++) {
    if (a->size[d] > INT_MAX || b->size[d] > INT_MAX)
      return cx_fail(CX_BAD_INPUT, "cannot multiply %s by %s: BLAS takes sizes up to %d",
                     cx_shape(a).text, cx_shape(b).text, INT_MAX);
    size[d] = (d == last ? b : a)->size[d];
  }
  return CX_OK;
}

static cx_view transposed(const cx_view *matrices) {
  cx_view result = *matrices;
  for (int d = 1; d <= 2; d++) {
    result.size[d] = matrices->size[3 - d];
    result.stride[d] = matrices->stride[3 - d];
  }
  return result;
}

/* Whether BLAS can walk the matrices with dimension `inner` packed. If so, this also sets the
 * strides of any sides of 1, which are arbitrary in a tensor but which BLAS checks. */
static bool fit_strides(cx_view *matrices, int inner) {
  int outer = 3 - inner;
  int64_t length = matrices->size[inner];
  int64_t leading = matrices->size[outer] == 1 ? length : matrices->stride[outer];
  if ((length > 1 && matrices->stride[inner] != 1) || leading < length || leading > INT_MAX)
    return false;
  matrices->stride[inner] = 1;
  matrices->stride[outer] = leading;
  return true;
}

static cx_status pack(cx_stream_context *ctx, cx_view *view, cx_type type, bool read) {
  cx_view given = *view, shape = *view;
  shape.type = type;
  CX_TRY(cx_scratch_like(&ctx->stream, &shape, false, view));
  return read ? ctx->backend->copy(ctx, &given, view) : CX_OK;
}

static cx_status run(cx_stream_context *ctx, cx_matmul *matmul) {
  cx_view *a = &matmul->a, *b = &matmul->b, *c = &matmul->c;
  if (!fit_strides(c, 2) && fit_strides(c, 1)) {
    cx_view first = transposed(b);
    *b = transposed(a);
    *a = first;
    *c = transposed(c);
  }
  cx_view result = *c;
  cx_type type = c->device == CX_HOST ? cx_wide_type(c->type) : c->type;
  for (cx_view *factor = a; factor; factor = factor == a ? b : NULL)
    if (factor->type != type || !(fit_strides(factor, 2) || fit_strides(factor, 1)))
      CX_TRY(pack(ctx, factor, type, true));
  if (c->type == type && fit_strides(c, 2) && !cx_ranges_meet(c, a) && !cx_ranges_meet(c, b))
    return ctx->backend->matmul(ctx, matmul);
  CX_TRY(pack(ctx, c, type, matmul->beta != 0));
  CX_TRY(ctx->backend->matmul(ctx, matmul));
  return ctx->backend->copy(ctx, c, &result);
}

/* Puts the term in c, after saving whatever lies there and is still to be read. */
static cx_status start_from(cx_stream_context *ctx, cx_matmul *matmul, cx_view term) {
  cx_view *read[] = {&matmul->a, &matmul->b, &term};
  if (term.rank == 2) cx_unsqueeze(&term, 0);
  if (matmul->beta == 0 || cx_same_view(&term, &matmul->c)) return CX_OK;
  for (int i = 0; i < CX_COUNT(read); i++)
    if (cx_ranges_meet(read[i], &matmul->c)) CX_TRY(pack(ctx, read[i], read[i]->type, true));
  return ctx->backend->copy(ctx, &term, &matmul->c);
}

cx_status cx_apply_matmul(cx_context *context, cx_matmul *matmul) {
  return cx_add_matmul(context, matmul, NULL);
}

cx_status cx_add_matmul(cx_context *context, cx_matmul *matmul, const cx_view *term) {
  cx_view *a = &matmul->a, *b = &matmul->b, *c = &matmul->c;
  int64_t size[CX_MAX_RANK];
  CX_TRY(cx_matmul_sizes(a, b, size));
  CX_TRY(cx_expect_alike("the second factor", b, "the first", a));
  CX_TRY(cx_expect_alike("the result", c, "the first factor", a));
  CX_TRY(cx_expect_sizes("the result", c, a->rank, size));
  CX_TRY(cx_expect_writable("the result", c));
  if (term) CX_TRY(cx_expect_alike("the added tensor", term, "the first factor", a));
  if (a->rank == 2) {
    cx_unsqueeze(a, 0);
    cx_unsqueeze(b, 0);
    cx_unsqueeze(c, 0);
  }
  cx_stream_context *ctx;
  cx_scope scope;
  CX_TRY(cx_context_stream(context, c->device, &ctx));
  CX_TRY(cx_scope_begin(&scope, &ctx->stream));
  cx_status status = term ? start_from(ctx, matmul, *term) : CX_OK;
  return cx_scope_end(&scope, status == CX_OK ? run(ctx, matmul) : status);
}
