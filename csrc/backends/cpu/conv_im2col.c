/* Any convolution, as matrix products. For one tile of outputs at a time, the inputs that they
 * read are unfolded into columns, with a row for each channel and tap. */
#include <string.h>

#include "backends/cpu/conv_methods.h"
#include "backends/cpu/conv_store.h"
#include "backends/cpu/gemm.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/scratch.h"

/* A tile should fit the cache, yet be wide enough to repay reading the weights. */
enum { CACHED_ELEMENTS = 1 << 18, MIN_WIDTH = 512, MAX_ELEMENTS = 1 << 22 };
enum { CHANNELS_PER_TASK = 8 };

/* Part of one sample's plane, or the whole planes of several samples, in one group. */
typedef struct {
  const cx_conv *conv;
  const cx_conv_shape *shape;
  int64_t rows;
  int64_t group, sample, samples, first, count;
  void *columns, *joined_y, *runs;
  int64_t run_count;
} tile;

static inline int64_t width_of(const tile *t) {
  return t->samples * t->count;
}

static inline bool is_padded(const cx_conv_shape *shape) {
  return shape->depth.pad || shape->height.pad || shape->width.pad;
}

static bool is_pointwise(const cx_conv_shape *shape) {
  return shape->taps == 1 && !is_padded(shape) && shape->in_plane == shape->out_plane;
}

static bool x_is_columns(const tile *t) {
  return t->samples == 1 && is_pointwise(t->shape);
}

static inline cx_slab group_slab(const tile *t, int64_t s, int64_t channels, int64_t plane) {
  int64_t offset = ((t->sample + s) * t->shape->groups + t->group) * channels * plane;
  return (cx_slab){.channel = t->group * channels,
                   .planes = channels,
                   .offset = offset,
                   .count = plane,
                   .plane = plane};
}

static inline cx_slab x_slab(const tile *t, int64_t s) {
  return group_slab(t, s, t->shape->in_channels, t->shape->in_plane);
}

static cx_slab y_slab(const tile *t, int64_t s) {
  cx_slab slab = group_slab(t, s, t->shape->out_channels, t->shape->out_plane);
  slab.offset += t->first;
  slab.count = t->count;
  return slab;
}

#define CX_TEMPLATE "backends/cpu/conv_im2col.inc"
#include "backends/cpu/for_reals.h"

static void *element(const tile *t, void *data, int64_t index) {
  return (char *)data + (size_t)index * cx_type_bytes(t->conv->x.type);
}

static void *weights_of(const tile *t) {
  return element(t, t->conv->w.data, t->group * t->shape->out_channels * t->rows);
}

static void *pointwise_x(const tile *t) {
  return element(t, t->conv->x.data, x_slab(t, 0).offset);
}

static void move_channels(const void *argument, int64_t index, int thread) {
  (void)thread;
  const tile *t = argument;
  int64_t end = cx_min((index + 1) * CHANNELS_PER_TASK, t->shape->in_channels);
  for (int64_t c = index * CHANNELS_PER_TASK; c < end; c++)
    CX_FOR_TYPE(t->conv->x.type, move_channel)(t, c);
}

static void move_columns(const tile *t) {
  cx_parallel_for(cx_threads_for((double)t->rows * (double)width_of(t) * CX_MOVE_COST),
                  cx_divide_up(t->shape->in_channels, CHANNELS_PER_TASK), move_channels, t);
}

static cx_matrix read_x(const tile *t) {
  if (x_is_columns(t)) return cx_rows(pointwise_x(t), t->shape->in_plane);
  move_columns(t);
  return cx_rows(t->columns, width_of(t));
}

static cx_matrix read_y(const tile *t) {
  const cx_view *y = &t->conv->y;
  if (t->samples == 1)
    return cx_rows(element(t, y->data, y_slab(t, 0).offset), t->shape->out_plane);
  for (int64_t s = 0; s < t->samples; s++) {
    cx_slab slab = y_slab(t, s);
    for (int64_t k = 0; k < slab.planes; k++)
      memcpy(element(t, t->joined_y, (k * t->samples + s) * t->count),
             element(t, y->data, slab.offset + k * slab.plane),
             (size_t)t->count * cx_type_bytes(y->type));
  }
  return cx_rows(t->joined_y, width_of(t));
}

static void multiply(const tile *t, cx_product *product, double beta, void *c, int64_t pitch) {
  product->beta = beta;
  product->c = c;
  product->c_pitch = pitch;
  cx_gemm(t->conv->x.type, product);
}

