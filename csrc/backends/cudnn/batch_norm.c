/* Batch normalisation. What one cuDNN call cannot do (a batch that must be split, an epsilon that
 * is too small for it, gradients outside training) is put together from several, and
 * from maps. */
#include <math.h>

#include "backends/cudnn/layers.h"

#define OLD_MIN_EPSILON 1e-5

/* The arguments of cuDNN's three calls. Vectors are 1, C, 1, ...; an absent one has no data. */
typedef struct {
  cx_batch_norm norm;
  cx_view vector_shape;
  cx_tensor_desc vector;
  cx_enum mode;
} call_settings;

static double min_epsilon(const cx_stream_context *ctx) {
  return ctx->cudnn->can.any_epsilon ? 0 : OLD_MIN_EPSILON;
}

static cx_status infer_chunk(cx_stream_context *ctx, const cx_chunk *chunk, void *settings) {
  const call_settings *call = settings;
  const cx_batch_norm *norm = &call->norm;
  return CX_CUDNN(ctx->cudnn, BatchNormalizationForwardInference, ctx->handle, call->mode,
                  &chunk->one, &chunk->zero, chunk->input, chunk->x, chunk->output, chunk->y,
                  call->vector, norm->weight.data, norm->bias.data, norm->mean.data,
                  norm->variance.data, norm->epsilon);
}

static cx_status train_chunk(cx_stream_context *ctx, const cx_chunk *chunk, void *settings) {
  const call_settings *call = settings;
  const cx_batch_norm *norm = &call->norm;
  return CX_CUDNN(ctx->cudnn, BatchNormalizationForwardTraining, ctx->handle, call->mode,
                  &chunk->one, &chunk->zero, chunk->input, chunk->x, chunk->output, chunk->y,
                  call->vector, norm->weight.data, norm->bias.data, norm->momentum, norm->mean.data,
                  norm->variance.data, norm->epsilon, norm->batch_mean.data,
                  norm->batch_scale.data);
}

static cx_status differentiate_chunk(cx_stream_context *ctx, const cx_chunk *chunk,
                                     void *settings) {
  const call_settings *call = settings;
  const cx_batch_norm *norm = &call->norm;
  cx_scalar scale = cx_scalar_for(call->vector_shape.type, norm->gradient_scale);
  /* Given the batch's statistics, cuDNN only checks epsilon. */
  return CX_CUDNN(ctx->cudnn, BatchNormalizationBackward, ctx->handle, call->mode, &chunk->one,
                  &chunk->zero, &scale, &chunk->one, chunk->input, chunk->x, chunk->output,
                  chunk->dy, chunk->input, chunk->dx, call->vector, norm->weight.data,
                  norm->weight_gradient.data, norm->bias_gradient.data,
                  fmax(norm->epsilon, min_epsilon(ctx)), norm->batch_mean.data,
                  norm->batch_scale.data);
}

static cx_status new_vector(cx_stream_context *ctx, const call_settings *call, double value,
                            cx_view *vector) {
  cx_scalar filler = cx_scalar_for(call->vector_shape.type, value);
  CX_TRY(cx_scratch_like(&ctx->stream, &call->norm.mean, false, vector));
  return CX_CUDNN(ctx->cudnn, SetTensor, ctx->handle, call->vector, vector->data, &filler);
}

static cx_status default_vector(cx_stream_context *ctx, const call_settings *call, double value,
                                cx_view *vector) {
  return vector->rank > 0 ? CX_OK : new_vector(ctx, call, value, vector);
}

/* A vector's value for each element of x. */
static cx_view by_channel(const call_settings *call, const cx_view *vector) {
  cx_view view = cx_expand(&call->vector_shape, &call->norm.io.x);
  view.data = vector->data;
  return view;
}

static cx_status invert_deviation(cx_stream_context *ctx, const call_settings *call,
                                  const cx_view *variance, const cx_view *scale) {
  return cx_gpu_map(
      ctx,
      &(cx_map){
          CX_ROW_inverse_deviation, scale->type, {scale, variance}, {{call->norm.epsilon}}, NULL});
}

