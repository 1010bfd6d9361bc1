/* Turns any convolution into ones that the loaded cuDNN can plan. */
#include "backends/cudnn/conv/plan.h"
#include "backends/cudnn/descriptors.h"
#include "backends/cudnn/errata.h"

static cx_status split_batch(cx_stream_context *ctx, const cx_conv *conv, int64_t piece) {
  int64_t batch = conv->x.size[0];
  for (int64_t first = 0; first < batch; first += piece) {
    int64_t length = batch - first < piece ? batch - first : piece;
    cx_conv part = *conv;
    part.x = cx_narrow(&conv->x, 0, first, length);
    part.y = cx_narrow(&conv->y, 0, first, length);
    if (conv->residual.rank) part.residual = cx_narrow(&conv->residual, 0, first, length);
    if (conv->pass == CX_BACKWARD_FILTER && first > 0) part.beta = 1;
    CX_TRY(cx_cudnn_convolve(ctx, &part));
  }
  return CX_OK;
}

/* Runs a convolution whose views have any strides, through contiguous copies. */
static cx_status convolve_packed(cx_stream_context *ctx, const cx_conv *conv) {
  cx_conv packed = *conv;
  cx_view *views[] = {&packed.x, &packed.w, &packed.y, &packed.residual};
  for (int i = 0; i < CX_COUNT(views); i++) {
    cx_view given = *views[i];
    if (given.rank == 0) continue;
    cx_set_contiguous_strides(views[i]);
    if (cx_is_contiguous(&given) && cx_is_word_aligned(&given)) continue;
    CX_TRY(cx_scratch_like(&ctx->stream, &given, false, views[i]));
    if (views[i] != cx_conv_result(&packed) || conv->beta != 0)
      CX_TRY(cx_gpu_copy(ctx, &given, views[i]));
  }
  CX_TRY(cx_cudnn_convolve(ctx, &packed));
  return cx_gpu_copy(ctx, cx_conv_result(&packed), cx_conv_result(conv));
}

/* The faulty kernel's engine is not known, so no other TF32 engine can be trusted either. */
static cx_status avoid_tf32(cx_stream_context *ctx, const cx_conv *conv) {
  cx_conv exact = *conv;
  exact.settings.allow_tf32 = false;
  return cx_cudnn_convolve(ctx, &exact);
}

static cx_status slice_groups(cx_stream_context *ctx, const cx_conv *conv) {
  int groups = conv->geometry.groups;
  cx_scratch_mark mark = ctx->stream.scratch;
  int64_t inputs = conv->x.size[1] / groups, outputs = conv->y.size[1] / groups;
  for (int group = 0; group < groups; group++) {
    cx_conv slice = cx_conv_without_epilogue(conv);
    slice.geometry.groups = 1;
    slice.x = cx_narrow(&conv->x, 1, group * inputs, inputs);
    slice.w = cx_narrow(&conv->w, 0, group * outputs, outputs);
    slice.y = cx_narrow(&conv->y, 1, group * outputs, outputs);
    CX_TRY(convolve_packed(ctx, &slice));
    cx_release_scratch(&ctx->stream, mark);
  }
  return cx_cudnn_epilogue(ctx, conv);
}

static bool is_dilated(const cx_conv *conv) {
  for (int d = 0; d < conv->x.rank - 2; d++)
    if (conv->geometry.dilation[d] > 1) return true;
  return false;
}

