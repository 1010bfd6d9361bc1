/* Turns any convolution into ones that the loaded cuDNN can plan. */
#include "backends/cudnn/bias.h"
#include "backends/cudnn/conv/choose.h"
#include "backends/cudnn/descriptors.h"
#include "backends/cudnn/errata.h"
#include "backends/cudnn/operations.h"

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

/* Gives `packed` one layout, with an empty temporary for each view that lacks it. */
static cx_status lay_out(cx_stream_context *ctx, const cx_conv *conv, bool channels_last,
                         cx_conv *packed) {
  *packed = *conv;
  cx_view *views[] = {&packed->x, &packed->w, &packed->y, &packed->residual};
  for (int i = 0; i < CX_COUNT(views); i++) {
    cx_view given = *views[i];
    if (given.rank == 0) continue;
    bool laid_out = channels_last ? cx_is_channels_last(&given) : cx_is_contiguous(&given);
    if (laid_out && cx_is_word_aligned(&given))
      (channels_last ? cx_set_channels_last_strides : cx_set_contiguous_strides)(views[i]);
    else
      CX_TRY(cx_ctx_temporary_like(ctx, &given, channels_last, views[i]));
  }
  return CX_OK;
}

typedef cx_status convolver(cx_stream_context *ctx, const cx_conv *conv);

/* Fills the temporaries of `packed` from `conv`, runs it, and copies the result back. */
static cx_status run_on_copies(cx_stream_context *ctx, const cx_conv *conv, const cx_conv *packed,
                               convolver *run) {
  CX_TRY(cx_gpu_copy_operands(ctx, conv, packed));
  CX_TRY(run(ctx, packed));
  return cx_gpu_axpby(ctx, 1, cx_conv_result(packed), 0, cx_conv_result(conv));
}

/* Runs a convolution whose views have any strides, through contiguous copies. */
static cx_status convolve_packed(cx_stream_context *ctx, const cx_conv *conv) {
  cx_conv packed;
  CX_TRY(lay_out(ctx, conv, false, &packed));
  return run_on_copies(ctx, conv, &packed, cx_cudnn_convolve);
}

static bool has_faulty_layout(const cx_stream_context *ctx, const cx_conv *conv) {
  const cx_view *w = &conv->w;
  if (ctx->cudnn->can.sound_half_volumes || w->type != CX_HALF || w->rank != 5) return false;
  return w->size[2] * w->size[3] * w->size[4] > 1 &&
         !(cx_is_channels_last(&conv->x) && cx_is_channels_last(w) &&
           cx_is_channels_last(&conv->y));
}

/* Changing API is no escape from the fault, since cuDNN 9 runs the same engines under both. */
static cx_status avoid_faulty_layout(cx_stream_context *ctx, const cx_conv *conv) {
  enum { LARGE_BYTES = 1 << 30 }; /* the fault was seen at 3.7 GB, and its onset is unknown */
  cx_conv packed;
  CX_TRY(lay_out(ctx, conv, true, &packed));
  cx_status status = cx_has_given_up_planning(ctx, &packed)
                         ? CX_UNSUPPORTED
                         : run_on_copies(ctx, conv, &packed, cx_run_best_plan);
  if (status != CX_UNSUPPORTED) return status;
  if (cx_bytes(&conv->x) >= LARGE_BYTES || cx_bytes(&conv->y) >= LARGE_BYTES)
    return cx_fail(CX_UNSUPPORTED, "no channels-last plan was found, and without one cuDNN 9.8 to "
                                   "9.14 can get large 3-D half convolutions wrong");
  CX_TRY(cx_run_best_plan(ctx, conv));
  cx_give_up_planning(ctx, &packed);
  return CX_OK;
}

/* The faulty kernel's engine is not known, so no other TF32 engine can be trusted either. */
static cx_status avoid_tf32(cx_stream_context *ctx, const cx_conv *conv) {
  cx_conv exact = *conv;
  exact.settings.allow_tf32 = false;
  return cx_cudnn_convolve(ctx, &exact);
}

static cx_status slice_groups(cx_stream_context *ctx, const cx_conv *conv) {
  int groups = conv->geometry.groups, temporaries = ctx->temporaries.used;
  int64_t inputs = conv->x.size[1] / groups, outputs = conv->y.size[1] / groups;
  for (int group = 0; group < groups; group++) {
    cx_conv slice = cx_conv_without_epilogue(conv);
    slice.geometry.groups = 1;
    slice.x = cx_narrow(&conv->x, 1, group * inputs, inputs);
    slice.w = cx_narrow(&conv->w, 0, group * outputs, outputs);
    slice.y = cx_narrow(&conv->y, 1, group * outputs, outputs);
    CX_TRY(convolve_packed(ctx, &slice));
    ctx->temporaries.used = temporaries;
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
  CX_TRY(cx_ctx_temporary_like(ctx, &shape, false, &stuffed.w));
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
  CX_TRY(cx_gpu_zero(ctx, &stuffed.w));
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
static bool needs_separate_epilogue(const cx_stream_context *ctx, const cx_conv *conv) {
  return cx_conv_has_epilogue(conv) &&
         (conv->alpha != 1 || conv->beta != 0 || cx_has_faulty_fusion(ctx, conv));
}

static cx_status convolve(cx_stream_context *ctx, const cx_conv *conv) {
  if (cx_span(&conv->x) > CX_MAX_SPAN || cx_span(&conv->w) > CX_MAX_SPAN ||
      cx_span(&conv->y) > CX_MAX_SPAN)
    return convolve_oversized(ctx, conv);
  if (!ctx->cudnn->can.dilation && is_dilated(conv)) return stuff_filter(ctx, conv);
  if (!ctx->cudnn->can.groups && conv->geometry.groups > 1) return slice_groups(ctx, conv);
  if (needs_separate_epilogue(ctx, conv)) {
    cx_conv bare = cx_conv_without_epilogue(conv);
    CX_TRY(cx_cudnn_convolve(ctx, &bare));
    return cx_cudnn_epilogue(ctx, conv);
  }
  if (conv->settings.allow_tf32 && cx_has_faulty_tf32(ctx, conv->x.rank))
    return avoid_tf32(ctx, conv);
  if (has_faulty_layout(ctx, conv)) return avoid_faulty_layout(ctx, conv);
  cx_status status = cx_run_best_plan(ctx, conv);
  if (status != CX_UNSUPPORTED || !cx_conv_is_channels_last(conv)) return status;
  CX_TRY(convolve_packed(ctx, conv));
  cx_give_up_planning(ctx, conv);
  return CX_OK;
}

cx_status cx_cudnn_convolve(cx_stream_context *ctx, const cx_conv *conv) {
  int temporaries = ctx->temporaries.used;
  cx_status status = convolve(ctx, conv);
  ctx->temporaries.used = temporaries;
  return status;
}
