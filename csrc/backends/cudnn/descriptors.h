/* cuDNN descriptors, cached in the stream context by what they describe. Each stays valid until the
 * operation that asked for it ends, and is never destroyed by its user. */
#ifndef CX_BACKENDS_CUDNN_DESCRIPTORS_H
#define CX_BACKENDS_CUDNN_DESCRIPTORS_H

#include "backends/stream_context.h"

/* The most elements, gaps included, that a tensor descriptor may span. */
#define CX_MAX_SPAN ((int64_t)INT32_MAX)

enum { CX_MAX_DESCRIPTOR_KEY = 120 };

/* An alpha or a beta: cuDNN reads a double for double tensors, and otherwise a float. */
typedef union {
  float narrow;
  double wide;
} cx_scalar;

static inline cx_scalar cx_scalar_for(cx_type type, double value) {
  return type == CX_DOUBLE ? (cx_scalar){.wide = value} : (cx_scalar){.narrow = (float)value};
}

static inline cx_enum cx_data_type(cx_type type) {
  return type == CX_FLOAT    ? CX_CUDNN_DATA_FLOAT
         : type == CX_DOUBLE ? CX_CUDNN_DATA_DOUBLE
                             : CX_CUDNN_DATA_HALF;
}

/* Where cuDNN has TF32 it uses it by default, and only FMA math turns it off. */
static inline cx_enum cx_math_type(const cx_stream_context *ctx, cx_type type, bool allow_tf32) {
  if (type == CX_HALF) return CX_CUDNN_TENSOR_OP_MATH;
  bool true_float = type == CX_FLOAT && !allow_tf32;
  return true_float && ctx->cudnn->can.tf32 ? CX_CUDNN_FMA_MATH : CX_CUDNN_DEFAULT_MATH;
}

typedef struct {
  size_t key_bytes;
  /* On failure it may leave a descriptor behind, which is then released. */
  cx_status (*create)(cx_stream_context *ctx, const void *key, void **descriptor);
  cx_release release; /* its owner is the stream context */
} cx_descriptor_kind;

/* Keys are compared byte for byte, so they must have no padding, or zeroed padding. */
cx_status cx_describe(cx_stream_context *ctx, const cx_descriptor_kind *kind, const void *key,
                      void **descriptor);

/* Ranks below 4 gain trailing dimensions of size 1. Fails for a span over CX_MAX_SPAN. */
cx_status cx_describe_tensor(cx_stream_context *ctx, const cx_view *view,
                             cx_tensor_desc *descriptor);
cx_status cx_describe_activation(cx_stream_context *ctx, cx_enum mode, double ceiling,
                                 cx_activation_desc *descriptor);

/* For the fused convolution call, which refuses to propagate NaN. */
cx_status cx_describe_fused_activation(cx_stream_context *ctx, cx_enum mode,
                                       cx_activation_desc *descriptor);

/* How many samples of a batch-first view one descriptor can span; at least 1. A share of the
 * batch is even where it can be, which keeps the next one aligned. */
int64_t cx_samples_at_once(const cx_view *view);

#endif
