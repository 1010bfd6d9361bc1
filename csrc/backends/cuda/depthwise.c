#include "backends/cuda/depthwise.h"

#include "base/integers.h"

#define FILE_NAME "kernels/depthwise.cu"

/* Their choices are the type, the filter's side, the stride and the rows that a thread walks. */
static const cx_kernel tiled[] = {[CX_FORWARD] = {FILE_NAME, "depthwise_tiled_forward", 4},
                                  [CX_BACKWARD_DATA] = {FILE_NAME, "depthwise_tiled_data", 4},
                                  [CX_BACKWARD_FILTER] = {FILE_NAME, "depthwise_tiled_filter", 4}};
static const cx_kernel general = {FILE_NAME, "depthwise_general", 4};
static const cx_kernel general_filter = {FILE_NAME, "depthwise_general_filter", 2};
static const cx_kernel sum_parts = {FILE_NAME, "depthwise_sum_parts", 1};

enum { DEPTH, HEIGHT, WIDTH };
enum { WARP = 32, THREADS = CX_DEPTHWISE_THREADS, MIN_THREADS = 64, PIECE_BYTES = 16 };
enum { MAX_BLOCK_DEPTH = 64, MAX_GRID_SIDE = 65535, MAX_SHARED_BYTES = 48 << 10 };
enum { USUAL_SHARED_BYTES = 24 << 10 }; /* so that several blocks load while others compute */
enum { MAX_TILED_SIDE = 7, MAX_TILED_STRIDE = 2, COMMON_SIDE = 3 };
/* Blocks that give each multiprocessor of a large GPU two, and that fill it twice over. They do not
 * follow the GPU, so that the order of a sum does not. */
enum { FEW_BLOCKS = 256, MANY_BLOCKS = 2048 };

bool cx_depthwise_takes(const cx_conv *conv) {
  return conv->geometry.groups > 1 && conv->w.size[1] == 1 && conv->x.type != CX_DOUBLE &&
         conv->x.size[0] <= INT32_MAX && cx_elements(&conv->w) <= INT32_MAX &&
         !cx_conv_is_channels_last(conv);
}

static cx_depthwise_args describe(const cx_conv *conv) {
  bool transposed = conv->pass == CX_BACKWARD_DATA;
  const cx_view *walked = transposed ? &conv->x : &conv->y;
  const cx_view *source = transposed ? &conv->y : &conv->x;
  cx_depthwise_args a = {.count = cx_elements(walked),
                         .by_channels = cx_divisor_of(walked->size[1]),
                         .samples = (int)conv->x.size[0],
                         .channels = conv->geometry.groups,
                         .multiplier = (int)(conv->w.size[0] / conv->geometry.groups),
                         .parts = 1};
  a.by_multiplier = cx_divisor_of(a.multiplier);
  for (int d = DEPTH; d <= WIDTH; d++) {
    int axis = d + walked->rank - 5; /* planes have no depth */
    a.size[d] = axis < 0 ? 1 : (int)walked->size[2 + axis];
    a.source_size[d] = axis < 0 ? 1 : (int)source->size[2 + axis];
    a.taps[d] = axis < 0 ? 1 : (int)conv->w.size[2 + axis];
    a.stride[d] = axis < 0 ? 1 : conv->geometry.stride[axis];
    a.dilation[d] = axis < 0 ? 1 : conv->geometry.dilation[axis];
    a.pad[d] = axis < 0 ? 0 : conv->geometry.pad[axis];
    a.by_size[d] = cx_divisor_of(a.size[d]);
    a.by_stride[d] = cx_divisor_of(a.stride[d]);
  }
  return a;
}

/* The largest team, up to a warp, for which there are both threads and terms. */
static int team_shift(int64_t rows, int64_t length, int64_t threads) {
  int shift = 0;
  while (2 << shift <= WARP && 2 << shift <= length && rows << (shift + 1) <= threads) shift++;
  return shift;
}

/* Lays out rows of terms in shared memory, and gives their bytes. Rows that lie an odd number of
 * teams apart put a warp's teams on different banks. */
static int64_t lay_out_terms(cx_depthwise_args *a, int64_t rows, int64_t length, int64_t threads) {
  a->team_shift = team_shift(rows, length, threads / WARP * WARP);
  a->pitch = (int)(cx_divide_up(length, 1 << a->team_shift) | 1) << a->team_shift;
  return rows * a->pitch * (int64_t)sizeof(float);
}

