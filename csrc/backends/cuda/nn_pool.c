#include "backends/cuda/nn_pool.h"

#include "cuda/jit.h"
#include "cuda/transfer.h"

static const cx_kernel pool_kernel = {"kernels/nn_pool.cu", "nn_pool", 4};
static const cx_kernel unpool_kernel = {"kernels/nn_pool.cu", "nn_unpool", 2};

static cx_variant variant_for(int mode, int backward, int type, int side) {
  return mode == CX_NN_UNPOOL ? (cx_variant){&unpool_kernel, {backward, type}}
                              : (cx_variant){&pool_kernel, {mode, backward, type, side}};
}

static int usual_side(const cx_nn_pooling *pooling) {
  int side = pooling->axes[1].window;
  for (int d = 1; d < CX_NN_POOL_AXES; d++) {
    const cx_nn_pool_axis *axis = &pooling->axes[d];
    if (axis->window != side || axis->stride != 2 || axis->dilation != 1) return 0;
  }
  return pooling->mode == CX_NN_POOL_SPATIAL && (side == 2 || side == 3) ? side : 0;
}

static void set_index_steps(cx_nn_pool_mode mode, cx_pool_axis *axes) {
  enum { BYTE = 256 };
  if (mode == CX_NN_POOL_TEMPORAL) axes[1].index_step = 1;
  if (mode == CX_NN_POOL_ADAPTIVE) {
    axes[1].index_step = axes[2].inputs.value;
    axes[2].index_step = 1;
  }
  /* A window that nn's byte cannot count gets more room. */
  int64_t step = 1;
  for (int d = 0; mode == CX_NN_POOL_VOLUMETRIC && d < CX_NN_POOL_AXES; d++) {
    axes[d].index_step = step;
    step *= axes[d].window > BYTE ? axes[d].window : BYTE;
  }
}

cx_status cx_gpu_nn_pool(cx_stream_context *ctx, const cx_nn_pooling *pooling) {
  cx_stream *stream = &ctx->stream;
  bool backward = pooling->backward, unpools = pooling->mode == CX_NN_UNPOOL;
  const cx_view *input = &pooling->input, *output = &pooling->output;
  cx_nn_pool_parameters a = {.from = backward ? output->data : input->data,
                             .to = backward ? input->data : output->data,
                             .indices = pooling->indices.data,
                             .samples = pooling->samples.data,
                             .threads = cx_elements(backward || unpools ? input : output),
                             .output_elements = cx_elements(output)};
  int64_t inputs = 1, outputs = 1;
  for (int d = cx_nn_pool_first_axis(pooling->mode); d < CX_NN_POOL_AXES; d++) {
    const cx_nn_pool_axis *axis = &pooling->axes[d];
    a.axes[d] = (cx_pool_axis){.inputs = cx_divisor_of(axis->inputs),
                               .outputs = cx_divisor_of(axis->outputs),
                               .stride = cx_divisor_of(axis->stride),
                               .dilation = cx_divisor_of(axis->dilation),
                               .window = axis->window,
                               .pad = axis->pad};
    inputs *= axis->inputs;
    outputs *= axis->outputs;
  }
  a.input_plane = cx_divisor_of(inputs);
  a.output_plane = cx_divisor_of(outputs);
  set_index_steps(pooling->mode, a.axes);
  if (unpools) CX_TRY(cx_prepare_index_check(stream, "max unpooling's index", outputs, &a.check));
  if (unpools && !backward) CX_TRY(cx_zero(stream, output));
  cx_variant variant =
      variant_for((int)pooling->mode, backward, (int)input->type, usual_side(pooling));
  cx_grid grid = {.blocks = {(unsigned)((a.threads - 1) / CX_NN_POOL_THREADS + 1)},
                  .threads = {CX_NN_POOL_THREADS}};
  return cx_launch(stream, &variant, &grid, &a, sizeof a);
}

void cx_list_nn_pool_kernels(cx_variants *list) {
  for (int mode = 0; mode < CX_NN_POOL_MODES; mode++)
    for (int backward = 0; backward <= 1; backward++)
      for (int type = CX_FLOAT; type <= CX_HALF; type++) {
        cx_add_variant(list, variant_for(mode, backward, type, 0));
        for (int side = 2; mode == CX_NN_POOL_SPATIAL && side <= 3; side++)
          cx_add_variant(list, variant_for(mode, backward, type, side));
      }
}
