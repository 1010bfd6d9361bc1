/* Batch normalisation. What one cuDNN call cannot do (a batch that must be split, an epsilon that
 * is too small for it, gradients outside training) is put together from several. */
#include <math.h>

#include "backends/cudnn/layers.h"

#define OLD_LEAST_EPSILON 1e-5

/* The arguments of cuDNN's three calls. Vectors are 1, C, 1, ...; an absent one has no data. */
typedef struct {
  cx_batch_norm norm;
  cx_view vector_shape;
  cx_tensor_desc vector;
  cx_enum mode;
  double output_beta;
} call_settings;

static double least_epsilon(const cx_lane *lane) {
  return lane->cudnn->can.any_epsilon ? 0 : OLD_LEAST_EPSILON;
}

static cx_status infer_part(cx_lane *lane, const cx_flow_part *part, void *settings) {
  const call_settings *call = settings;
  const cx_batch_norm *norm = &call->norm;
  cx_scalar beta = cx_scalar_for(call->vector_shape.type, call->output_beta);
  return CX_CUDNN(lane->cudnn, BatchNormalizationForwardInference, lane->handle, call->mode,
                  &part->one, &beta, part->input, part->x, part->output, part->y, call->vector,
                  norm->weight.data, norm->bias.data, norm->mean.data, norm->variance.data,
                  norm->epsilon);
}

static cx_status train_part(cx_lane *lane, const cx_flow_part *part, void *settings) {
  const call_settings *call = settings;
  const cx_batch_norm *norm = &call->norm;
  return CX_CUDNN(lane->cudnn, BatchNormalizationForwardTraining, lane->handle, call->mode,
                  &part->one, &part->zero, part->input, part->x, part->output, part->y,
                  call->vector, norm->weight.data, norm->bias.data, norm->momentum, norm->mean.data,
                  norm->variance.data, norm->epsilon, norm->batch_mean.data,
                  norm->batch_scale.data);
}

static cx_status differentiate_part(cx_lane *lane, const cx_flow_part *part, void *settings) {
  const call_settings *call = settings;
  const cx_batch_norm *norm = &call->norm;
  cx_scalar scale = cx_scalar_for(call->vector_shape.type, norm->gradient_scale);
  /* Given the batch's statistics, cuDNN only checks epsilon. */
  return CX_CUDNN(
      lane->cudnn, BatchNormalizationBackward, lane->handle, call->mode, &part->one, &part->zero,
      &scale, &part->one, part->input, part->x, part->output, part->dy, part->input, part->dx,
      call->vector, norm->weight.data, norm->weight_gradient.data, norm->bias_gradient.data,
      fmax(norm->epsilon, least_epsilon(lane)), norm->batch_mean.data, norm->batch_scale.data);
}

static cx_status new_vector(cx_lane *lane, const call_settings *call, double value,
                            cx_view *vector) {
  cx_scalar filler = cx_scalar_for(call->vector_shape.type, value);
  CX_TRY(cx_lane_temporary_like(lane, &call->norm.mean, false, vector));
  return CX_CUDNN(lane->cudnn, SetTensor, lane->handle, call->vector, vector->data, &filler);
}

static cx_status default_vector(cx_lane *lane, const call_settings *call, double value,
                                cx_view *vector) {
  return vector->rank > 0 ? CX_OK : new_vector(lane, call, value, vector);
}

/* to = (from - centre) * factor + shift + beta * to, by channel. `shift` may be NULL. */
static cx_status transform(cx_lane *lane, const call_settings *call, const cx_view *from,
                           const cx_view *centre, const cx_view *factor, const cx_view *shift,
                           double beta, const cx_view *to) {
  call_settings affine = *call;
  CX_TRY(new_vector(lane, call, 0, &affine.norm.variance));
  affine.norm.epsilon = 1;
  affine.norm.mean = *centre;
  affine.norm.weight = *factor;
  affine.norm.bias = shift ? *shift : affine.norm.variance;
  affine.output_beta = beta;
  return cx_for_each_part(lane, &(cx_flow){.x = *from, .y = *to}, infer_part, &affine);
}

/* scale = 1 / sqrt(variance + epsilon), which is what normalising a 1 gives. Both terms are first
 * multiplied by gain^2 where that lifts epsilon to what cuDNN accepts. */
