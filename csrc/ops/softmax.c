#include "ops/layer_io.h"
#include "ops/layers.h"

typedef struct {
  const cx_softmax *softmax;
  int64_t size[3]; /* samples, classes, places */
} softmax_call;

static cx_status run_softmax(cx_stream_context *ctx, void *arguments) {
  const softmax_call *call = arguments;
  cx_softmax folded = *call->softmax;
  folded.io = cx_reshaped_io(&call->softmax->io, 3, call->size);
  if (folded.without_cudnn && ctx->backend->own_softmax)
    return ctx->backend->own_softmax(ctx, &folded);
  return ctx->backend->softmax(ctx, &folded);
}

cx_status cx_apply_softmax(cx_context *context, cx_softmax *softmax, int spatial,
                           bool over_whole_sample) {
  cx_layer_io *io = &softmax->io;
  const cx_view *x = &io->x;
  int batched_rank = spatial == 2 && x->rank <= 2 ? 2 : spatial + 2;
  CX_TRY(cx_expect_batch_or_sample(x, batched_rank));
  CX_TRY(cx_check_io(io, x->size));
  cx_batch_io(io, batched_rank);
  int64_t places = cx_plane_elements(x);
  softmax_call call = {softmax, {x->size[0], x->size[1], places}};
  if (over_whole_sample) {
    call.size[1] *= places;
    call.size[2] = 1;
  }
  if (cx_is_backward(io)) io->x = (cx_view){0};
  if (!softmax->without_cudnn) return cx_dispatch_io(context, io, 0, run_softmax, &call);
  cx_operand operands[CX_IO_OPERANDS];
  cx_io_operands(io, 0, operands);
  for (int i = 1; i < CX_IO_OPERANDS; i++)
    if (operands[i].view->rank)
      CX_TRY(
          cx_expect_alike(operands[i].name, operands[i].view, operands[0].name, operands[0].view));
  return cx_dispatch_kernels(context, operands, CX_IO_OPERANDS, run_softmax, &call);
}
