#include "backends/cudnn/bias.h"
#include "backends/cudnn/layers.h"
#include "backends/cudnn/operations.h"
#include "backends/cudnn/rnn/model.h"

const cx_backend cx_gpu_backend = {
    .axpby = cx_gpu_axpby,
    .convolve = cx_cudnn_convolve,
    .bias_gradient = cx_cudnn_bias_gradient,

    .binary_op = cx_cudnn_binary_op,
    .activate = cx_cudnn_activate,
    .pool = cx_cudnn_pool,
    .softmax = cx_cudnn_softmax,
    .lrn = cx_cudnn_lrn,
    .batch_norm = cx_cudnn_batch_norm,
    .nll_loss = cx_cudnn_nll_loss,
    .rnn = cx_cudnn_rnn,
};
