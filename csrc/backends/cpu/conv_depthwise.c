/* Convolution with one filter for each channel, where there is no matrix product to gain from.
 * Channels are bundled into packets, so narrow planes and strides cost nothing. */
#include <string.h>

#include "backends/cpu/conv_methods.h"
#include "backends/cpu/conv_store.h"
#include "backends/cpu/scratch.h"

enum { MAX_POSITIONS = 1 << 20 };

/* One plane each of x, w and y, for a packet's worth of channels. */
typedef struct {
  int64_t channel, channels;
  void *x, *w, *y, *runs;
  int64_t run_count;
} bundle;

#define CX_TEMPLATE "backends/cpu/conv_depthwise.inc"
#include "backends/cpu/for_reals.h"

bool cx_depthwise_suits(const cx_conv_shape *shape) {
  return shape->groups > 1 && shape->in_channels == 1 && shape->out_channels == 1 &&
         shape->in_plane + shape->out_plane + shape->taps <= MAX_POSITIONS &&
         cx_conv_max_runs(shape, shape->out_plane) <= MAX_POSITIONS;
}

static cx_slab slab_of(const bundle *b, int64_t first_plane, int64_t plane) {
  return (cx_slab){.channel = b->channel,
                   .planes = b->channels,
                   .offset = (first_plane + b->channel) * plane,
                   .count = plane,
                   .plane = plane};
}

/* An operand is loaded; the result starts from zero. */
static void open_planes(const cx_conv *conv, const cx_view *tensor, cx_slab slab, void *packets) {
  if (tensor == cx_conv_result(conv))
    memset(packets, 0, (size_t)slab.count * sizeof(cx_packet_double));
  else
    cx_conv_load_packets(tensor, &slab, packets);
}

static void convolve_bundle(const cx_conv *conv, const cx_conv_shape *shape, const bundle *b) {
  cx_slab w = slab_of(b, 0, shape->taps);
  open_planes(conv, &conv->w, w, b->w);
  for (int64_t sample = 0; sample < shape->batch; sample++) {
    cx_slab x = slab_of(b, sample * shape->groups, shape->in_plane);
    cx_slab y = slab_of(b, sample * shape->groups, shape->out_plane);
    open_planes(conv, &conv->x, x, b->x);
    open_planes(conv, &conv->y, y, b->y);
    CX_FOR_TYPE(conv->x.type, add_runs)(b, conv->pass, shape->width.stride);
    if (conv->pass == CX_FORWARD) cx_conv_store_packets(conv, &y, b->y);
    if (conv->pass == CX_BACKWARD_DATA) cx_conv_store_packets(conv, &x, b->x);
  }
  if (conv->pass == CX_BACKWARD_FILTER) cx_conv_store_packets(conv, &w, b->w);
}

cx_status cx_convolve_depthwise(cx_stream_context *ctx, const cx_conv *conv,
                                const cx_conv_shape *shape) {
  bundle b;
  const cx_buffer parts[] = {
      {&b.x, shape->in_plane, sizeof(cx_packet_double)},
      {&b.w, shape->taps, sizeof(cx_packet_double)},
      {&b.y, shape->out_plane, sizeof(cx_packet_double)},
      {&b.runs, cx_conv_max_runs(shape, shape->out_plane), sizeof(cx_conv_run)},
  };
  CX_TRY(cx_scratch_buffers(ctx, parts, CX_COUNT(parts)));
  b.run_count = cx_conv_list_runs(shape, 0, shape->out_plane, b.runs);
  for (b.channel = 0; b.channel < shape->groups; b.channel += b.channels) {
    b.channels = cx_min(cx_packet_size(conv->x.type), shape->groups - b.channel);
    convolve_bundle(conv, shape, &b);
  }
  return CX_OK;
}
