#include "ops/layer_io.h"
#include "ops/layers.h"

static cx_status check_input(cx_batch_norm *norm, int batched_rank) {
  const cx_view *x = &norm->io.x;
  CX_TRY(cx_expect_batch_or_sample(x, batched_rank));
  int64_t size[CX_MAX_RANK];
  for (int d = 0; d < x->rank; d++) size[d] = x->size[d];
  size[x->rank == batched_rank] = cx_elements(&norm->mean);
  CX_TRY(cx_expect_sizes("the input", x, x->rank, size));
  return cx_check_io(&norm->io, size);
}

static cx_status run_batch_norm(cx_stream_context *ctx, void *norm) {
  return ctx->backend->batch_norm(ctx, norm);
}

static cx_status check_vectors_and_run(cx_context *context, cx_batch_norm *norm) {
  bool updates = norm->training && !cx_is_backward(&norm->io);
  unsigned running = CX_WIDE | (updates ? CX_UPDATE : CX_READ);
  unsigned saved = CX_WIDE | (updates ? CX_WRITE : CX_READ);
  cx_operand operands[] = {
      [CX_IO_OPERANDS] = {"running_mean", &norm->mean, running},
      {"running_var", &norm->variance, running},
      {"weight", &norm->weight, CX_WIDE | CX_READ},
      {"bias", &norm->bias, CX_WIDE | CX_READ},
      {"save_mean", &norm->batch_mean, saved},
      {"save_std", &norm->batch_scale, saved},
      {"gradWeight", &norm->weight_gradient, CX_WIDE | CX_UPDATE},
      {"gradBias", &norm->bias_gradient, CX_WIDE | CX_UPDATE},
  };
  for (int i = CX_IO_OPERANDS; i < CX_COUNT(operands); i++)
    if (operands[i].view->rank > 0)
      CX_TRY(cx_expect_sizes(operands[i].name, operands[i].view, 1, &norm->io.x.size[1]));
  cx_io_operands(&norm->io, norm->training ? 0 : CX_EITHER_LAYOUT, operands);
  return cx_dispatch(context, operands, CX_COUNT(operands), run_batch_norm, norm);
}

cx_status cx_apply_batch_norm(cx_context *context, cx_batch_norm *norm, int batched_rank) {
  cx_layer_io *io = &norm->io;
  if (!(norm->epsilon >= 0))
    return cx_fail(CX_BAD_INPUT, "eps must be 0 or more, not %g", norm->epsilon);
  CX_TRY(check_input(norm, batched_rank));
  cx_batch_io(io, batched_rank);
  /* One value has no variance. Like nn, use the running statistics and leave them alone. */
  if (cx_elements(&io->x) == io->x.size[1]) norm->training = false;
  if (!norm->training)
    norm->batch_mean = norm->batch_scale = (cx_view){0};
  else if (norm->batch_mean.rank == 0 || norm->batch_scale.rank == 0)
    return cx_fail(CX_BAD_INPUT, "save_mean or save_std is empty: call forward before backward");
  return check_vectors_and_run(context, norm);
}
