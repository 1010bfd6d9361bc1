/* 3x3 convolution by Winograd's method, in a quarter of the multiplications. Each 4x4 tile of the
 * result comes from a 6x6 patch of the source. Patches and filters are transformed to 36 points,
 * and at each point the sum over channels is one matrix product. */
#include <string.h>

#include "backends/cpu/conv_methods.h"
#include "backends/cpu/conv_store.h"
#include "backends/cpu/gemm.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/scratch.h"

enum { KERNEL = 3, TAPS = 9, TILE = 4, PATCH = 6, POINTS = 36 };
enum { MIN_CHANNELS = 16, MAX_CHANNELS = 1024, MIN_TILES = 32, BLOCK_TILES = 256 };
enum { TASK_CHANNELS = 16 }; /* whole cache lines, so that threads do not write to the same one */

/* A square of packets, and the steps to its next row and column. */
typedef struct {
  void *data;
  int64_t down, across;
} square;

typedef struct {
  int rows, columns, down, across;
} layout;

#define CX_TEMPLATE "backends/cpu/winograd_transforms.inc"
#include "backends/cpu/for_reals.h"

typedef struct {
  const cx_view *view;
  int64_t channels, height, width;
} image;

/* For each point, a matrix with a column for each channel. Steps are in packets. */
typedef struct {
  void *data;
  int64_t row_step, point_step;
} spectrum;

typedef struct {
  const cx_conv *conv;
  cx_type type;
  int64_t packet_size;
  size_t packet_bytes;
  image patched, tiled; /* x and y; the reverse for the data gradient, which flips the filter */
  int64_t pad_top, pad_left;
  int64_t tiles_down, tiles_across;
  int64_t first_row, rows; /* the block in hand: rows of tiles, counted through the batch */
  spectrum patches, tiles, filters;
  int threads;
  void *bands; /* for each thread, padded rows of one packet of channels */
  int64_t band_packets;
} winograd;

static void *packet_at(const winograd *w, void *packets, int64_t index) {
  return (char *)packets + index * (int64_t)w->packet_bytes;
}

static square points_of(const winograd *w, const spectrum *s, int64_t row, int64_t channel) {
  return (square){packet_at(w, s->data, row * s->row_step + channel / w->packet_size),
                  PATCH * s->point_step, s->point_step};
}

static cx_matrix matrix_at(const winograd *w, const spectrum *s, int64_t point, bool transposed) {
  return (cx_matrix){packet_at(w, s->data, point * s->point_step), s->row_step * w->packet_size,
                     transposed};
}

static int64_t band_width(const winograd *w) {
  return w->tiles_across * TILE + KERNEL - 1;
}

/* The part of the block that lies in one sample, for one packet of channels. */
typedef struct band {
  const winograd *w;
  void (*step)(const winograd *w, const struct band *b);
  int64_t sample, channel, channels, top, rows, first_tile;
  void *packets;
} band;

static void run_band(const void *argument, int64_t index, int thread) {
  band b = *(const band *)argument;
  b.packets = packet_at(b.w, b.w->bands, thread * b.w->band_packets);
  for (int64_t i = 0; i < TASK_CHANNELS; i += b.w->packet_size) {
    b.channel = index * TASK_CHANNELS + i;
    if (b.channel < b.channels) b.step(b.w, &b);
  }
}

static void for_each_band(const winograd *w, const image *of,
                          void (*step)(const winograd *, const band *)) {
  band b = {.w = w, .step = step, .channels = of->channels};
  for (int64_t done = 0; done < w->rows; done += b.rows) {
    int64_t row = (w->first_row + done) % w->tiles_down;
    b.sample = (w->first_row + done) / w->tiles_down;
    b.top = row * TILE;
    b.rows = cx_min(w->tiles_down - row, w->rows - done);
    b.first_tile = done * w->tiles_across;
    double moved = (double)(b.rows * w->tiles_across * POINTS * b.channels);
    int threads = (int)cx_min(w->threads, cx_threads_for(2 * moved * CX_MOVE_COST));
    cx_parallel_for(threads, cx_divide_up(b.channels, TASK_CHANNELS), run_band, &b);
  }
}

static cx_slab slab_of(const winograd *w, const image *of, const band *b, int64_t top,
                       int64_t lines) {
  int64_t plane = of->height * of->width;
  return (cx_slab){.channel = b->channel,
                   .planes = w->packet_size,
                   .offset = (b->sample * of->channels + b->channel) * plane + top * of->width,
                   .count = lines * of->width,
                   .plane = plane};
}