static bool can_tile(const cx_conv *conv, const cx_depthwise_args *a) {
  int side = a->taps[WIDTH], stride = a->stride[WIDTH];
  for (int d = HEIGHT; d <= WIDTH; d++)
    if (a->taps[d] != side || a->stride[d] != stride || a->dilation[d] != 1 || a->pad[d] >= side)
      return false;
  return conv->x.rank == 4 && a->multiplier == 1 && side % 2 == 1 && side >= COMMON_SIDE &&
         side <= MAX_TILED_SIDE && stride <= MAX_TILED_STRIDE &&
         (int64_t)a->source_size[HEIGHT] * a->source_size[WIDTH] <= INT32_MAX / 2 &&
         (int64_t)a->size[HEIGHT] * a->size[WIDTH] <= INT32_MAX / 2;
}

/* A warp that straddles two strips of floats meets the same banks twice. A few idle threads at the
 * end of each row prevent that. */
static int64_t threads_across(const cx_conv *conv, const cx_depthwise_args *a) {
  int64_t width = a->size[WIDTH],
          whole = width > WARP / 2 ? cx_divide_up(width, WARP) * WARP : WARP / 2;
  bool helps = conv->x.type == CX_FLOAT && a->stride[WIDTH] == 1;
  return helps && 7 * whole <= 8 * width ? whole : width;
}

/* The data gradient has a strip for each of several interleaved sets of rows. */
static int phases_of(int pass, int stride) {
  return pass == CX_BACKWARD_DATA ? stride : 1;
}

/* A short strip covers about eight rows of the source. */
static int short_strip(int pass, int stride) {
  return 8 * phases_of(pass, stride) / stride;
}

/* With a small filter, a thread's start-up costs as much as a short strip. So strips are twice as
 * long where that leaves few rows idle. */
static int strip_rows(int pass, const cx_depthwise_args *a) {
  int stride = a->stride[WIDTH], rows = short_strip(pass, stride);
  int64_t run = (int64_t)2 * rows * phases_of(pass, stride), height = a->size[HEIGHT];
  bool fits = 3 * cx_divide_up(height, run) * run <= 4 * height;
  return a->taps[WIDTH] == COMMON_SIDE && fits ? 2 * rows : rows;
}

/* Every block has a whole warp, which its sums need. False if the tile or the grid is too large. */
static bool tile(const cx_conv *conv, int64_t max_threads, cx_depthwise *launch) {
  cx_depthwise_args a = launch->args;
  int side = a.taps[WIDTH], stride = a.stride[WIDTH];
  int64_t phases = phases_of(conv->pass, stride), step = stride / phases;
  int64_t rows = strip_rows(conv->pass, &a), across = threads_across(conv, &a);
  int64_t runs = cx_divide_up(a.size[HEIGHT], rows * phases), fit = max_threads / (across * phases);
  int64_t tile_runs = cx_even_share(runs, fit ? fit : 1), strips = tile_runs * phases;
  int64_t planes = fit / runs > 1 ? cx_min(fit / runs, MAX_BLOCK_DEPTH) : 1;
  int64_t bands = cx_divide_up(runs, tile_runs), groups = cx_divide_up(a.channels, planes);
  int64_t threads = across * strips * planes, layers = a.samples;
  if (threads > CX_DEPTHWISE_MAX_THREADS(side)) return false;

  int64_t source_rows = cx_min(tile_runs * rows * step + side, a.source_size[HEIGHT]);
  int64_t elements = ((planes - 1) * a.source_size[HEIGHT] + source_rows) * a.source_size[WIDTH];
  int64_t bytes =
      (elements + 2 * CX_DEPTHWISE_MARGIN) * (int64_t)cx_type_bytes(conv->x.type) + PIECE_BYTES;
  if (conv->pass == CX_BACKWARD_FILTER) {
    int64_t term_bytes = lay_out_terms(&a, planes * side * side, across * strips, threads);
    if (term_bytes > bytes) bytes = term_bytes;
    layers = cx_divide_up(a.samples, cx_divide_up(bands * groups * a.samples, MANY_BLOCKS));
    a.parts = (int)(bands * layers);
  }
  bool too_coarse = bands * groups * a.samples < FEW_BLOCKS || bytes > USUAL_SHARED_BYTES;
  if (too_coarse && max_threads > MIN_THREADS) return tile(conv, max_threads / 2, launch);
  if (bytes > MAX_SHARED_BYTES || groups > MAX_GRID_SIDE || layers > MAX_GRID_SIDE) return false;
  *launch = (cx_depthwise){{&tiled[conv->pass], {(int)conv->x.type, side, stride, (int)rows}},
                           {{(unsigned)bands, (unsigned)groups, (unsigned)layers},
                            {(unsigned)across, (unsigned)strips, (unsigned)planes},
                            (unsigned)bytes},
                           a};
  return true;
}

