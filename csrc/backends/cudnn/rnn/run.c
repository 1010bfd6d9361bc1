/* One recurrent pass on the GPU, whichever calls the loaded cuDNN has. */

#include "backends/cudnn/descriptors.h"
#include "backends/cudnn/rnn/model.h"

/* Flattened parameters can start anywhere, and cuDNN's kernels load this many bytes at once. */
enum { WEIGHT_ALIGNMENT = 16 };

static cx_view range_view(const cx_view *weights, void *base, int64_t offset, int64_t count) {
  char *first = (char *)base + (size_t)offset * cx_type_bytes(weights->type);
  return cx_contiguous_view(first, weights->type, weights->device, 1, &count);
}

static bool is_classic(const cx_rnn_model *model, const cx_view *weights) {
  for (int i = 0; i < model->range_count; i++)
    if (model->ranges[i].classic != model->ranges[i].native) return false;
  return model->weight_bytes == cx_bytes(weights);
}

static cx_status create_native_weights(cx_stream_context *ctx, cx_rnn_launch *launch) {
  size_t bytes = launch->model->weight_bytes;
  CX_TRY(cx_scratch(&ctx->stream, bytes, &launch->weights));
  return CX_CUDA(MemsetD8Async, (uintptr_t)launch->weights, 0, bytes, ctx->stream.handle);
}

static cx_status pack_weights(cx_stream_context *ctx, const cx_rnn_launch *launch) {
  const cx_view *w = &launch->rnn->w;
  for (int i = 0; i < launch->model->range_count; i++) {
    cx_rnn_range range = launch->model->ranges[i];
    cx_view from = range_view(w, w->data, range.classic, range.count);
    cx_view to = range_view(w, launch->weights, range.native, range.count);
    CX_TRY(cx_memcpy(&ctx->stream, to.data, from.data, cx_bytes(&from)));
  }
  return CX_OK;
}

static cx_status add_gradient(cx_stream_context *ctx, const cx_rnn_launch *launch) {
  const cx_view *dw = &launch->rnn->dw;
  for (int i = 0; i < launch->model->range_count; i++) {
    cx_rnn_range range = launch->model->ranges[i];
    cx_view from = range_view(dw, launch->weights, range.native, range.count);
    cx_view to = range_view(dw, dw->data, range.classic, range.count);
    CX_TRY(cx_gpu_axpby(ctx, launch->rnn->scale, &from, 1, &to));
  }
  return CX_OK;
}

static cx_status start(cx_stream_context *ctx, cx_rnn_launch *launch) {
  const cx_rnn_batch *batch = launch->batch;
  cx_scratch_mark mark = ctx->stream.scratch;
  launch->workspace.bytes = launch->rnn->reserve ? batch->training_bytes : batch->inference_bytes;
  CX_TRY(cx_scratch(&ctx->stream, launch->workspace.bytes, &launch->workspace.data));
  cx_status status = cx_rnn_api_of(ctx)->launch[launch->rnn->pass](ctx, launch);
  cx_release_scratch(&ctx->stream, mark);
  return status;
}

/* Winds the generator back for this pass alone, since other modules may have moved it on. */
static cx_status start_with_old_masks(cx_stream_context *ctx, cx_rnn_launch *launch) {
  const cx_dropout_generator *generator = &ctx->generator;
  cx_saved_generator saved;
  CX_TRY(cx_rnn_save_generator(ctx, &saved));
  CX_TRY(cx_memcpy(&ctx->stream, generator->states->data, launch->rnn->reserve->generator->data,
                   generator->bytes));
  CX_TRY(start(ctx, launch));
  return cx_rnn_restore_generator(ctx, &saved);
}

static cx_status run_on_weights(cx_stream_context *ctx, cx_rnn_launch *launch, bool in_place) {
  const cx_rnn *rnn = launch->rnn;
  if (!in_place) {
    CX_TRY(create_native_weights(ctx, launch));
    CX_TRY(pack_weights(ctx, launch));
  }
  if (rnn->pass != CX_FORWARD || rnn->options.dropout == 0) return start(ctx, launch);
  if (rnn->repeated) return start_with_old_masks(ctx, launch);
  CX_TRY(cx_rnn_prepare_masks(ctx, launch->model, rnn));
  return start(ctx, launch);
}

