/* Adds a bias as the shift of a batch normalisation that does nothing else. cuDNN's call for
 * adding one is a general kernel, which runs at a third of the speed of a copy. */
#include "backends/cudnn/bias.h"
#include "backends/cudnn/conv/detour.h"
#include "backends/cudnn/layers.h"

enum { ONES, ZEROS, WIDE_BIAS, VECTORS };

typedef struct {
  cx_plan head;
  void *memory;
  cx_view vectors[VECTORS]; /* float under half, as normalisation wants them */
} normalising_plan;

bool cx_can_normalise_bias(const cx_stream_context *ctx, const cx_conv *conv) {
  return conv->bias.rank && !cx_conv_is_channels_last(conv) &&
         (conv->x.type != CX_HALF || ctx->cudnn->can.mixed_op_tensor);
}

/* Normalisation is not documented to work in place, so the bare result goes on the stage. */
static cx_conv staged_conv(cx_stage *stage, const cx_conv *conv) {
  cx_conv staged = cx_conv_without_epilogue(conv);
  cx_stage_view(stage, cx_conv_writable_result(&staged));
  return staged;
}

static cx_status make_vectors(cx_stream_context *ctx, const cx_view *bias, normalising_plan *self) {
  cx_view vector = cx_contiguous_view(NULL, cx_wide_type(bias->type), ctx->device, 1, bias->size);
  cx_stage measure = {0};
  for (int i = 0; i < VECTORS; i++) cx_stage_view(&measure, &vector);
  CX_TRY(cx_ctx_allocate(ctx, measure.used, &self->memory));
  cx_stage stage = {.workspace = self->memory};
  for (int i = 0; i < VECTORS; i++) {
    cx_stage_view(&stage, &vector);
    self->vectors[i] = vector;
  }
  cx_tensor_desc described;
  cx_scalar one = cx_scalar_for(vector.type, 1);
  CX_TRY(cx_describe_tensor(ctx, &vector, &described));
  CX_TRY(CX_CUDNN(ctx->cudnn, SetTensor, ctx->handle, described, self->vectors[ONES].data, &one));
  return cx_gpu_zero(ctx, &self->vectors[ZEROS]);
}

static cx_status build(cx_stream_context *ctx, const cx_conv *conv, cx_plan *head) {
  if (!cx_can_normalise_bias(ctx, conv) || head->config.fused != CX_UNFUSED)
    return cx_fail(CX_UNSUPPORTED, "there is no bias to add by normalising");
  cx_stage stage = {0};
  cx_conv staged = staged_conv(&stage, conv);
  CX_TRY(cx_wrap_plan(ctx, &staged, &stage, CX_BIAS_BY_NORMALISING, head));
  return make_vectors(ctx, &conv->bias, (normalising_plan *)head);
}

static cx_status run(cx_stream_context *ctx, const cx_conv *conv, cx_plan *head) {
  const cx_view *vectors = ((const normalising_plan *)head)->vectors;
  cx_stage stage = cx_stage_after(ctx, head->wrapped);
  cx_conv staged = staged_conv(&stage, conv);
  /* A variance of 0 and an epsilon of 1 divide by exactly 1. */
  cx_batch_norm shift = {.io = {.x = *cx_conv_result(&staged), .y = *cx_conv_result(conv)},
                         .weight = vectors[ONES],
                         .bias = conv->bias,
                         .mean = vectors[ZEROS],
                         .variance = vectors[ZEROS],
                         .epsilon = 1};
  if (conv->bias.type == CX_HALF) {
    shift.bias = vectors[WIDE_BIAS];
    CX_TRY(cx_apply(ctx, &shift.bias, CX_MAXIMUM, 1, &conv->bias, 1, &conv->bias));
  }
  CX_TRY(cx_run_wrapped(ctx, &staged, head->wrapped));
  CX_TRY(cx_cudnn_batch_norm(ctx, &shift));
  cx_conv rest = *conv;
  rest.bias.rank = 0;
  return cx_cudnn_epilogue(ctx, &rest);
}

static void release(cx_stream_context *ctx, cx_plan *head) {
  void *memory = ((normalising_plan *)head)->memory;
  if (memory) ctx->driver->StreamSynchronize(ctx->home_stream); /* it may still be filling */
  cx_ctx_free(ctx, memory);
}

const cx_planner cx_normalising_planner = {sizeof(normalising_plan), NULL, build, run, release};
