/* What the layers on cuDNN's classic calls share. */
#ifndef CX_BACKENDS_CUDNN_LAYERS_H
#define CX_BACKENDS_CUDNN_LAYERS_H

#include "backends/cudnn/descriptors.h"
#include "backends/cudnn/operations.h"

/* Some samples of a layer's tensors, ready for one call. */
typedef struct {
  cx_tensor_desc input, output; /* of x and dx; of y and dy */
  void *x, *y, *dy, *dx;
  int64_t samples;
  cx_scalar one, zero;
} cx_chunk;

typedef cx_status (*cx_chunk_work)(cx_stream_context *ctx, const cx_chunk *chunk, void *settings);

/* How many samples one call can take. */
int64_t cx_chunk_samples(const cx_stream_context *ctx, const cx_view *view);
/* Calls `work` on as few chunks as cuDNN can take, of nearly equal size. In a backward pass a
 * gradient stands in for an absent x or y, which cuDNN asks for but does not read. */
cx_status cx_for_each_chunk(cx_stream_context *ctx, const cx_layer_io *io, cx_chunk_work work,
                            void *settings);

/* A power of two keeps every row as well aligned as the first. */
enum { CX_LONGEST_ROW = 1 << 30 };

/* A dense view's elements from `first` on, up to CX_LONGEST_ROW, as the one row of one image. */
cx_view cx_row_at(const cx_view *view, int64_t first);

#endif
