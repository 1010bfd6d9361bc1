#include "base/half.h"
#include "ops/layer_io.h"
#include "ops/layers.h"

static cx_status activate(cx_lane *lane, void *arguments) {
  const cx_activation *given = arguments;
  int64_t count = cx_elements(&given->flow.x);
  cx_activation flat = {cx_reshaped_flow(&given->flow, 1, &count), given->kind, given->ceiling};
  return lane->engine->activate(lane, &flat);
}

/* In place, the backward pass knows a clipped value only by its being equal to the ceiling. */
static double rounded_to(cx_type type, double value) {
  if (type == CX_HALF) return cx_half_to_float(cx_half_from_double(value));
  return type == CX_FLOAT ? (float)value : value;
}

cx_status cx_activate(cx_context *context, cx_activation *activation) {
  cx_flow *flow = &activation->flow;
  if (activation->kind != CX_CLIPPED_RELU)
    activation->ceiling = 0;
  else if (!(activation->ceiling >= 0))
    return cx_fail(CX_BAD_INPUT, "the ceiling must be 0 or more, not %g", activation->ceiling);
  activation->ceiling = rounded_to(flow->x.type, activation->ceiling);
  /* nn and cudnn.torch take a gradient of any shape, and networks with a View count on that. */
  int64_t count = cx_elements(&flow->x);
  if (cx_is_backward(flow) && cx_elements(&flow->dy) != count)
    return cx_expect_sizes("gradOutput", &flow->dy, flow->x.rank, flow->x.size);
  if (cx_elements(&flow->y) != count)
    return cx_expect_sizes("the output", &flow->y, flow->x.rank, flow->x.size);
  return cx_run_flow(context, flow, CX_IN_PLACE | CX_EITHER_LAYOUT, activate, activation);
}
