/* Convolution through the algorithms that every cuDNN from 5 to 9 has. */
#include "backends/cudnn/conv/legacy_descriptors.h"
#include "backends/cudnn/errata.h"

enum { MAX_RANKS = 32, PRECOMPUTED_GEMM = 1 };

/* For each pass: every algorithm, the ones that fit most problems first, and by bit those whose
 * sums depend on timing. */
static const struct {
  int count, order[7];
  unsigned unrepeatable;
} algorithms[] = {
    [CX_FORWARD] = {7, {1, 0, 2, 6, 7, 5, 4}, 0},
    [CX_BACKWARD_DATA] = {6, {1, 0, 4, 5, 3, 2}, 1u << 0},
    [CX_BACKWARD_FILTER] = {6, {1, 0, 3, 5, 2, 6}, 1u << 0 | 1u << 3},
};

typedef struct {
  cx_plan head;
  cx_conv_descriptors
      described;     /* borrowed from the stream's cache, to spare each run the search */
  uint64_t removals; /* from that cache, when they were found */
} legacy_plan;

static cx_status find_descriptors(cx_stream_context *ctx, const cx_conv *conv, legacy_plan *self) {
  CX_TRY(cx_describe_legacy_conv(ctx, conv, self->head.config.half_arithmetic, &self->described));
  self->removals = ctx->descriptors.removals;
  return CX_OK;
}

/* Describing anything else may evict them, so this comes last. */
static cx_status refresh_descriptors(cx_stream_context *ctx, const cx_conv *conv,
                                     legacy_plan *self) {
  return self->removals == ctx->descriptors.removals ? CX_OK : find_descriptors(ctx, conv, self);
}

static bool is_known(const cx_stream_context *ctx, const cx_conv *conv, int algorithm) {
  enum { TILED_FILTER_GRADIENT = 6 };
  int nonfused_winograd = conv->pass == CX_FORWARD ? 7 : 5;
  if (algorithm == nonfused_winograd) return ctx->cudnn->can.nonfused_winograd;
  if (algorithm == TILED_FILTER_GRADIENT && conv->pass == CX_BACKWARD_FILTER)
    return ctx->cudnn->can.tiled_filter_gradient;
  for (int i = 0; i < algorithms[conv->pass].count; i++)
    if (algorithms[conv->pass].order[i] == algorithm) return true;
  return false;
}

static bool can_fuse(const cx_stream_context *ctx, const cx_conv *conv, int algorithm) {
  const cx_capabilities *can = &ctx->cudnn->can;
  if (!cx_conv_adds_bias(conv) || cx_has_erratum(ctx, conv, CX_NO_FUSION) ||
      cx_is_blocked(ctx, conv, CX_BLOCK_FUSED_ALGORITHM, algorithm))
    return false;
  return conv->relu ? can->fused_relu : can->fused_bias && algorithm == PRECOMPUTED_GEMM;
}

static void offer(const cx_stream_context *ctx, const cx_conv *conv, int algorithm,
                  cx_engine_configs *configs) {
  bool may_narrow = conv->settings.half_arithmetic && conv->x.type == CX_HALF;
  for (int narrow = may_narrow; narrow >= 0; narrow--)
    for (int fused = can_fuse(ctx, conv, algorithm); fused >= 0; fused--)
      cx_add_config(configs, &(cx_engine_config){.api = CX_LEGACY_API,
                                                 .fused = fused,
                                                 .index = algorithm,
                                                 .half_arithmetic = narrow});
}

