/* One convolution as cuDNN's legacy calls describe it. */
#ifndef CX_BACKENDS_CUDNN_CONV_LEGACY_DESCRIPTORS_H
#define CX_BACKENDS_CUDNN_CONV_LEGACY_DESCRIPTORS_H

#include "backends/cudnn/conv/plan.h"
#include "backends/cudnn/descriptors.h"

typedef struct {
  cx_tensor_desc x, y;
  cx_filter_desc w;
  cx_conv_desc conv;
} cx_conv_descriptors;

/* They come from the stream's cache, so they last until the operation ends. */
cx_status cx_describe_legacy_conv(cx_stream_context *ctx, const cx_conv *conv, bool half_arithmetic,
                                  cx_conv_descriptors *described);

#endif
