/* What follows a convolution that was not fused, and the bias gradient. */

#include "backends/cuda/epilogue.h"
#include "backends/cuda/reduce.h"
#include "backends/cudnn/descriptors.h"
#include "backends/cudnn/operations.h"
#include "cuda/jit.h"

static cx_view by_channel(const cx_view *bias, int rank) {
  int64_t size[] = {1, bias->size[0], 1, 1, 1};
  return cx_contiguous_view(bias->data, bias->type, bias->device, rank, size);
}

cx_view cx_bias_view(const cx_conv *conv) {
  cx_view bias = by_channel(&conv->bias, conv->y.rank);
  if (cx_conv_is_channels_last(conv)) cx_set_channels_last_strides(&bias);
  return bias;
}

static cx_status add(cx_stream_context *ctx, const cx_view *term, cx_tensor_desc sum, void *sums) {
  cx_tensor_desc described;
  cx_scalar one = cx_scalar_for(term->type, 1);
  CX_TRY(cx_describe_tensor(ctx, term, &described));
  return CX_CUDNN(ctx->cudnn, AddTensor, ctx->handle, &one, described, term->data, &one, sum, sums);
}

cx_status cx_cudnn_epilogue(cx_stream_context *ctx, const cx_conv *conv) {
  if (!cx_conv_has_epilogue(conv)) return CX_OK;
  cx_status status =
      cx_has_nvrtc(&ctx->stream) ? cx_launch_epilogue(&ctx->stream, conv) : CX_UNSUPPORTED;
  if (status != CX_UNSUPPORTED) return status;

  const cx_view *result = cx_conv_result(conv);
  cx_tensor_desc described;
  CX_TRY(cx_describe_tensor(ctx, result, &described));
  if (conv->bias.rank) {
    cx_view bias = cx_bias_view(conv);
    CX_TRY(add(ctx, &bias, described, result->data));
  }
  if (conv->residual.rank) CX_TRY(add(ctx, &conv->residual, described, result->data));
  if (!conv->relu) return CX_OK;

  cx_activation_desc relu;
  cx_scalar one = cx_scalar_for(result->type, 1), zero = cx_scalar_for(result->type, 0);
  CX_TRY(cx_describe_activation(ctx, CX_CUDNN_ACTIVATION_RELU, 0, &relu));
  return CX_CUDNN(ctx->cudnn, ActivationForward, ctx->handle, relu, &one, described, result->data,
                  &zero, described, result->data);
}

cx_status cx_cudnn_bias_gradient(cx_stream_context *ctx, double alpha, const cx_view *y,
                                 double beta, const cx_view *bias) {
  cx_reduction reduction = cx_bias_reduction(alpha, y, beta, bias);
  cx_status status = cx_launch_reduction(&ctx->stream, &reduction);
  if (status != CX_UNSUPPORTED) return status;

  cx_view sums = reduction.result;
  cx_tensor_desc source, target;
  CX_TRY(cx_describe_tensor(ctx, &sums, &target));
  int64_t piece = cx_samples_at_once(y);
  for (int64_t first = 0; first < y->size[0]; first += piece) {
    cx_view part = cx_narrow(y, 0, first, y->size[0] - first < piece ? y->size[0] - first : piece);
    cx_scalar a = cx_scalar_for(y->type, alpha), b = cx_scalar_for(y->type, first ? 1 : beta);
    CX_TRY(cx_describe_tensor(ctx, &part, &source));
    CX_TRY(CX_CUDNN(ctx->cudnn, ConvolutionBackwardBias, ctx->handle, &a, source, part.data, &b,
                    target, sums.data));
  }
  return CX_OK;
}
