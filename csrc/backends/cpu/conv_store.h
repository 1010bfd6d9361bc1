/* Moving values between a convolution's tensors and the layouts that its methods work in. */
#ifndef CX_BACKENDS_CPU_CONV_STORE_H
#define CX_BACKENDS_CPU_CONV_STORE_H

#include "backends/conv.h"

/* `count` elements from `offset` on, in each of `planes` neighbouring channels of a tensor. */
typedef struct {
  int64_t channel, planes;
  int64_t offset, count;
  int64_t plane; /* the elements from one channel to the next */
} cx_slab;

/* Applies the bias, the residual and ReLU to a slab of the result. */
void cx_conv_finish(const cx_conv *conv, const cx_slab *slab);
/* slab = alpha * sums + beta * slab; then the bias, the residual and the ReLU. */
void cx_conv_store_rows(const cx_conv *conv, const cx_slab *slab, const void *sums, int64_t pitch);

/* For slabs of at most a packet's size in planes: one packet holds one position of them all. */
void cx_conv_load_packets(const cx_view *tensor, const cx_slab *slab, void *packets);
void cx_conv_store_packets(const cx_conv *conv, const cx_slab *slab, const void *sums);

#endif
