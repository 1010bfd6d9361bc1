#include "ops/resample.h"

#include "ops/checks.h"

static cx_status make_axis(cx_resample_mode mode, const cx_view *x, const cx_view *y, int d,
                           int before, cx_axis *axis) {
  int64_t inputs = x->size[d], outputs = y->size[d], after = outputs - inputs - before;
  if (inputs > CX_MAX_RESAMPLED_SIDE || outputs > CX_MAX_RESAMPLED_SIDE)
    return cx_fail(CX_BAD_INPUT, "cannot make %s from %s: a side may have %d elements at most",
                   cx_shape(y).text, cx_shape(x).text, CX_MAX_RESAMPLED_SIDE);
  if (mode == CX_PAD_CONSTANT && inputs + (before < 0 ? before : 0) + (after < 0 ? after : 0) < 1)
    return cx_fail(CX_BAD_INPUT, "the padding crops away all of %s", cx_shape(x).text);
  if (mode == CX_PAD_REFLECT && (before >= inputs || after >= inputs))
    return cx_fail(CX_BAD_INPUT, "the padding must be smaller than the input, which is %s",
                   cx_shape(x).text);
  if (mode == CX_UPSAMPLE_NEAREST && outputs % inputs != 0)
    return cx_fail(CX_BAD_INPUT, "%s is not a multiple of %s", cx_shape(y).text, cx_shape(x).text);
  *axis = (cx_axis){.factor = cx_divisor_of(mode == CX_UPSAMPLE_NEAREST ? outputs / inputs : 1),
                    .inputs = (int)inputs,
                    .outputs = (int)outputs,
                    .before = before,
                    .ratio = outputs > 1 ? (float)(inputs - 1) / (float)(outputs - 1) : 0};
  return CX_OK;
}

static cx_status run(cx_stream_context *ctx, cx_resampling *resampling) {
  cx_view given = resampling->from;
  if (cx_ranges_meet(&given, &resampling->to)) {
    CX_TRY(cx_scratch_like(&ctx->stream, &given, false, &resampling->from));
    CX_TRY(ctx->backend->copy(ctx, &given, &resampling->from));
  }
  return ctx->backend->resample(ctx, resampling);
}

cx_status cx_resample(cx_context *context, cx_resampling *resampling, int spatial,
                      const int *before) {
  cx_view *from = &resampling->from, *to = &resampling->to;
  const cx_view *x = resampling->backward ? to : from, *y = resampling->backward ? from : to;
  int leading = from->rank - spatial, absent = CX_RESAMPLE_AXES - spatial;
  CX_TRY(cx_expect_alike("the result", to, "the input", from));
  CX_TRY(cx_expect_writable("the result", to));
  for (int i = 0; i < absent; i++)
    resampling->axes[i] = (cx_axis){.factor = cx_divisor_of(1), .inputs = 1, .outputs = 1};
  for (int i = 0; i < spatial; i++)
    CX_TRY(
        make_axis(resampling->mode, x, y, leading + i, before[i], &resampling->axes[absent + i]));
  while (from->rank < CX_RESAMPLE_RANK) {
    int d = leading++ < 2 ? 0 : 2;
    cx_unsqueeze(from, d);
    cx_unsqueeze(to, d);
  }
  cx_stream_context *ctx;
  cx_scope scope;
  CX_TRY(cx_context_stream(context, to->device, &ctx));
  CX_TRY(cx_scope_begin(&scope, &ctx->stream));
  return cx_scope_end(&scope, run(ctx, resampling));
}
