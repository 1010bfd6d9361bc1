/* The CPU's entries in the engine table, where each is described. */
#ifndef CX_BACKENDS_CPU_OPERATIONS_H
#define CX_BACKENDS_CPU_OPERATIONS_H

#include "backends/backend.h"

/* `from` and `to` may differ in type, and the lane may be NULL: staging converts with this. */
cx_status cx_cpu_blend(cx_lane *lane, double alpha, const cx_view *from, double beta,
                       const cx_view *to);

cx_status cx_cpu_convolve(cx_lane *lane, const cx_conv *conv);
cx_status cx_cpu_bias_gradient(cx_lane *lane, double alpha, const cx_view *y, double beta,
                               const cx_view *bias);

cx_status cx_cpu_combine(cx_lane *lane, const cx_combination *combination);
cx_status cx_cpu_activate(cx_lane *lane, const cx_activation *activation);
cx_status cx_cpu_pool(cx_lane *lane, const cx_pooling *pooling);
cx_status cx_cpu_softmax(cx_lane *lane, const cx_softmax *softmax);
cx_status cx_cpu_lrn(cx_lane *lane, const cx_lrn *lrn);
cx_status cx_cpu_batch_norm(cx_lane *lane, const cx_batch_norm *norm);
cx_status cx_cpu_select(cx_lane *lane, const cx_selection *selection);
cx_status cx_cpu_recur(cx_lane *lane, cx_rnn *rnn);

#endif