static void load_band(const winograd *w, const image *of, const band *b, int64_t pad_top,
                      int64_t pad_left) {
  int64_t lines = b->rows * TILE + KERNEL - 1, top = b->top - pad_top;
  memset(b->packets, 0, (size_t)(lines * band_width(w)) * w->packet_bytes);
  for (int64_t line = cx_max(0, -top); line < cx_min(lines, of->height - top); line++) {
    cx_slab slab = slab_of(w, of, b, top + line, 1);
    cx_conv_load_packets(of->view, &slab,
                         packet_at(w, b->packets, line * band_width(w) + pad_left));
  }
}

static void transform_band(const winograd *w, const band *b, const spectrum *s, bool recovering,
                           void (*transform)(square to, square from)) {
  for (int64_t row = 0; row < b->rows; row++)
    for (int64_t column = 0; column < w->tiles_across; column++) {
      square points = points_of(w, s, b->first_tile + row * w->tiles_across + column, b->channel);
      square pixels = {packet_at(w, b->packets, (row * band_width(w) + column) * TILE),
                       band_width(w), 1};
      transform(recovering ? pixels : points, recovering ? points : pixels);
    }
}

static void read_patches(const winograd *w, const band *b) {
  load_band(w, &w->patched, b, w->pad_top, w->pad_left);
  transform_band(w, b, &w->patches, false, CX_FOR_TYPE(w->type, transform_patch));
}

static void read_tiles(const winograd *w, const band *b) {
  load_band(w, &w->tiled, b, 0, 0);
  transform_band(w, b, &w->tiles, false, CX_FOR_TYPE(w->type, transform_tile));
}

static void write_tiles(const winograd *w, const band *b) {
  transform_band(w, b, &w->tiles, true, CX_FOR_TYPE(w->type, recover_tile));
  int64_t lines = cx_min(b->rows * TILE, w->tiled.height - b->top), width = w->tiled.width;
  for (int64_t line = 1; line < lines; line++)
    memmove(packet_at(w, b->packets, line * width), packet_at(w, b->packets, line * band_width(w)),
            (size_t)width * w->packet_bytes);
  cx_slab slab = slab_of(w, &w->tiled, b, b->top, lines);
  cx_conv_store_packets(w->conv, &slab, b->packets);
}

/* Transforms one output channel's weights or, for their gradient, recovers them. */
static void move_filter(const void *argument, int64_t k, int thread) {
  (void)thread;
  const winograd *w = argument;
  const cx_conv *conv = w->conv;
  cx_packet_double taps[TAPS];
  square upright = {taps, KERNEL, 1}, flipped = {packet_at(w, taps, TAPS - 1), -KERNEL, -1};
  cx_slab slab = {.planes = w->packet_size, .count = TAPS, .plane = TAPS};
  for (int64_t c = 0; c < conv->w.size[1]; c += w->packet_size) {
    square points = points_of(w, &w->filters, k, c);
    slab.offset = (k * conv->w.size[1] + c) * TAPS;
    if (conv->pass == CX_BACKWARD_FILTER) {
      CX_FOR_TYPE(w->type, recover_filter)(upright, points);
      cx_conv_store_packets(conv, &slab, taps);
    } else {
      cx_conv_load_packets(&conv->w, &slab, taps);
      CX_FOR_TYPE(w->type, transform_filter)(points, conv->pass == CX_FORWARD ? upright : flipped);
    }
  }
}

static void move_filters(const winograd *w) {
  const int64_t *sizes = w->conv->w.size;
  double moved = (double)(sizes[0] * sizes[1] * POINTS);
  cx_parallel_for(cx_threads_for(moved * CX_MOVE_COST), sizes[0], move_filter, w);
}

/* The same product at each point. */
typedef struct {
  const winograd *w;
  cx_product product;
  const spectrum *a, *b, *c;
} point_products;

static void multiply_point(const void *argument, int64_t point, int thread) {
  (void)thread;
  const point_products *all = argument;
  const winograd *w = all->w;
  cx_product product = all->product;
  product.alpha = 1;
  product.a = matrix_at(w, all->a, point, product.a.transposed);
  product.b = matrix_at(w, all->b, point, product.b.transposed);
  product.c = packet_at(w, all->c->data, point * all->c->point_step);
  product.c_pitch = all->c->row_step * w->packet_size;
  cx_gemm(w->type, &product);
}

static void multiply_points(const winograd *w, cx_product product, const spectrum *a,
                            const spectrum *b, const spectrum *c) {
  cx_parallel_for(w->threads, POINTS, multiply_point, &(point_products){w, product, a, b, c});
}