static void forward(const tile *t) {
  const cx_conv *conv = t->conv;
  cx_product product = {.m = t->shape->out_channels, .n = width_of(t), .k = t->rows, .alpha = 1};
  product.a = cx_rows(weights_of(t), t->rows);
  product.b = read_x(t);
  if (t->samples == 1) {
    cx_slab slab = y_slab(t, 0);
    product.alpha = conv->alpha;
    product.beta = conv->beta;
    product.c = element(t, conv->y.data, slab.offset);
    product.c_pitch = slab.plane;
    cx_gemm_epilogue epilogue = {.relu = conv->relu};
    if (conv->bias.data) epilogue.bias = element(t, conv->bias.data, slab.channel);
    if (conv->residual.data) epilogue.residual = element(t, conv->residual.data, slab.offset);
    cx_gemm_fused(conv->x.type, &product, &epilogue);
    return;
  }
  multiply(t, &product, 0, t->joined_y, product.n);
  for (int64_t s = 0; s < t->samples; s++) {
    cx_slab slab = y_slab(t, s);
    cx_conv_store_rows(conv, &slab, element(t, t->joined_y, s * t->count), product.n);
  }
}

/* Tiles add into x, so a plane's first tile applies beta and its last applies the bias. */
static void backward_data(const tile *t) {
  const cx_conv *conv = t->conv;
  cx_product product = {.m = t->rows, .n = width_of(t), .k = t->shape->out_channels};
  product.alpha = conv->alpha;
  product.a = cx_transposed(weights_of(t), t->rows);
  product.b = read_y(t);
  if (x_is_columns(t)) {
    multiply(t, &product, conv->beta, pointwise_x(t), t->shape->in_plane);
  } else {
    multiply(t, &product, 0, t->columns, product.n);
    for (int64_t s = 0; t->first == 0 && s < t->samples; s++) {
      cx_slab slab = x_slab(t, s);
      void *planes = element(t, conv->x.data, slab.offset);
      CX_FOR_TYPE(conv->x.type, scale)(planes, slab.planes * slab.plane, conv->beta);
    }
    move_columns(t);
  }
  if (t->first + t->count < t->shape->out_plane) return;
  for (int64_t s = 0; s < t->samples; s++) {
    cx_slab slab = x_slab(t, s);
    cx_conv_finish(conv, &slab);
  }
}

static void backward_filter(const tile *t) {
  cx_product product = {.m = t->shape->out_channels, .n = t->rows, .k = width_of(t)};
  product.alpha = t->conv->alpha;
  product.a = read_y(t);
  product.b = read_x(t);
  product.b.transposed = true;
  bool first_tile = t->sample == 0 && t->first == 0;
  multiply(t, &product, first_tile ? t->conv->beta : 1, weights_of(t), t->rows);
}

static void choose_largest_tile(tile *t) {
  const cx_conv_shape *shape = t->shape;
  int64_t height = t->rows + shape->out_channels;
  int64_t width = cx_max(CACHED_ELEMENTS / height, MIN_WIDTH);
  width = cx_max(cx_min(width, MAX_ELEMENTS / height), 1);
  /* With no im2col, the product's own blocking is the better. */
  t->count = is_pointwise(shape) ? shape->out_plane : cx_even_share(shape->out_plane, width);
  /* Joining samples costs a copy of y, which only narrow planes repay. */
  bool joined = shape->out_plane * 2 <= cx_min(width, MIN_WIDTH);
  t->samples = joined ? cx_even_share(shape->batch, width / shape->out_plane) : 1;
}

static cx_status reserve_scratch(cx_stream_context *ctx, tile *t) {
  size_t bytes = cx_type_bytes(t->conv->x.type);
  const cx_buffer parts[] = {
      {&t->columns, x_is_columns(t) ? 0 : t->rows * width_of(t), bytes},
      {&t->joined_y, t->samples == 1 ? 0 : t->shape->out_channels * width_of(t), bytes},
      {&t->runs, cx_conv_max_runs(t->shape, t->count), sizeof(cx_conv_run)},
  };
  return cx_scratch_buffers(ctx, parts, CX_COUNT(parts));
}

cx_status cx_convolve_im2col(cx_stream_context *ctx, const cx_conv *conv,
                             const cx_conv_shape *shape) {
  static void (*const passes[])(const tile *) = {[CX_FORWARD] = forward,
                                                 [CX_BACKWARD_DATA] = backward_data,
                                                 [CX_BACKWARD_FILTER] = backward_filter};
  tile t = {.conv = conv, .shape = shape, .rows = shape->in_channels * shape->taps};
  choose_largest_tile(&t);
  CX_TRY(reserve_scratch(ctx, &t));
  int64_t max_samples = t.samples, max_outputs = t.count;
  for (t.sample = 0; t.sample < shape->batch; t.sample += max_samples)
    for (t.first = 0; t.first < shape->out_plane; t.first += max_outputs) {
      t.samples = cx_min(max_samples, shape->batch - t.sample);
      t.count = cx_min(max_outputs, shape->out_plane - t.first);
      if (!x_is_columns(&t)) t.run_count = cx_conv_list_runs(shape, t.first, t.count, t.runs);
      for (t.group = 0; t.group < shape->groups; t.group++) passes[conv->pass](&t);
    }
  return CX_OK;
}