static cx_status invert_deviation(cx_lane *lane, const call_settings *call, const cx_view *variance,
                                  const cx_view *scale) {
  double gain = call->norm.epsilon < least_epsilon(lane) ? 1 << 20 : 1;
  call_settings inverse = *call;
  cx_batch_norm *norm = &inverse.norm;
  cx_view ones;
  CX_TRY(new_vector(lane, call, 1, &ones));
  CX_TRY(new_vector(lane, call, gain, &norm->weight));
  CX_TRY(new_vector(lane, call, 0, &norm->mean));
  CX_TRY(cx_lane_temporary_like(lane, variance, false, &norm->variance));
  CX_TRY(cx_gpu_blend(lane, gain * gain, variance, 0, &norm->variance));
  norm->bias = norm->mean;
  norm->epsilon = fmax(norm->epsilon * gain * gain, least_epsilon(lane));
  cx_flow flow = {.x = call->vector_shape, .y = call->vector_shape};
  flow.x.data = ones.data;
  flow.y.data = scale->data;
  return cx_for_each_part(lane, &flow, infer_part, &inverse);
}

static cx_status normalise(cx_lane *lane, const call_settings *call, const cx_view *mean,
                           const cx_view *variance, const cx_view *scale) {
  const cx_batch_norm *norm = &call->norm;
  cx_view factor;
  CX_TRY(invert_deviation(lane, call, variance, scale));
  CX_TRY(cx_lane_temporary_like(lane, scale, false, &factor));
  CX_TRY(cx_apply(lane, &factor, CX_MULTIPLY, 1, scale, 1, &norm->weight));
  return transform(lane, call, &norm->flow.x, mean, &factor, &norm->bias, 0, &norm->flow.y);
}

/* The mean and the biased variance of the values seen so far. */
typedef struct {
  call_settings call; /* with a momentum of 1 its running statistics become one part's own */
  cx_view mean, variance;
  double seen;
} moments;

/* Merges by Chan's formula, which loses no digits to a large mean. */
static cx_status merge_part(cx_lane *lane, const cx_flow_part *part, void *settings) {
  moments *sofar = settings;
  const cx_view *mean = &sofar->call.norm.mean, *variance = &sofar->call.norm.variance;
  double count = (double)(part->samples * cx_plane_elements(&sofar->call.norm.flow.x));
  double total = sofar->seen + count, kept = sofar->seen / total, share = count / total;
  sofar->seen = total;
  CX_TRY(cx_gpu_zero(lane, mean));
  CX_TRY(cx_gpu_zero(lane, variance));
  CX_TRY(train_part(lane, part, &sofar->call));
  const cx_view *gap = mean;
  CX_TRY(cx_gpu_blend(lane, -1, &sofar->mean, 1, gap));
  CX_TRY(cx_gpu_blend(lane, share, gap, 1, &sofar->mean));
  CX_TRY(cx_gpu_blend(lane, (count - 1) / total, variance, kept, &sofar->variance));
  CX_TRY(cx_apply(lane, gap, CX_MULTIPLY, kept, gap, share, gap));
  return cx_gpu_blend(lane, 1, gap, 1, &sofar->variance);
}

static cx_status train_in_steps(cx_lane *lane, const call_settings *call) {
  const cx_batch_norm *norm = &call->norm;
  moments batch = {.call = *call, .mean = norm->batch_mean};
  cx_batch_norm *probe = &batch.call.norm;
  probe->momentum = 1;
  probe->epsilon = 1;
  probe->batch_mean = probe->batch_scale = (cx_view){0};
  CX_TRY(new_vector(lane, call, 0, &probe->mean));
  CX_TRY(new_vector(lane, call, 0, &probe->variance));
  CX_TRY(new_vector(lane, call, 0, &batch.variance));
  CX_TRY(cx_gpu_zero(lane, &batch.mean));
  CX_TRY(cx_for_each_part(lane, &norm->flow, merge_part, &batch));
  CX_TRY(normalise(lane, call, &batch.mean, &batch.variance, &norm->batch_scale));

  double unbiased = batch.seen / (batch.seen - 1), kept = 1 - norm->momentum;
  CX_TRY(cx_gpu_blend(lane, norm->momentum, &batch.mean, kept, &norm->mean));
  return cx_gpu_blend(lane, norm->momentum * unbiased, &batch.variance, kept, &norm->variance);
}

static bool is_one_part(const cx_lane *lane, const cx_view *x) {
  return x->size[0] <= cx_part_samples(lane, x);
}

static cx_status forward(cx_lane *lane, call_settings *call) {
  cx_batch_norm *norm = &call->norm;
  CX_TRY(default_vector(lane, call, 0, &norm->bias));
  bool epsilon_fits = norm->epsilon >= least_epsilon(lane);
  if (norm->training)
    return epsilon_fits && is_one_part(lane, &norm->flow.x)
               ? cx_for_each_part(lane, &norm->flow, train_part, call)
               : train_in_steps(lane, call);
  if (epsilon_fits) return cx_for_each_part(lane, &norm->flow, infer_part, call);
  cx_view scale;
  CX_TRY(cx_lane_temporary_like(lane, &norm->mean, false, &scale));
  return normalise(lane, call, &norm->mean, &norm->variance, &scale);
}

