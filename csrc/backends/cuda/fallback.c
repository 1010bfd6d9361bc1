#include "backends/cuda/fallback.h"

#include "base/host_copy.h"
#include "cuda/transfer.h"

cx_status cx_run_on_host(cx_stream_context *ctx, const cx_mirrored *views, int count, cx_work work,
                         void *arguments) {
  cx_view given[CX_MAX_MIRRORED];
  for (int i = 0; i < count; i++) {
    cx_view *twin = views[i].view;
    given[i] = *twin;
    if (twin->rank == 0) continue;
    if (views[i].read) {
      CX_TRY(cx_mirror_on_host(&ctx->stream, &given[i], true, twin));
    } else {
      *twin = cx_contiguous_view(NULL, twin->type, CX_HOST, twin->rank, twin->size);
      CX_TRY(cx_host_scratch(&ctx->stream, cx_bytes(twin), &twin->data));
    }
  }
  CX_TRY(work(ctx, arguments));
  /* Each result's gaps are fetched afresh, since another may lie in them. */
  for (int i = 0; i < count; i++) {
    if (!given[i].rank || !views[i].written) continue;
    cx_view mirror;
    CX_TRY(cx_mirror_on_host(&ctx->stream, &given[i], false, &mirror));
    cx_host_copy(views[i].view, &mirror);
    CX_TRY(cx_write_back(&ctx->stream, &mirror, &given[i]));
  }
  return CX_OK;
}