static void convolve_block(const winograd *w) {
  int64_t tiles = w->rows * w->tiles_across;
  for_each_band(w, &w->patched, read_patches);
  if (w->conv->pass == CX_BACKWARD_FILTER) {
    cx_product product = {.m = w->tiled.channels, .n = w->patched.channels, .k = tiles};
    product.a.transposed = true;
    product.beta = w->first_row > 0;
    for_each_band(w, &w->tiled, read_tiles);
    multiply_points(w, product, &w->tiles, &w->patches, &w->filters);
  } else {
    cx_product product = {.m = tiles, .n = w->tiled.channels, .k = w->patched.channels};
    product.b.transposed = w->conv->pass == CX_FORWARD;
    multiply_points(w, product, &w->patches, &w->filters, &w->tiles);
    for_each_band(w, &w->tiled, write_tiles);
  }
}

/* The padding keeps the 36 points of a tile from competing for one set of the cache. */
static cx_buffer lay_out(const winograd *w, spectrum *s, int64_t rows, int64_t channels) {
  s->row_step = channels / w->packet_size;
  s->point_step = cx_divide_up(rows * s->row_step, 4) * 4 + 2;
  return (cx_buffer){&s->data, POINTS * s->point_step, w->packet_bytes};
}

static cx_status reserve_scratch(cx_stream_context *ctx, winograd *w, int64_t rows) {
  w->band_packets = (rows * TILE + KERNEL - 1) * band_width(w);
  const cx_buffer parts[] = {
      lay_out(w, &w->patches, rows * w->tiles_across, w->patched.channels),
      lay_out(w, &w->tiles, rows * w->tiles_across, w->tiled.channels),
      lay_out(w, &w->filters, w->conv->w.size[0], w->conv->w.size[1]),
      {&w->bands, w->threads * w->band_packets, w->packet_bytes},
  };
  return cx_scratch_buffers(ctx, parts, CX_COUNT(parts));
}

static winograd describe(const cx_conv *conv, const cx_conv_shape *shape) {
  image x = {&conv->x, shape->in_channels, shape->height.in, shape->width.in};
  image y = {&conv->y, shape->out_channels, shape->height.out, shape->width.out};
  bool reversed = conv->pass == CX_BACKWARD_DATA;
  winograd w = {.conv = conv,
                .type = conv->x.type,
                .packet_size = cx_packet_size(conv->x.type),
                .patched = reversed ? y : x,
                .tiled = reversed ? x : y,
                .pad_top = reversed ? KERNEL - 1 - shape->height.pad : shape->height.pad,
                .pad_left = reversed ? KERNEL - 1 - shape->width.pad : shape->width.pad};
  w.packet_bytes = (size_t)w.packet_size * cx_type_bytes(w.type);
  w.tiles_down = cx_divide_up(w.tiled.height, TILE);
  w.tiles_across = cx_divide_up(w.tiled.width, TILE);
  double tiles = (double)(shape->batch * w.tiles_down * w.tiles_across);
  w.threads = cx_threads_for(tiles * (double)(POINTS * x.channels * y.channels));
  return w;
}

cx_status cx_convolve_winograd(cx_stream_context *ctx, const cx_conv *conv,
                               const cx_conv_shape *shape) {
  winograd w = describe(conv, shape);
  int64_t all_rows = shape->batch * w.tiles_down;
  int64_t max_rows = cx_even_share(all_rows, cx_divide_up(BLOCK_TILES, w.tiles_across));
  CX_TRY(reserve_scratch(ctx, &w, max_rows));
  if (conv->pass != CX_BACKWARD_FILTER) move_filters(&w);
  for (w.first_row = 0; w.first_row < all_rows; w.first_row += max_rows) {
    w.rows = cx_min(max_rows, all_rows - w.first_row);
    convolve_block(&w);
  }
  if (conv->pass == CX_BACKWARD_FILTER) move_filters(&w);
  return CX_OK;
}

static bool axis_suits(const cx_conv_axis *axis) {
  return axis->kernel == KERNEL && axis->stride == 1 && axis->dilation == 1 && axis->pad < KERNEL &&
         axis->out >= TILE;
}

static bool channels_suit(int64_t channels) {
  return channels >= MIN_CHANNELS && channels <= MAX_CHANNELS &&
         channels % cx_packet_size(CX_FLOAT) == 0;
}

/* With few tiles, transforming the filters costs more than it saves. */
bool cx_winograd_suits(const cx_conv_shape *shape) {
  int64_t across = cx_divide_up(shape->width.out, TILE);
  return shape->groups == 1 && shape->depth.in == 1 && shape->depth.pad == 0 &&
         axis_suits(&shape->height) && axis_suits(&shape->width) &&
         channels_suit(shape->in_channels) && channels_suit(shape->out_channels) &&
         across <= 4 * BLOCK_TILES &&
         shape->batch * cx_divide_up(shape->height.out, TILE) * across >= MIN_TILES;
}
