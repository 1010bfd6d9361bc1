#include "backends/cuda/blas.h"
#include "backends/cuda/cat.h"
#include "backends/cuda/index.h"
#include "backends/cuda/loss.h"
#include "backends/cuda/mask.h"
#include "backends/cuda/nn_pool.h"
#include "backends/cuda/random.h"
#include "backends/cuda/reduce.h"
#include "backends/cuda/resample.h"
#include "backends/cuda/samples.h"
#include "backends/cuda/scan.h"
#include "backends/cuda/softmax.h"
#include "backends/cuda/sort.h"
#include "backends/cudnn/errata.h"
#include "backends/cudnn/operations.h"

static bool prefers_channels_last(cx_stream_context *ctx, cx_type type, int rank,
                                  const cx_settings *settings) {
  int capability = ctx->stream.gpu.capability;
  if (cx_find_cudnn(ctx) != CX_OK || !ctx->cudnn->can.channels_last) return false;
  if (type == CX_HALF) return capability >= CX_VOLTA;
  const cx_conv layer = {.x = {.type = type, .rank = rank}};
  return type == CX_FLOAT && settings->allow_tf32 && capability >= CX_AMPERE &&
         !cx_has_erratum(ctx, &layer, CX_NO_TF32);
}

static cx_status prepare(cx_stream_context *ctx, bool *takes_channels_last) {
  CX_TRY(cx_open_cudnn(ctx));
  *takes_channels_last = ctx->cudnn->can.channels_last;
  return CX_OK;
}

const cx_backend cx_gpu_backend = {
    .copy = cx_gpu_copy,
    .map = cx_gpu_map,

    .matmul = cx_cublas_matmul,
    .reduce = cx_gpu_reduce,
    .resample = cx_gpu_resample,
    .nll_loss = cx_gpu_nll_loss,

    .own_softmax = cx_gpu_softmax,
    .sample_layer = cx_gpu_sample_layer,
    .nn_pool = cx_gpu_nn_pool,
    .sort = cx_gpu_sort,
    .scan = cx_gpu_scan,
    .draw = cx_gpu_draw,
    .index = cx_gpu_index,
    .mask = cx_gpu_mask,
    .cat = cx_gpu_cat,

    .prefers_channels_last = prefers_channels_last,
    .prepare = prepare,

    .convolve = cx_cudnn_convolve,
    .bias_gradient = cx_cudnn_bias_gradient,
    .activate = cx_cudnn_activate,
    .pool = cx_cudnn_pool,
    .softmax = cx_cudnn_softmax,
    .lrn = cx_cudnn_lrn,
    .batch_norm = cx_cudnn_batch_norm,
    .rnn = cx_cudnn_rnn,
};
