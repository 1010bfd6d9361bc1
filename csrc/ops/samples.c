#include "ops/samples.h"

#include "ops/dispatch.h"

const char *const cx_sample_operands[] = {
#define CX_SAMPLE_LAYER(name, operands) operands " ",
#include "kernels/samples_rows.h"
};

static cx_status run(cx_stream_context *ctx, void *layer) {
  return ctx->backend->sample_layer(ctx, layer);
}

cx_status cx_apply_sample_layer(cx_context *context, cx_sample_layer *layer,
                                const char *const *names) {
  const cx_view *first = &layer->operands[0];
  int64_t width = first->size[first->rank - 1], samples = cx_elements(first) / width;
  if (first->device == CX_HOST || !cx_is_real(first->type) || samples > INT32_MAX)
    return cx_fail(CX_BAD_INPUT, "%s must hold reals on a GPU, in fewer than 2^31 rows", names[0]);
  cx_operand operands[CX_SAMPLE_OPERANDS];
  int count = 0;
  layer->parameters.width = width;
  for (const char *letters = cx_sample_operands[layer->row]; *letters; letters += 3, count++) {
    cx_view *view = &layer->operands[count];
    char use = letters[0], size = letters[1];
    bool shared = size >= 'a' && size <= 'd';
    int64_t step = size == 'n' ? 1 : width * (shared ? size - 'a' + 1 : size - '0');
    int64_t wanted = shared ? step : samples * step;
    unsigned access = use == 'w' ? CX_WRITE : use == 'u' ? CX_UPDATE : CX_READ;
    operands[count] = (cx_operand){names[count], view, access};
    layer->parameters.step[count] = shared ? 0 : step;
    if (use == 'o' && view->rank == 0) continue;
    if (cx_elements(view) != wanted)
      return cx_fail(CX_BAD_INPUT, "%s (%s) must have %lld elements to go with %s (%s)",
                     names[count], cx_shape(view).text, (long long)wanted, names[0],
                     cx_shape(first).text);
    CX_TRY(cx_expect_type(names[count], view, use == 'l' ? CX_LONG : first->type, names[0], first));
  }
  return cx_dispatch_kernels(context, operands, count, run, layer);
}
