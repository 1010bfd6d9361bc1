#include <math.h>

#include "backends/cudnn/layers.h"
#include "base/half.h"

static cx_status activate_part(cx_lane *lane, const cx_flow_part *part, void *descriptor) {
  if (!part->dy)
    return CX_CUDNN(lane->cudnn, ActivationForward, lane->handle, descriptor, &part->one,
                    part->input, part->x, &part->zero, part->output, part->y);
  return CX_CUDNN(lane->cudnn, ActivationBackward, lane->handle, descriptor, &part->one,
                  part->output, part->y, part->output, part->dy, part->input, part->x, &part->zero,
                  part->input, part->dx);
}

/* cuDNN passes the gradient of a value that equals the ceiling, as every clipped one does in
 * place. So its backward pass is given the number just below. */
static double ceiling_for(const cx_activation *activation) {
  double ceiling = activation->ceiling;
  cx_type type = activation->flow.x.type;
  if (!cx_is_backward(&activation->flow) || ceiling == 0) return ceiling;
  if (type == CX_HALF) return cx_half_to_float((uint16_t)(cx_half_from_double(ceiling) - 1));
  return type == CX_FLOAT ? nextafterf((float)ceiling, 0) : nextafter(ceiling, 0);
}

cx_status cx_legacy_activate(cx_lane *lane, const cx_activation *activation) {
  static const cx_enum modes[] = {[CX_SIGMOID] = CX_CUDNN_ACTIVATION_SIGMOID,
                                  [CX_RELU] = CX_CUDNN_ACTIVATION_RELU,
                                  [CX_TANH] = CX_CUDNN_ACTIVATION_TANH,
                                  [CX_CLIPPED_RELU] = CX_CUDNN_ACTIVATION_CLIPPED_RELU};
  const cx_flow *flow = &activation->flow;
  cx_activation_desc descriptor;
  CX_TRY(
      cx_describe_activation(lane, modes[activation->kind], ceiling_for(activation), &descriptor));
  /* A later layer may have changed the output in place, and a rectifier's input says as much. */
  bool rectifies = activation->kind == CX_RELU || activation->kind == CX_CLIPPED_RELU;
  const cx_view *y = rectifies && cx_is_backward(flow) ? &flow->x : &flow->y;
  for (int64_t first = 0; first < flow->x.size[0]; first += CX_LONGEST_ROW) {
    cx_flow row = {cx_row_at(&flow->x, first), cx_row_at(y, first), cx_row_at(&flow->dy, first),
                   cx_row_at(&flow->dx, first)};
    CX_TRY(cx_for_each_part(lane, &row, activate_part, descriptor));
  }
  return CX_OK;
}
