/* Our depthwise kernels as a plan, so that they are cached, tuned and replayed like cuDNN's. */
#include "backends/cuda/depthwise.h"
#include "backends/cudnn/conv/plan.h"
#include "backends/cudnn/errata.h"

typedef struct {
  cx_plan head;
  cx_depthwise launch;
} depthwise_plan;

/* A variable that cannot be read is reported by the search for another plan. */
bool cx_may_run_depthwise(cx_stream_context *ctx, const cx_conv *conv) {
  return cx_depthwise_takes(conv) && conv->settings.api == CX_ANY_API &&
         conv->settings.algorithm == CX_ANY_ALGORITHM && cx_read_blocked_engines() == CX_OK &&
         !cx_has_erratum(ctx, conv, CX_NO_DEPTHWISE) && cx_has_nvrtc(&ctx->stream);
}

static cx_status build(cx_stream_context *ctx, const cx_conv *conv, cx_plan *head) {
  if (!head->config.fused || !cx_may_run_depthwise(ctx, conv))
    return cx_fail(CX_UNSUPPORTED, "the depthwise kernels do not apply");
  return cx_prepare_depthwise(&ctx->stream, conv, &((depthwise_plan *)head)->launch,
                              &head->workspace_bytes);
}

static cx_status run(cx_stream_context *ctx, const cx_conv *conv, cx_plan *head, void *workspace) {
  return cx_launch_depthwise(&ctx->stream, conv, &((depthwise_plan *)head)->launch, workspace);
}

const cx_planner cx_depthwise_planner = {sizeof(depthwise_plan), NULL, build, run, NULL};
