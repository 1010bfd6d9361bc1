/* y = relu(y + bias + residual), in place. Each of the three steps is optional. */
#ifndef CX_KERNELS_EPILOGUE_H
#define CX_KERNELS_EPILOGUE_H

#include "kernels/common.h"

/* How y's 16-byte packets lie among its channels. */
enum {
  CX_NO_PACKETS,
  CX_PACKETS_ANYWHERE,
  CX_PACKETS_IN_PLANES, /* each is within one channel */
  CX_PACKETS_IN_PIXELS  /* channels-last: each is within one pixel */
};

/* Within pixels, a block takes this many neighbouring packets of each, and so reads its bias once.
 */
enum { CX_EPILOGUE_THREADS = 128, CX_EPILOGUE_UNROLL = 4, CX_EPILOGUE_COLUMNS = 8 };

typedef struct {
  void *y;
  const void *bias, *residual;
  int64_t packets;
  cx_divisor plane; /* the elements that share a channel, in a run */
  cx_divisor channels;
  cx_divisor strips; /* within pixels: how many blocks share one */
  int64_t relu;
} cx_epilogue;

#endif
