/* The layers on cuDNN's classic calls, and what they share. */
#ifndef CX_BACKENDS_CUDNN_LAYERS_H
#define CX_BACKENDS_CUDNN_LAYERS_H

#include "backends/cudnn/descriptors.h"
#include "backends/cudnn/operations.h"

/* Unlike the table's entry, this also lets one of a and `to` be half and the other float. */
cx_status cx_legacy_combine(cx_lane *lane, const cx_combination *combination);
cx_status cx_legacy_activate(cx_lane *lane, const cx_activation *activation);
cx_status cx_legacy_pool(cx_lane *lane, const cx_pooling *pooling);
cx_status cx_legacy_softmax(cx_lane *lane, const cx_softmax *softmax);
cx_status cx_legacy_lrn(cx_lane *lane, const cx_lrn *lrn);
cx_status cx_legacy_batch_norm(cx_lane *lane, const cx_batch_norm *norm);
cx_status cx_legacy_select(cx_lane *lane, const cx_selection *selection);

/* Some samples of a flow, ready for one call. */
typedef struct {
  cx_tensor_desc input, output; /* of x and dx; of y and dy */
  void *x, *y, *dy, *dx;
  int64_t samples;
  cx_scalar one, zero;
} cx_flow_part;

typedef cx_status (*cx_part_work)(cx_lane *lane, const cx_flow_part *part, void *settings);

/* How many samples one call can take. */
int64_t cx_part_samples(const cx_lane *lane, const cx_view *view);
/* Calls `work` on as few parts as cuDNN can take, of nearly equal size. In a backward pass a
 * gradient stands in for an absent x or y, which cuDNN asks for but does not read. */
cx_status cx_for_each_part(cx_lane *lane, const cx_flow *flow, cx_part_work work, void *settings);

/* A power of two keeps every row as well aligned as the first. */
enum { CX_LONGEST_ROW = 1 << 30 };

/* A dense view's elements from `first` on, up to CX_LONGEST_ROW, as the one row of one image. */
cx_view cx_row_at(const cx_view *view, int64_t first);

static inline cx_type cx_wide_type(cx_type type) {
  return type == CX_HALF ? CX_FLOAT : type;
}

/* to = op(alpha * a, beta * b) */
static inline cx_status cx_apply(cx_lane *lane, const cx_view *to, cx_operator op, double alpha,
                                 const cx_view *a, double beta, const cx_view *b) {
  return cx_legacy_combine(lane, &(cx_combination){op, alpha, *a, beta, *b, *to});
}

#endif
