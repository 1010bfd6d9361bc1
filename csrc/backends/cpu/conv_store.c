#include "backends/cpu/conv_store.h"

#include <math.h>

enum { PACKETS_IN_CACHE = 256 };

static inline bool has_epilogue(const cx_conv *conv) {
  return conv->bias.data || conv->residual.data || conv->relu;
}

#define CX_TEMPLATE "backends/cpu/conv_store.inc"
#include "backends/cpu/for_reals.h"

void cx_conv_finish(const cx_conv *conv, const cx_slab *slab) {
  if (has_epilogue(conv)) CX_FOR_TYPE(conv->x.type, finish)(conv, slab);
}

void cx_conv_store_rows(const cx_conv *conv, const cx_slab *slab, const void *sums, int64_t pitch) {
  CX_FOR_TYPE(conv->x.type, store)(conv, slab, sums, pitch, 1);
}

void cx_conv_load_packets(const cx_view *tensor, const cx_slab *slab, void *packets) {
  CX_FOR_TYPE(tensor->type, load_packets)(tensor->data, slab, packets);
}

void cx_conv_store_packets(const cx_conv *conv, const cx_slab *slab, const void *sums) {
  CX_FOR_TYPE(conv->x.type, store_packets)(conv, slab, sums);
}
