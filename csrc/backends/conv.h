/* One pass of a convolution (a cross-correlation), as every backend receives it. */
#ifndef CX_BACKENDS_CONV_H
#define CX_BACKENDS_CONV_H

#include "base/view.h"

enum { CX_MAX_SPATIAL = 3, CX_ANY_ALGORITHM = -1 };

/* Each pass writes one of y, x and w, and reads the other two. */
typedef enum { CX_FORWARD, CX_BACKWARD_DATA, CX_BACKWARD_FILTER } cx_pass;

typedef struct {
  int stride[CX_MAX_SPATIAL], pad[CX_MAX_SPATIAL], dilation[CX_MAX_SPATIAL];
  int groups;
} cx_conv_geometry;

typedef enum { CX_ANY_API, CX_LEGACY_API, CX_GRAPH_API } cx_conv_api;

/* cudnn.benchmark and its siblings, with a module's own choices added. */
typedef struct {
  size_t workspace_limit; /* SIZE_MAX when the caller set none */
  int algorithm;          /* a legacy algorithm's number, or CX_ANY_ALGORITHM */
  cx_conv_api api;
  bool benchmark, fastest, deterministic, allow_tf32, verbose;
  bool half_arithmetic; /* half tensors may accumulate in half */
} cx_settings;

/* result = alpha * pass + beta * result; then, in this order, + bias, + residual and ReLU.
 * Backends see rank 4 or 5: x is N, C, ...; w is K, C / groups, ...; y is N, K, ...
 * On a GPU that can, x, w, y and the residual may all be channels-last instead of contiguous. */
typedef struct {
  cx_pass pass;
  cx_view x, w, y;
  cx_view bias;     /* one value for each channel of the result, or rank 0; not for the filter */
  cx_view residual; /* shaped as the result, or rank 0; forward only */
  bool relu;        /* forward only */
  double alpha, beta;
  cx_conv_geometry geometry;
  cx_settings settings;
} cx_conv;

static inline const cx_view *cx_conv_result(const cx_conv *conv) {
  return conv->pass == CX_FORWARD ? &conv->y : conv->pass == CX_BACKWARD_DATA ? &conv->x : &conv->w;
}

static inline cx_view *cx_conv_writable_result(cx_conv *conv) {
  return conv->pass == CX_FORWARD ? &conv->y : conv->pass == CX_BACKWARD_DATA ? &conv->x : &conv->w;
}

static inline bool cx_conv_adds_bias(const cx_conv *conv) {
  return conv->pass == CX_FORWARD && conv->bias.rank;
}

static inline bool cx_conv_has_epilogue(const cx_conv *conv) {
  return conv->bias.rank || conv->residual.rank || conv->relu;
}

static inline bool cx_conv_input_is_residual(const cx_conv *conv) {
  return conv->residual.rank && cx_ranges_meet(&conv->residual, &conv->x);
}

static inline cx_conv cx_conv_without_epilogue(const cx_conv *conv) {
  cx_conv bare = *conv;
  bare.bias.rank = bare.residual.rank = 0;
  bare.relu = false;
  return bare;
}

static inline bool cx_conv_is_channels_last(const cx_conv *conv) {
  return !cx_is_contiguous(&conv->x) || !cx_is_contiguous(&conv->w) || !cx_is_contiguous(&conv->y);
}

typedef struct {
  char text[3 * sizeof(cx_text) + 256];
} cx_conv_text;

/* The pass, its shapes and its geometry, for messages. */
cx_conv_text cx_describe_conv(const cx_conv *conv);

#endif
