#include "backends/cudnn/conv/legacy_descriptors.h"

typedef struct {
  cx_enum type, layout;
  int rank, size[2 + CX_MAX_SPATIAL];
} filter_key;

static cx_status create_filter(cx_stream_context *ctx, const void *key, void **descriptor) {
  const filter_key *filter = key;
  cx_filter_desc created;
  CX_TRY(CX_CUDNN(ctx->cudnn, CreateFilterDescriptor, &created));
  *descriptor = created;
  return CX_CUDNN(ctx->cudnn, SetFilterNdDescriptor, created, filter->type, filter->layout,
                  filter->rank, filter->size);
}

static void release_filter(void *ctx, void *descriptor) {
  CX_CUDNN_DESTROY(((cx_stream_context *)ctx)->cudnn, DestroyFilterDescriptor, descriptor);
}

typedef struct {
  cx_conv_geometry geometry;
  int spatial;
  cx_enum arithmetic, math;
} conv_key;

static cx_status create_conv(cx_stream_context *ctx, const void *key, void **descriptor) {
  const conv_key *conv = key;
  const cx_cudnn *cudnn = ctx->cudnn;
  cx_conv_desc created;
  CX_TRY(CX_CUDNN(cudnn, CreateConvolutionDescriptor, &created));
  *descriptor = created;
  CX_TRY(CX_CUDNN(cudnn, SetConvolutionNdDescriptor, created, conv->spatial, conv->geometry.pad,
                  conv->geometry.stride, conv->geometry.dilation, CX_CUDNN_CROSS_CORRELATION,
                  conv->arithmetic));
  if (cudnn->can.groups)
    CX_TRY(CX_CUDNN(cudnn, SetConvolutionGroupCount, created, conv->geometry.groups));
  if (cudnn->can.math_types) CX_TRY(CX_CUDNN(cudnn, SetConvolutionMathType, created, conv->math));
  return CX_OK;
}

static void release_conv(void *ctx, void *descriptor) {
  CX_CUDNN_DESTROY(((cx_stream_context *)ctx)->cudnn, DestroyConvolutionDescriptor, descriptor);
}

cx_status cx_describe_legacy_conv(cx_stream_context *ctx, const cx_conv *conv, bool half_arithmetic,
                                  cx_conv_descriptors *described) {
  static const cx_descriptor_kind filters = {sizeof(filter_key), create_filter, release_filter};
  static const cx_descriptor_kind convs = {sizeof(conv_key), create_conv, release_conv};
  cx_type type = conv->x.type;
  filter_key filter = {.type = cx_data_type(type),
                       .layout = cx_conv_is_channels_last(conv) ? CX_CUDNN_TENSOR_NHWC
                                                                : CX_CUDNN_TENSOR_NCHW,
                       .rank = conv->w.rank};
  for (int d = 0; d < conv->w.rank; d++) filter.size[d] = (int)conv->w.size[d];
  conv_key shape = {conv->geometry, conv->x.rank - 2,
                    cx_data_type(type == CX_HALF && !half_arithmetic ? CX_FLOAT : type),
                    cx_math_type(ctx, conv->x.type, conv->settings.allow_tf32)};

  void *w, *convolution;
  CX_TRY(cx_describe(ctx, &filters, &filter, &w));
  CX_TRY(cx_describe(ctx, &convs, &shape, &convolution));
  described->w = w;
  described->conv = convolution;
  CX_TRY(cx_describe_tensor(ctx, &conv->x, &described->x));
  return cx_describe_tensor(ctx, &conv->y, &described->y);
}
