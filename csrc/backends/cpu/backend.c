#include "backends/cpu/operations.h"

const cx_backend cx_cpu_backend = {
    .copy = cx_cpu_copy,
    .map = cx_cpu_map,

    .matmul = cx_cpu_matmul,
    .reduce = cx_cpu_reduce,
    .resample = cx_cpu_resample,
    .nll_loss = cx_cpu_nll_loss,

    .convolve = cx_cpu_convolve,
    .bias_gradient = cx_cpu_bias_gradient,

    .activate = cx_cpu_activate,
    .pool = cx_cpu_pool,
    .softmax = cx_cpu_softmax,
    .lrn = cx_cpu_lrn,
    .batch_norm = cx_cpu_batch_norm,
    .rnn = cx_cpu_rnn,
};