static cx_status use_general(const cx_conv *conv, cx_depthwise *launch) {
  enum { TERMS_FOR_A_THREAD = 8 };
  cx_depthwise_args *a = &launch->args;
  int type = (int)conv->x.type;
  int large = cx_elements(&conv->x) > INT32_MAX || cx_elements(&conv->y) > INT32_MAX;
  int64_t blocks = cx_divide_up(a->count, THREADS), bytes = 0;
  if (conv->pass == CX_BACKWARD_FILTER) {
    int64_t filters = conv->w.size[0];
    blocks = filters * cx_divide_up(cx_elements(&conv->w) / filters, CX_DEPTHWISE_TAPS);
    a->parts = (int)cx_min(cx_divide_up(MANY_BLOCKS, blocks),
                           cx_divide_up(a->count / filters, (int64_t)THREADS * TERMS_FOR_A_THREAD));
    bytes = lay_out_terms(a, CX_DEPTHWISE_TAPS, THREADS, THREADS);
    launch->variant = (cx_variant){&general_filter, {type, large}};
  } else {
    bool common = !large && a->taps[DEPTH] == 1 && a->taps[HEIGHT] == COMMON_SIDE &&
                  a->taps[WIDTH] == COMMON_SIDE;
    launch->variant = (cx_variant){
        &general, {type, large, conv->pass == CX_BACKWARD_DATA, common ? COMMON_SIDE : 0}};
  }
  launch->grid = (cx_grid){{(unsigned)blocks, (unsigned)a->parts}, {THREADS}, (unsigned)bytes};
  return blocks <= INT32_MAX ? CX_OK : cx_fail(CX_UNSUPPORTED, "it is too large for one launch");
}

cx_status cx_prepare_depthwise(cx_stream *stream, const cx_conv *conv, cx_depthwise *launch,
                               size_t *workspace_bytes) {
  launch->args = describe(conv);
  if (!can_tile(conv, &launch->args) || !tile(conv, THREADS, launch))
    CX_TRY(use_general(conv, launch));
  *workspace_bytes = 0;
  if (launch->args.parts > 1) {
    *workspace_bytes = (size_t)cx_elements(&conv->w) * (size_t)launch->args.parts * sizeof(float);
    CX_TRY(cx_load_kernel(stream, &(cx_variant){&sum_parts, {(int)conv->x.type}}));
  }
  return cx_load_kernel(stream, &launch->variant);
}

static cx_status add_parts(cx_stream *stream, const cx_conv *conv, cx_depthwise_args a) {
  a.team_shift = team_shift(1, a.parts, THREADS);
  a.pitch = a.parts;
  int64_t blocks = cx_divide_up(cx_elements(&conv->w), THREADS >> a.team_shift);
  cx_grid grid = {.blocks = {(unsigned)blocks}, .threads = {THREADS}};
  return cx_launch(stream, &(cx_variant){&sum_parts, {(int)conv->x.type}}, &grid, &a, sizeof a);
}

cx_status cx_launch_depthwise(cx_stream *stream, const cx_conv *conv, cx_depthwise *launch,
                              void *workspace) {
  cx_depthwise_args *a = &launch->args;
  a->source = conv->pass == CX_BACKWARD_DATA ? conv->y.data : conv->x.data;
  a->factor = conv->pass == CX_BACKWARD_FILTER ? conv->y.data : conv->w.data;
  a->bias = conv->bias.rank ? conv->bias.data : NULL;
  a->residual = conv->residual.rank ? conv->residual.data : NULL;
  a->result = cx_conv_result(conv)->data;
  a->partials = workspace;
  a->alpha = (float)conv->alpha;
  a->beta = (float)conv->beta;
  a->relu = conv->relu;
  CX_TRY(cx_launch(stream, &launch->variant, &launch->grid, a, sizeof *a));
  return a->parts > 1 ? add_parts(stream, conv, *a) : CX_OK;
}

static void list_type(cx_variants *list, int type) {
  for (int pass = 0; pass < CX_COUNT(tiled); pass++)
    for (int side = COMMON_SIDE; side <= MAX_TILED_SIDE; side += 2)
      for (int stride = 1; stride <= MAX_TILED_STRIDE; stride++) {
        int rows = short_strip(pass, stride);
        cx_add_variant(list, (cx_variant){&tiled[pass], {type, side, stride, rows}});
        if (side == COMMON_SIDE)
          cx_add_variant(list, (cx_variant){&tiled[pass], {type, side, stride, 2 * rows}});
      }
  for (int transposed = 0; transposed < 2; transposed++) {
    cx_add_variant(list, (cx_variant){&general, {type, 0, transposed, COMMON_SIDE}});
    for (int large = 0; large < 2; large++)
      cx_add_variant(list, (cx_variant){&general, {type, large, transposed, 0}});
  }
  for (int large = 0; large < 2; large++)
    cx_add_variant(list, (cx_variant){&general_filter, {type, large}});
  cx_add_variant(list, (cx_variant){&sum_parts, {type}});
}

void cx_list_depthwise_kernels(cx_variants *list) {
  list_type(list, CX_FLOAT);
  list_type(list, CX_HALF);
}