/* Leaves this pass's own parameter gradients in `sums`, and adds them to the caller's. They are
 * right for any statistics and any split of the batch, though the dx that comes with them is not.
 */
static cx_status sum_gradients(cx_lane *lane, const call_settings *call, call_settings *sums) {
  const cx_batch_norm *norm = &call->norm;
  const cx_view *totals[] = {&norm->weight_gradient, &norm->bias_gradient};
  const cx_view *own[] = {&sums->norm.weight_gradient, &sums->norm.bias_gradient};
  CX_TRY(cx_for_each_part(lane, &norm->flow, differentiate_part, sums));
  for (int i = 0; i < CX_COUNT(totals); i++)
    if (totals[i]->rank > 0) CX_TRY(cx_gpu_blend(lane, norm->gradient_scale, own[i], 1, totals[i]));
  return CX_OK;
}

/* dx = weight * scale * (dy - mean(dy) - x^ * mean(dy * x^)), where x^ is the normalised x.
 * Outside training the statistics are constants, and both means drop out. */
static cx_status differentiate_in_steps(cx_lane *lane, const call_settings *call) {
  const cx_batch_norm *norm = &call->norm;
  const cx_flow *flow = &norm->flow;
  call_settings sums = *call;
  cx_view *slope = &sums.norm.weight_gradient, *centre = &sums.norm.bias_gradient, factor;
  sums.norm.gradient_scale = 1;
  CX_TRY(new_vector(lane, call, 0, slope));
  CX_TRY(new_vector(lane, call, 0, centre));
  if (norm->training || norm->weight_gradient.rank > 0 || norm->bias_gradient.rank > 0)
    CX_TRY(sum_gradients(lane, call, &sums));

  double share = (double)flow->x.size[1] / (double)cx_elements(&flow->x);
  CX_TRY(cx_lane_temporary_like(lane, centre, false, &factor));
  CX_TRY(cx_apply(lane, &factor, CX_MULTIPLY, 1, &norm->batch_scale, 1, &norm->weight));
  CX_TRY(norm->training ? cx_apply(lane, centre, CX_ADD, share, centre, 0, &factor)
                        : cx_gpu_zero(lane, centre));
  CX_TRY(transform(lane, call, &flow->dy, centre, &factor, NULL, 0, &flow->dx));
  if (!norm->training) return CX_OK;
  CX_TRY(cx_apply(lane, slope, CX_MULTIPLY, -share, slope, 1, &factor));
  CX_TRY(cx_apply(lane, slope, CX_MULTIPLY, 1, slope, 1, &norm->batch_scale));
  return transform(lane, call, &flow->x, &norm->batch_mean, slope, NULL, 1, &flow->dx);
}

static cx_status backward(cx_lane *lane, call_settings *call) {
  cx_batch_norm *norm = &call->norm;
  cx_flow *flow = &norm->flow;
  if (flow->dx.rank == 0) CX_TRY(cx_lane_temporary_like(lane, &flow->x, false, &flow->dx));
  if (!norm->training) {
    norm->batch_mean = norm->mean;
    CX_TRY(cx_lane_temporary_like(lane, &norm->mean, false, &norm->batch_scale));
    CX_TRY(invert_deviation(lane, call, &norm->variance, &norm->batch_scale));
  }
  if (!norm->training || !is_one_part(lane, &flow->x)) return differentiate_in_steps(lane, call);
  CX_TRY(default_vector(lane, call, 0, &norm->weight_gradient));
  CX_TRY(default_vector(lane, call, 0, &norm->bias_gradient));
  return cx_for_each_part(lane, flow, differentiate_part, call);
}

cx_status cx_legacy_batch_norm(cx_lane *lane, const cx_batch_norm *norm) {
  const cx_view *x = &norm->flow.x;
  call_settings call = {
      .norm = *norm,
      .vector_shape = cx_contiguous_view(NULL, cx_wide_type(x->type), lane->device, x->rank,
                                         (int64_t[]){1, x->size[1], 1, 1, 1}),
      .mode = x->rank == 2 ? CX_CUDNN_BATCHNORM_PER_ACTIVATION : CX_CUDNN_BATCHNORM_SPATIAL,
  };
  CX_TRY(cx_describe_tensor(lane, &call.vector_shape, &call.vector));
  CX_TRY(default_vector(lane, &call, 1, &call.norm.weight));
  return cx_is_backward(&norm->flow) ? backward(lane, &call) : forward(lane, &call);
}