static cx_status ask_for_ranks(cx_stream_context *ctx, cx_pass pass, const cx_conv_descriptors *d,
                               int *count, cx_algo_perf *ranks) {
  if (pass == CX_FORWARD)
    return CX_CUDNN(ctx->cudnn, GetConvolutionForwardAlgorithm_v7, ctx->handle, d->x, d->w, d->conv,
                    d->y, MAX_RANKS, count, ranks);
  if (pass == CX_BACKWARD_DATA)
    return CX_CUDNN(ctx->cudnn, GetConvolutionBackwardDataAlgorithm_v7, ctx->handle, d->w, d->y,
                    d->conv, d->x, MAX_RANKS, count, ranks);
  return CX_CUDNN(ctx->cudnn, GetConvolutionBackwardFilterAlgorithm_v7, ctx->handle, d->x, d->y,
                  d->conv, d->w, MAX_RANKS, count, ranks);
}

static cx_status ask_for_one(cx_stream_context *ctx, cx_pass pass, const cx_conv_descriptors *d,
                             size_t cap, cx_enum *algorithm) {
  if (pass == CX_FORWARD)
    return CX_CUDNN(ctx->cudnn, GetConvolutionForwardAlgorithm, ctx->handle, d->x, d->w, d->conv,
                    d->y, CX_CUDNN_CONVOLUTION_FWD_SPECIFY_WORKSPACE_LIMIT, cap, algorithm);
  if (pass == CX_BACKWARD_DATA)
    return CX_CUDNN(ctx->cudnn, GetConvolutionBackwardDataAlgorithm, ctx->handle, d->w, d->y,
                    d->conv, d->x, CX_CUDNN_CONVOLUTION_BWD_DATA_SPECIFY_WORKSPACE_LIMIT, cap,
                    algorithm);
  return CX_CUDNN(ctx->cudnn, GetConvolutionBackwardFilterAlgorithm, ctx->handle, d->x, d->y,
                  d->conv, d->w, CX_CUDNN_CONVOLUTION_BWD_FILTER_SPECIFY_WORKSPACE_LIMIT, cap,
                  algorithm);
}

static cx_status list(cx_stream_context *ctx, const cx_conv *conv, bool fallback,
                      cx_engine_configs *configs) {
  if (fallback) {
    for (int i = 0; i < algorithms[conv->pass].count; i++)
      offer(ctx, conv, algorithms[conv->pass].order[i], configs);
    return CX_OK;
  }
  cx_conv_descriptors described;
  cx_algo_perf ranks[MAX_RANKS] = {{0}};
  int count = 1;
  CX_TRY(cx_describe_legacy_conv(ctx, conv, false, &described));
  if (ctx->cudnn->can.ranked_algorithms)
    CX_TRY(ask_for_ranks(ctx, conv->pass, &described, &count, ranks));
  else
    CX_TRY(
        ask_for_one(ctx, conv->pass, &described, cx_workspace_cap(ctx, conv), &ranks[0].algorithm));
  for (int i = 0; i < count && i < MAX_RANKS; i++)
    if (ranks[i].status == 0) offer(ctx, conv, (int)ranks[i].algorithm, configs);
  return CX_OK;
}

static cx_status check_config(const cx_stream_context *ctx, const cx_conv *conv,
                              const cx_engine_config *config) {
  int algorithm = config->index;
  if (!is_known(ctx, conv, algorithm) || (config->fused && !can_fuse(ctx, conv, algorithm)) ||
      (config->half_arithmetic && !conv->settings.half_arithmetic))
    return cx_fail(CX_UNSUPPORTED, "algorithm %d does not apply", algorithm);
  if (conv->settings.deterministic && algorithms[conv->pass].unrepeatable >> algorithm & 1)
    return cx_fail(CX_UNSUPPORTED, "algorithm %d is not deterministic", algorithm);
  if (cx_has_erratum(ctx, conv, CX_NO_LEGACY_API) ||
      cx_is_blocked(ctx, conv, CX_BLOCK_ALGORITHM, algorithm))
    return cx_fail(CX_UNSUPPORTED, "algorithm %d is faulty in this cuDNN", algorithm);
  return CX_OK;
}

