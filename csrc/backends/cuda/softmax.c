#include "backends/cuda/softmax.h"

#include "base/integers.h"
#include "cuda/jit.h"
#include "kernels/softmax.h"

static const cx_kernel kernel = {"kernels/softmax.cu", "softmax", 2};

enum { WARP = 32, SECTOR = 8, CLASSES_PER_THREAD = 8, ENOUGH_THREADS = 128 };

/* A warp reads whole sectors: along lines where those are dense, and across them elsewhere. */
static void share_block(cx_softmax_parameters *a) {
  bool dense = a->places.value == 1;
  a->sharers = a->owners = 1;
  while (!dense && a->owners < WARP && a->owners < a->lines) a->owners *= 2;
  while (a->sharers * a->owners < CX_SOFTMAX_THREADS &&
         (int64_t)a->sharers * (dense && a->sharers < SECTOR ? 1 : CLASSES_PER_THREAD) < a->classes)
    a->sharers *= 2;
  while (a->sharers * a->owners < (a->owners < a->lines ? ENOUGH_THREADS : WARP)) a->owners *= 2;
}

cx_status cx_gpu_softmax(cx_stream_context *ctx, const cx_softmax *softmax) {
  const cx_layer_io *io = &softmax->io;
  bool backward = cx_is_backward(io);
  cx_softmax_parameters a = {.result = backward ? io->dx.data : io->y.data,
                             .values = backward ? io->y.data : io->x.data,
                             .gradient = io->dy.data,
                             .lines = io->y.size[0] * io->y.size[2],
                             .classes = io->y.size[1],
                             .places = cx_divisor_of(io->y.size[2]),
                             .log = softmax->log};
  share_block(&a);
  cx_grid grid = {.blocks = {(unsigned)cx_divide_up(a.lines, a.owners)},
                  .threads = {(unsigned)(a.sharers * a.owners)}};
  return cx_launch(&ctx->stream, &(cx_variant){&kernel, {(int)io->y.type, backward}}, &grid, &a,
                   sizeof a);
}

void cx_list_softmax_kernels(cx_variants *list) {
  for (int type = CX_FLOAT; type <= CX_HALF; type++)
    for (int backward = 0; backward < 2; backward++)
      cx_add_variant(list, (cx_variant){&kernel, {type, backward}});
}
