#include "ops/layer_io.h"
#include "ops/layers.h"

static cx_status run_lrn(cx_stream_context *ctx, void *lrn) {
  return ctx->backend->lrn(ctx, lrn);
}

cx_status cx_apply_lrn(cx_context *context, cx_lrn *lrn) {
  cx_layer_io *io = &lrn->io;
  /* cuDNN's limits hold on the CPU too, so that a model which runs here runs everywhere. */
  if (!(lrn->size >= 1 && lrn->size <= 16 && lrn->beta >= 0.01 && lrn->k >= 1e-5))
    return cx_fail(CX_BAD_INPUT,
                   "expected a size from 1 to 16, beta >= 0.01 and k >= 1e-5, got "
                   "size %d, beta %g and k %g",
                   lrn->size, lrn->beta, lrn->k);
  CX_TRY(cx_expect_batch_or_sample(&io->x, 4));
  CX_TRY(cx_check_io(io, io->x.size));
  cx_batch_io(io, 4);
  return cx_dispatch_io(context, io, 0, run_lrn, lrn);
}
