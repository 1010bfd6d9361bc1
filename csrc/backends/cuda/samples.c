#include "backends/cuda/samples.h"

#include "cuda/jit.h"

static const cx_kernel kernel = {"kernels/samples.cu", "each_sample", 2};

enum { WARP = 32 };

cx_status cx_gpu_sample_layer(cx_stream_context *ctx, const cx_sample_layer *layer) {
  cx_stream *stream = &ctx->stream;
  const cx_view *first = &layer->operands[0];
  cx_sample_parameters a = layer->parameters;
  for (int k = 0; k < CX_SAMPLE_OPERANDS; k++) a.data[k] = layer->operands[k].data;
  const char *name = layer->row < CX_SAMPLES_multi_label_margin
                         ? "MultiMarginCriterion: " CX_LABEL_NAME
                         : "MultiLabelMarginCriterion: " CX_LABEL_NAME " but 0";
  CX_TRY(cx_prepare_index_check(stream, name, a.width, &a.check));
  cx_grid grid = {.blocks = {(unsigned)(cx_elements(first) / a.width)}, .threads = {WARP}};
  while (grid.threads[0] < CX_SAMPLE_THREADS && grid.threads[0] < a.width) grid.threads[0] *= 2;
  return cx_launch(stream, &(cx_variant){&kernel, {(int)layer->row, (int)first->type}}, &grid, &a,
                   sizeof a);
}

void cx_list_samples_kernels(cx_variants *list) {
  for (int row = 0; row < CX_SAMPLE_LAYER_COUNT; row++)
    for (int type = CX_FLOAT; type <= CX_HALF; type++)
      cx_add_variant(list, (cx_variant){&kernel, {row, type}});
}