static cx_status normalise(cx_stream_context *ctx, const call_settings *call, const cx_view *mean,
                           const cx_view *variance, const cx_view *scale) {
  const cx_batch_norm *norm = &call->norm;
  CX_TRY(invert_deviation(ctx, call, variance, scale));
  cx_view centre = by_channel(call, mean), factor = by_channel(call, scale);
  cx_view weight = by_channel(call, &norm->weight), bias = by_channel(call, &norm->bias);
  return cx_gpu_map(
      ctx, &(cx_map){.row = CX_ROW_normalize,
                     .type = norm->io.x.type,
                     .operands = {&norm->io.y, &norm->io.x, &centre, &factor, &weight, &bias}});
}

/* The mean and the biased variance of the values seen so far. */
typedef struct {
  call_settings call; /* with a momentum of 1 its running statistics become one chunk's own */
  cx_view mean, variance;
  double seen;
} moments;

/* Merges by Chan's formula, which loses no digits to a large mean. */
static cx_status merge_chunk(cx_stream_context *ctx, const cx_chunk *chunk, void *settings) {
  moments *sofar = settings;
  const cx_view *mean = &sofar->call.norm.mean, *variance = &sofar->call.norm.variance;
  double count = (double)(chunk->samples * cx_plane_elements(&sofar->call.norm.io.x));
  double total = sofar->seen + count, kept = sofar->seen / total, share = count / total;
  sofar->seen = total;
  CX_TRY(cx_zero(&ctx->stream, mean));
  CX_TRY(cx_zero(&ctx->stream, variance));
  CX_TRY(train_chunk(ctx, chunk, &sofar->call));
  return cx_gpu_map(ctx, &(cx_map){CX_ROW_merge_moments,
                                   mean->type,
                                   {&sofar->mean, &sofar->variance, &sofar->mean, &sofar->variance,
                                    mean, variance},
                                   {{share}, {kept}, {(count - 1) / total}},
                                   NULL});
}

static cx_status train_in_steps(cx_stream_context *ctx, const call_settings *call) {
  const cx_batch_norm *norm = &call->norm;
  moments batch = {.call = *call, .mean = norm->batch_mean};
  cx_batch_norm *probe = &batch.call.norm;
  probe->momentum = 1;
  probe->epsilon = 1;
  probe->batch_mean = probe->batch_scale = (cx_view){0};
  CX_TRY(new_vector(ctx, call, 0, &probe->mean));
  CX_TRY(new_vector(ctx, call, 0, &probe->variance));
  CX_TRY(new_vector(ctx, call, 0, &batch.variance));
  CX_TRY(cx_zero(&ctx->stream, &batch.mean));
  CX_TRY(cx_for_each_chunk(ctx, &norm->io, merge_chunk, &batch));
  CX_TRY(normalise(ctx, call, &batch.mean, &batch.variance, &norm->batch_scale));

  double unbiased = batch.seen / (batch.seen - 1), kept = 1 - norm->momentum;
  CX_TRY(cx_gpu_axpby(ctx, norm->momentum, &batch.mean, kept, &norm->mean));
  return cx_gpu_axpby(ctx, norm->momentum * unbiased, &batch.variance, kept, &norm->variance);
}

static bool is_one_chunk(const cx_stream_context *ctx, const cx_view *x) {
  return x->size[0] <= cx_chunk_samples(ctx, x);
}

static cx_status forward(cx_stream_context *ctx, call_settings *call) {
  cx_batch_norm *norm = &call->norm;
  CX_TRY(default_vector(ctx, call, 0, &norm->bias));
  bool epsilon_fits = norm->epsilon >= min_epsilon(ctx);
  if (norm->training)
    return epsilon_fits && is_one_chunk(ctx, &norm->io.x)
               ? cx_for_each_chunk(ctx, &norm->io, train_chunk, call)
               : train_in_steps(ctx, call);
  if (epsilon_fits) return cx_for_each_chunk(ctx, &norm->io, infer_chunk, call);
  cx_view scale;
  CX_TRY(cx_scratch_like(&ctx->stream, &norm->mean, false, &scale));
  return normalise(ctx, call, &norm->mean, &norm->variance, &scale);
}

/* Leaves this pass's own parameter gradients in `sums`, and adds them to the caller's. They are
 * right for any statistics and any split of the batch, though the dx that comes with them is not.
 */
