#include "base/half.h"
#include "ops/layer_io.h"
#include "ops/layers.h"

static cx_status activate(cx_stream_context *ctx, void *arguments) {
  const cx_activation *given = arguments;
  int64_t count = cx_elements(&given->io.x);
  cx_activation flat = {cx_reshaped_io(&given->io, 1, &count), given->kind, given->ceiling};
  return ctx->backend->activate(ctx, &flat);
}

/* In place, the backward pass knows a clipped value only by its being equal to the ceiling. */
static double rounded_to(cx_type type, double value) {
  if (type == CX_HALF) return cx_half_to_float(cx_half_from_double(value));
  return type == CX_FLOAT ? (float)value : value;
}

cx_status cx_activate(cx_context *context, cx_activation *activation) {
  cx_layer_io *io = &activation->io;
  if (activation->kind != CX_CLIPPED_RELU)
    activation->ceiling = 0;
  else if (!(activation->ceiling >= 0))
    return cx_fail(CX_BAD_INPUT, "the ceiling must be 0 or more, not %g", activation->ceiling);
  activation->ceiling = rounded_to(io->x.type, activation->ceiling);
  /* nn and cudnn.torch take a gradient of any shape, and networks with a View count on that. */
  int64_t count = cx_elements(&io->x);
  if (cx_is_backward(io) && cx_elements(&io->dy) != count)
    return cx_expect_sizes("gradOutput", &io->dy, io->x.rank, io->x.size);
  if (cx_elements(&io->y) != count)
    return cx_expect_sizes("the output", &io->y, io->x.rank, io->x.size);
  return cx_dispatch_io(context, io, CX_IN_PLACE | CX_EITHER_LAYOUT, activate, activation);
}