/* A dilated filter is a larger one with zeros between its taps. */
static cx_status stuff_filter(cx_stream_context *ctx, const cx_conv *conv) {
  cx_conv stuffed = *conv;
  cx_view shape = conv->w;
  for (int d = 2; d < shape.rank; d++) {
    shape.size[d] = (shape.size[d] - 1) * conv->geometry.dilation[d - 2] + 1;
    stuffed.geometry.dilation[d - 2] = 1;
  }
  if (!cx_sizes_fit(shape.rank, shape.size))
    return cx_fail(CX_UNSUPPORTED, "this cuDNN has no dilation, and the filter is too large");
  CX_TRY(cx_scratch_like(&ctx->stream, &shape, false, &stuffed.w));
  cx_view taps = stuffed.w;
  for (int d = 2; d < taps.rank; d++) {
    taps.size[d] = conv->w.size[d];
    taps.stride[d] *= conv->geometry.dilation[d - 2];
  }
  if (conv->pass == CX_BACKWARD_FILTER) {
    stuffed.beta = 0;
    CX_TRY(cx_cudnn_convolve(ctx, &stuffed));
    return cx_gpu_axpby(ctx, 1, &taps, conv->beta, &conv->w);
  }
  CX_TRY(cx_zero(&ctx->stream, &stuffed.w));
  CX_TRY(cx_gpu_axpby(ctx, 1, &conv->w, 0, &taps));
  return cx_cudnn_convolve(ctx, &stuffed);
}

static cx_status convolve_oversized(cx_stream_context *ctx, const cx_conv *conv) {
  int64_t x_piece = cx_samples_at_once(&conv->x), y_piece = cx_samples_at_once(&conv->y);
  int64_t piece = x_piece < y_piece ? x_piece : y_piece;
  if (piece < conv->x.size[0]) return split_batch(ctx, conv, piece);
  return cx_fail(CX_UNSUPPORTED, "one sample, or the weight, has over 2^31-1 elements");
}

/* Fused plans take no scales. */
static bool needs_separate_epilogue(const cx_conv *conv) {
  return cx_conv_has_epilogue(conv) && (conv->alpha != 1 || conv->beta != 0);
}

static cx_status separate_epilogue(cx_stream_context *ctx, const cx_conv *conv) {
  cx_conv bare = cx_conv_without_epilogue(conv);
  CX_TRY(cx_cudnn_convolve(ctx, &bare));
  return cx_cudnn_epilogue(ctx, conv);
}

typedef cx_status (*rewrite)(cx_stream_context *ctx, const cx_conv *conv);

static rewrite rewrite_for(const cx_stream_context *ctx, const cx_conv *conv) {
  if (cx_span(&conv->x) > CX_MAX_SPAN || cx_span(&conv->w) > CX_MAX_SPAN ||
      cx_span(&conv->y) > CX_MAX_SPAN)
    return convolve_oversized;
  if (!ctx->cudnn->can.dilation && is_dilated(conv)) return stuff_filter;
  if (!ctx->cudnn->can.groups && conv->geometry.groups > 1) return slice_groups;
  return needs_separate_epilogue(conv) ? separate_epilogue : NULL;
}

bool cx_needs_rewriting(const cx_stream_context *ctx, const cx_conv *conv) {
  return rewrite_for(ctx, conv) != NULL;
}

/* Our depthwise kernels need no rewriting. */
static cx_status convolve_rewritten(cx_stream_context *ctx, const cx_conv *conv, rewrite way) {
  if (cx_may_run_depthwise(ctx, conv)) {
    cx_status status = cx_run_best_plan(ctx, conv);
    if (status != CX_UNSUPPORTED) return status;
    cx_give_up_planning(ctx, conv);
  }
  return way(ctx, conv);
}

static cx_status convolve(cx_stream_context *ctx, const cx_conv *conv) {
  rewrite way = rewrite_for(ctx, conv);
  if (way) return convolve_rewritten(ctx, conv, way);
  if (conv->settings.allow_tf32 && cx_has_erratum(ctx, conv, CX_NO_TF32))
    return avoid_tf32(ctx, conv);

  cx_status status = cx_run_best_plan(ctx, conv);
  if (status != CX_UNSUPPORTED || !cx_conv_is_channels_last(conv)) return status;
  CX_TRY(convolve_packed(ctx, conv));
  cx_give_up_planning(ctx, conv);
  return CX_OK;
}

cx_status cx_cudnn_convolve(cx_stream_context *ctx, const cx_conv *conv) {
  cx_scratch_mark mark = ctx->stream.scratch;
  cx_status status = convolve(ctx, conv);
  cx_release_scratch(&ctx->stream, mark);
  return status;
}