static cx_status build(cx_stream_context *ctx, const cx_conv *conv, cx_plan *plan) {
  legacy_plan *self = (legacy_plan *)plan;
  cx_enum algorithm = (cx_enum)plan->config.index;
  CX_TRY(check_config(ctx, conv, &plan->config));
  CX_TRY(find_descriptors(ctx, conv, self));
  cx_conv_descriptors d = self->described;
  if (conv->pass == CX_FORWARD)
    return CX_CUDNN(ctx->cudnn, GetConvolutionForwardWorkspaceSize, ctx->handle, d.x, d.w, d.conv,
                    d.y, algorithm, &plan->workspace_bytes);
  if (conv->pass == CX_BACKWARD_DATA)
    return CX_CUDNN(ctx->cudnn, GetConvolutionBackwardDataWorkspaceSize, ctx->handle, d.w, d.y,
                    d.conv, d.x, algorithm, &plan->workspace_bytes);
  return CX_CUDNN(ctx->cudnn, GetConvolutionBackwardFilterWorkspaceSize, ctx->handle, d.x, d.y,
                  d.conv, d.w, algorithm, &plan->workspace_bytes);
}

static cx_status run_fused(cx_stream_context *ctx, const cx_conv *conv, legacy_plan *self,
                           void *workspace) {
  const cx_plan *plan = &self->head;
  const cx_conv_descriptors *d = &self->described;
  cx_view bias = cx_bias_view(conv);
  cx_tensor_desc biases;
  cx_activation_desc activation;
  CX_TRY(cx_describe_tensor(ctx, &bias, &biases));
  CX_TRY(cx_describe_fused_activation(
      ctx, conv->relu ? CX_CUDNN_ACTIVATION_RELU : CX_CUDNN_ACTIVATION_IDENTITY, &activation));
  CX_TRY(refresh_descriptors(ctx, conv, self));
  bool residual = conv->residual.rank > 0;
  cx_scalar alpha = cx_scalar_for(bias.type, conv->alpha);
  cx_scalar beta = cx_scalar_for(bias.type, residual);
  return CX_CUDNN(ctx->cudnn, ConvolutionBiasActivationForward, ctx->handle, &alpha, d->x,
                  conv->x.data, d->w, conv->w.data, d->conv, (cx_enum)plan->config.index, workspace,
                  plan->workspace_bytes, &beta, d->y, residual ? conv->residual.data : conv->y.data,
                  biases, bias.data, activation, d->y, conv->y.data);
}

static cx_status run(cx_stream_context *ctx, const cx_conv *conv, cx_plan *plan, void *workspace) {
  legacy_plan *self = (legacy_plan *)plan;
  if (plan->config.fused) return run_fused(ctx, conv, self, workspace);
  CX_TRY(refresh_descriptors(ctx, conv, self));

  cx_conv_descriptors d = self->described;
  cx_enum algorithm = (cx_enum)plan->config.index;
  cx_scalar alpha = cx_scalar_for(conv->x.type, conv->alpha);
  cx_scalar beta = cx_scalar_for(conv->x.type, conv->beta);
  void *x = conv->x.data, *w = conv->w.data, *y = conv->y.data;
  if (conv->pass == CX_FORWARD)
    return CX_CUDNN(ctx->cudnn, ConvolutionForward, ctx->handle, &alpha, d.x, x, d.w, w, d.conv,
                    algorithm, workspace, plan->workspace_bytes, &beta, d.y, y);
  if (conv->pass == CX_BACKWARD_DATA)
    return CX_CUDNN(ctx->cudnn, ConvolutionBackwardData, ctx->handle, &alpha, d.w, w, d.y, y,
                    d.conv, algorithm, workspace, plan->workspace_bytes, &beta, d.x, x);
  return CX_CUDNN(ctx->cudnn, ConvolutionBackwardFilter, ctx->handle, &alpha, d.x, x, d.y, y,
                  d.conv, algorithm, workspace, plan->workspace_bytes, &beta, d.w, w);
}

const cx_planner cx_legacy_planner = {sizeof(legacy_plan), list, build, run, NULL};
