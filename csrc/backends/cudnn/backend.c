#include "backends/cudnn/bias.h"
#include "backends/cudnn/layers.h"
#include "backends/cudnn/operations.h"
#include "backends/cudnn/rnn/model.h"

const cx_engine cx_gpu_engine = {
    .blend = cx_gpu_blend,
    .convolve = cx_gpu_convolve,
    .bias_gradient = cx_legacy_bias_gradient,

    .combine = cx_legacy_combine,
    .activate = cx_legacy_activate,
    .pool = cx_legacy_pool,
    .softmax = cx_legacy_softmax,
    .lrn = cx_legacy_lrn,
    .batch_norm = cx_legacy_batch_norm,
    .select = cx_legacy_select,
    .recur = cx_gpu_recur,
};
