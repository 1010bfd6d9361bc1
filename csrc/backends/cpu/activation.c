#include <tgmath.h>

#include "backends/cpu/exponential.h"
#include "backends/cpu/operations.h"

#define CX_TEMPLATE "backends/cpu/activation.inc"
#include "backends/cpu/for_reals.h"

cx_status cx_cpu_activate(cx_lane *lane, const cx_activation *activation) {
  (void)lane;
  const cx_flow *flow = &activation->flow;
  if (cx_is_backward(flow))
    CX_FOR_TYPE(flow->x.type, activate_backward)(activation);
  else
    CX_FOR_TYPE(flow->x.type, activate_forward)(activation);
  return CX_OK;
}