static cx_status sum_gradients(cx_stream_context *ctx, const call_settings *call,
                               call_settings *sums) {
  const cx_batch_norm *norm = &call->norm;
  const cx_view *totals[] = {&norm->weight_gradient, &norm->bias_gradient};
  const cx_view *own[] = {&sums->norm.weight_gradient, &sums->norm.bias_gradient};
  CX_TRY(cx_for_each_chunk(ctx, &norm->io, differentiate_chunk, sums));
  for (int i = 0; i < CX_COUNT(totals); i++)
    if (totals[i]->rank > 0) CX_TRY(cx_gpu_axpby(ctx, norm->gradient_scale, own[i], 1, totals[i]));
  return CX_OK;
}

/* dx = weight * scale * (dy - mean(dy) - x^ * mean(dy * x^)), where x^ is the normalised x.
 * Outside training the statistics are constants, and both means drop out. */
static cx_status differentiate_in_steps(cx_stream_context *ctx, const call_settings *call) {
  const cx_batch_norm *norm = &call->norm;
  const cx_layer_io *io = &norm->io;
  call_settings sums = *call;
  cx_view *slope = &sums.norm.weight_gradient, *centre = &sums.norm.bias_gradient;
  sums.norm.gradient_scale = 1;
  CX_TRY(new_vector(ctx, call, 0, slope));
  CX_TRY(new_vector(ctx, call, 0, centre));
  if (norm->training || norm->weight_gradient.rank > 0 || norm->bias_gradient.rank > 0)
    CX_TRY(sum_gradients(ctx, call, &sums));

  if (!norm->training) {
    cx_view scale = by_channel(call, &norm->batch_scale), weight = by_channel(call, &norm->weight);
    return cx_gpu_map(ctx, &(cx_map){.row = CX_ROW_scale_twice,
                                     .type = io->x.type,
                                     .operands = {&io->dx, &io->dy, &scale, &weight}});
  }
  cx_view factor;
  double share = (double)io->x.size[1] / (double)cx_elements(&io->x);
  CX_TRY(cx_scratch_like(&ctx->stream, centre, false, &factor));
  CX_TRY(cx_gpu_map(
      ctx, &(cx_map){CX_ROW_normalize_terms,
                     factor.type,
                     {&factor, centre, slope, &norm->batch_scale, &norm->weight, centre, slope},
                     {{share}},
                     NULL}));
  const cx_view terms[] = {by_channel(call, &norm->batch_mean), by_channel(call, &factor),
                           by_channel(call, centre), by_channel(call, slope)};
  return cx_gpu_map(ctx, &(cx_map){.row = CX_ROW_normalize_gradient,
                                   .type = io->x.type,
                                   .operands = {&io->dx, &io->dy, &io->x, &terms[0], &terms[1],
                                                &terms[2], &terms[3]}});
}

static cx_status backward(cx_stream_context *ctx, call_settings *call) {
  cx_batch_norm *norm = &call->norm;
  cx_layer_io *io = &norm->io;
  if (io->dx.rank == 0) CX_TRY(cx_scratch_like(&ctx->stream, &io->x, false, &io->dx));
  if (!norm->training) {
    norm->batch_mean = norm->mean;
    CX_TRY(cx_scratch_like(&ctx->stream, &norm->mean, false, &norm->batch_scale));
    CX_TRY(invert_deviation(ctx, call, &norm->variance, &norm->batch_scale));
  }
  if (!norm->training || !is_one_chunk(ctx, &io->x)) return differentiate_in_steps(ctx, call);
  CX_TRY(default_vector(ctx, call, 0, &norm->weight_gradient));
  CX_TRY(default_vector(ctx, call, 0, &norm->bias_gradient));
  return cx_for_each_chunk(ctx, io, differentiate_chunk, call);
}

cx_status cx_cudnn_batch_norm(cx_stream_context *ctx, const cx_batch_norm *norm) {
  const cx_view *x = &norm->io.x;
  call_settings call = {
      .norm = *norm,
      .vector_shape = cx_contiguous_view(NULL, cx_wide_type(x->type), cx_ordinal(ctx), x->rank,
                                         (int64_t[]){1, x->size[1], 1, 1, 1}),
      .mode = x->rank == 2 ? CX_CUDNN_BATCHNORM_PER_ACTIVATION : CX_CUDNN_BATCHNORM_SPATIAL,
  };
  CX_TRY(cx_describe_tensor(ctx, &call.vector_shape, &call.vector));
  CX_TRY(default_vector(ctx, &call, 1, &call.norm.weight));
  return cx_is_backward(&norm->io) ? backward(ctx, &call) : forward(ctx, &call);
}