/* cuDNN can only add the gradient as it is, so any other scale goes through a buffer. */
static cx_status run_on_gradient(cx_stream_context *ctx, cx_rnn_launch *launch, bool in_place) {
  if (in_place && launch->rnn->scale == 1) return start(ctx, launch);
  CX_TRY(create_native_weights(ctx, launch));
  CX_TRY(start(ctx, launch));
  return add_gradient(ctx, launch);
}

static cx_status run_model(cx_stream_context *ctx, cx_rnn *rnn, cx_rnn_model *model) {
  bool gradient = rnn->pass == CX_BACKWARD_FILTER;
  const cx_view *weights = gradient ? &rnn->dw : &rnn->w;
  cx_rnn_launch launch = {.rnn = rnn, .model = model, .weights = weights->data};
  CX_TRY(cx_rnn_find_batch(ctx, model, &rnn->sequences, &launch.batch));
  if (launch.batch->device_lengths) launch.device_lengths = launch.batch->device_lengths->data;
  if (rnn->reserve) {
    CX_TRY(cx_stream_reserve(&ctx->stream, &rnn->reserve->results, launch.batch->reserve_bytes));
    launch.reserve = (cx_memory){rnn->reserve->results->data, launch.batch->reserve_bytes};
  }
  rnn->repacked = !is_classic(model, weights);
  bool in_place = !rnn->repacked && (uintptr_t)weights->data % WEIGHT_ALIGNMENT == 0;
  return (gradient ? run_on_gradient : run_on_weights)(ctx, &launch, in_place);
}

/* cuDNN says which networks its persistent kernels take only by failing on the others. */
static bool ran_persistently(cx_stream_context *ctx, cx_rnn *rnn) {
  cx_rnn_model *model;
  if (!ctx->cudnn->can.rnn_algorithms || rnn->sequences.batch_sizes) return false;
  if (cx_rnn_find_model(ctx, rnn, &model) != CX_OK || model->refused) return false;
  cx_status status = run_model(ctx, rnn, model);
  model->refused = status != CX_OK && status != CX_NO_MEMORY;
  return status == CX_OK;
}

static cx_status check_limits(const cx_rnn *rnn) {
  const cx_rnn_network *network = &rnn->network;
  int64_t states =
      (int64_t)cx_rnn_pseudo_layers(network) * rnn->sequences.count * network->hidden_size;
  if (cx_elements(&rnn->x) <= CX_MAX_SPAN && cx_elements(&rnn->y) <= CX_MAX_SPAN &&
      states <= CX_MAX_SPAN && cx_rnn_weight_count(network) <= CX_MAX_SPAN)
    return CX_OK;
  return cx_fail(CX_BAD_INPUT,
                 "cuDNN takes fewer than 2^31 elements in each of an RNN's input (%s), output "
                 "(%s), states (%lld) and weights (%lld); use a smaller batch or network",
                 cx_shape(&rnn->x).text, cx_shape(&rnn->y).text, (long long)states,
                 (long long)cx_rnn_weight_count(network));
}

static cx_status run_pass(cx_stream_context *ctx, cx_rnn *rnn) {
  if (rnn->options.persistent && rnn->pass == CX_FORWARD && !rnn->repeated) {
    if (ran_persistently(ctx, rnn)) return CX_OK;
    rnn->options.persistent = false;
  }
  cx_rnn_model *model;
  CX_TRY(cx_rnn_find_model(ctx, rnn, &model));
  return run_model(ctx, rnn, model);
}

/* cuDNN's backward passes read y, so every pass of a training step works on the reserve's own. */
static cx_status run_on_kept_output(cx_stream_context *ctx, cx_rnn *rnn) {
  CX_TRY(cx_stream_reserve(&ctx->stream, &rnn->reserve->output, cx_bytes(&rnn->y)));
  void *given = rnn->y.data, *kept = rnn->reserve->output->data;
  rnn->y.data = kept;
  cx_status status = run_pass(ctx, rnn);
  rnn->y.data = given;
  if (status != CX_OK || rnn->pass != CX_FORWARD || rnn->repeated) return status;
  return cx_memcpy(&ctx->stream, given, kept, cx_bytes(&rnn->y));
}

cx_status cx_cudnn_rnn(cx_stream_context *ctx, cx_rnn *rnn) {
  CX_TRY(check_limits(rnn));
  return (rnn->reserve ? run_on_kept_output : run_pass)(ctx, rnn);
}
