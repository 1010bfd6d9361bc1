#include "backends/cpu/operations.h"

const cx_engine cx_cpu_engine = {
    .blend = cx_cpu_blend,

    .convolve = cx_cpu_convolve,
    .bias_gradient = cx_cpu_bias_gradient,

    .combine = cx_cpu_combine,
    .activate = cx_cpu_activate,
    .pool = cx_cpu_pool,
    .softmax = cx_cpu_softmax,
    .lrn = cx_cpu_lrn,
    .batch_norm = cx_cpu_batch_norm,
    .select = cx_cpu_select,
    .recur = cx_cpu_recur,
};
