#include "backends/cuda/loss.h"

#include "backends/cpu/operations.h"
#include "backends/cuda/fallback.h"
#include "base/integers.h"
#include "cuda/transfer.h"
#include "kernels/loss.h"

static const cx_kernel sums_kernel = {"kernels/loss.cu", "nll_sums", 1};
static const cx_kernel gradient_kernel = {"kernels/loss.cu", "nll_gradient", 1};

enum { PLACES_PER_BLOCK = 8 * CX_LOSS_THREADS, MAX_BLOCKS = 1024, SUMS_BYTES = 2 * sizeof(double) };

static cx_status launch(cx_stream *stream, const cx_kernel *kernel, cx_type type, int64_t blocks,
                        const cx_nll_parameters *a) {
  cx_grid grid = {.blocks = {(unsigned)blocks}, .threads = {CX_LOSS_THREADS}};
  return cx_launch(stream, &(cx_variant){kernel, {(int)type}}, &grid, a, sizeof *a);
}

static cx_status sum(cx_stream *stream, cx_type type, const cx_nll_parameters *given) {
  int64_t blocks = cx_divide_up(given->count, PLACES_PER_BLOCK);
  if (blocks == 1) return launch(stream, &sums_kernel, type, 1, given);
  cx_nll_parameters first = *given, second = *given;
  second.count = cx_min(blocks, MAX_BLOCKS);
  CX_TRY(cx_scratch(stream, (size_t)second.count * SUMS_BYTES, &first.sums));
  second.partials = first.sums;
  CX_TRY(launch(stream, &sums_kernel, type, second.count, &first));
  return launch(stream, &sums_kernel, type, 1, &second);
}

static cx_status run_kernels(cx_stream *stream, const cx_nll_loss *nll) {
  const cx_view *shape = nll->gradient.rank ? &nll->gradient : &nll->scores;
  cx_nll_parameters a = {.scores = nll->scores.data,
                         .target = nll->target.data,
                         .weights = nll->class_weights.data,
                         .gradient = nll->gradient.data,
                         .loss = nll->loss.data,
                         .total_weight = nll->total_weight.data,
                         .plane = cx_divisor_of(cx_plane_elements(shape)),
                         .count = cx_elements(&nll->target),
                         .classes = shape->size[1],
                         .ignored = nll->ignored,
                         .target_type = (int)nll->target.type,
                         .weights_type = (int)nll->class_weights.type,
                         .average = nll->average,
                         .loss_is_wide = nll->loss.type != shape->type};
  const char *name =
      nll->awaited ? CX_LABEL_NAME : "a ClassNLL or cross-entropy criterion: " CX_LABEL_NAME;
  CX_TRY(cx_prepare_index_check(stream, name, a.classes, &a.check));
  if (!a.gradient) return sum(stream, shape->type, &a);
  /* The weight is summed again, since the forward pass's may have overflowed a half. */
  if (a.average) {
    CX_TRY(cx_scratch(stream, SUMS_BYTES, &a.sums));
    CX_TRY(sum(stream, shape->type, &a));
  }
  CX_TRY(cx_zero(stream, shape));
  return launch(stream, &gradient_kernel, shape->type, cx_divide_up(a.count, CX_LOSS_THREADS), &a);
}

static cx_status run_on_host(cx_stream_context *ctx, void *nll) {
  return cx_cpu_nll_loss(ctx, nll);
}

cx_status cx_gpu_nll_loss(cx_stream_context *ctx, const cx_nll_loss *nll) {
  cx_status status = run_kernels(&ctx->stream, nll);
  if (!cx_falls_back(&ctx->stream, status)) return status;
  cx_nll_loss twin = *nll;
  const cx_mirrored views[] = {
      {&twin.scores, .read = true},        {&twin.target, .read = true},
      {&twin.class_weights, .read = true}, {&twin.gradient, .written = true},
      {&twin.loss, .written = true},       {&twin.total_weight, .written = true}};
  return cx_run_on_host(ctx, views, CX_COUNT(views), run_on_host, &twin);
}

void cx_list_loss_kernels(cx_variants *list) {
  for (int type = CX_FLOAT; type <= CX_HALF; type++) {
    cx_add_variant(list, (cx_variant){&sums_kernel, {type}});
    cx_add_variant(list, (cx_variant){&gradient_kernel, {type}});
  }
}
