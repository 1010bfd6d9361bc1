#include "backends/cudnn/errata.h"

enum { VOLUME_ENGINE = 23, BLAS_FORWARD_ENGINE = 58, BLAS_GRADIENT_ENGINE = 63 };
enum { FUSED_ENGINE = 34 };

static bool has_volume_fault(const cx_stream_context *ctx, const cx_conv *conv) {
  if (conv->x.rank != 5 || conv->pass == CX_BACKWARD_FILTER) return false;
  return conv->pass == CX_BACKWARD_DATA || !ctx->cudnn->can.sound_half_volumes;
}

static bool has_blas_fault(const cx_stream_context *ctx) {
  return ctx->gpu.capability == 120 && !ctx->cudnn->can.sound_blas_engines;
}

bool cx_is_faulty_engine(const cx_stream_context *ctx, const cx_conv *conv, int engine) {
  if (engine == VOLUME_ENGINE) return has_volume_fault(ctx, conv);
  int blas_engine = conv->pass == CX_FORWARD ? BLAS_FORWARD_ENGINE : BLAS_GRADIENT_ENGINE;
  return engine == blas_engine && has_blas_fault(ctx);
}

bool cx_has_faulty_engines(const cx_stream_context *ctx, const cx_conv *conv) {
  return has_volume_fault(ctx, conv) || has_blas_fault(ctx);
}

bool cx_is_faulty_fused_engine(const cx_stream_context *ctx, const cx_conv *conv, int engine) {
  return cx_conv_adds_bias(conv) && engine == FUSED_ENGINE && !ctx->cudnn->can.sound_fused_engines;
}

bool cx_has_faulty_fusion(const cx_stream_context *ctx, const cx_conv *conv) {
  const cx_capabilities *can = &ctx->cudnn->can;
  if (!can->sound_old_gpu_fusion && ctx->gpu.capability < CX_VOLTA) return true;
  return !can->sound_self_residual && conv->residual.rank &&
         cx_ranges_meet(&conv->residual, &conv->x);
}

bool cx_compiles_faulty_kernels(const cx_stream_context *ctx, const cx_conv *conv) {
  return conv->pass == CX_FORWARD && conv->geometry.groups > 1 && ctx->gpu.capability == 86 &&
         !ctx->cudnn->can.sound_compiled_groups;
}

bool cx_has_faulty_tf32(const cx_stream_context *ctx, int rank) {
  return rank == 5 && !ctx->cudnn->can.sound_tf32_volumes;
}
