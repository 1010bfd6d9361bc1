#include <tgmath.h>

#include "backends/cpu/exponential.h"
#include "backends/cpu/operations.h"

#define CX_TEMPLATE "backends/cpu/activation.inc"
#include "backends/cpu/for_reals.h"

cx_status cx_cpu_activate(cx_stream_context *ctx, const cx_activation *activation) {
  (void)ctx;
  const cx_layer_io *io = &activation->io;
  if (cx_is_backward(io))
    CX_FOR_TYPE(io->x.type, activate_backward)(activation);
  else
    CX_FOR_TYPE(io->x.type, activate_forward)(activation);
  return CX_OK;
}
