#include "ops/conv.h"

#include <string.h>

#include "ops/dispatch.h"

/* For each pass, cuDNN's algorithms in numerical order. */
static const struct {
  const char *prefix, *names[9];
} algorithms[] = {{"CUDNN_CONVOLUTION_FWD_ALGO_",
                   {"IMPLICIT_GEMM", "IMPLICIT_PRECOMP_GEMM", "GEMM", "DIRECT", "FFT", "FFT_TILING",
                    "WINOGRAD", "WINOGRAD_NONFUSED"}},
                  {"CUDNN_CONVOLUTION_BWD_DATA_ALGO_",
                   {"0", "1", "FFT", "FFT_TILING", "WINOGRAD", "WINOGRAD_NONFUSED"}},
                  {"CUDNN_CONVOLUTION_BWD_FILTER_ALGO_",
                   {"0", "1", "FFT", "3", "WINOGRAD", "WINOGRAD_NONFUSED", "FFT_TILING"}}};

cx_status cx_conv_algorithm_named(cx_pass pass, const char *field, const char *name, int *number) {
  const char *prefix = algorithms[pass].prefix, *const *names = algorithms[pass].names;
  size_t skip = strlen(prefix);
  if (strncmp(name, prefix, skip) == 0)
    for (*number = 0; names[*number]; ++*number)
      if (strcmp(name + skip, names[*number]) == 0) return CX_OK;
  return cx_fail(CX_BAD_INPUT, "%s must be a number or one of cuDNN's %s names, got '%s'", field,
                 prefix, name);
}

static cx_status check_channels(const cx_view *x, const cx_view *w, int groups) {
  if (w->rank < 3 || w->rank > 2 + CX_MAX_SPATIAL)
    return cx_fail(CX_BAD_INPUT, "expected a weight of 3 to 5 dimensions (K, C, ...), got %s",
                   cx_shape(w).text);
  if (x->rank != w->rank)
    return cx_fail(CX_BAD_INPUT,
                   "expected an input of %d dimensions (N, C, ...) for a weight of %s, got %s",
                   w->rank, cx_shape(w).text, cx_shape(x).text);
  if (groups > 1 && (x->size[1] % groups != 0 || w->size[0] % groups != 0))
    return cx_fail(
        CX_BAD_INPUT,
        "groups = %d must divide the input's channels (%s) and the weight's filters (%s)", groups,
        cx_shape(x).text, cx_shape(w).text);
  if (groups < 1 || (groups > 1 ? x->size[1] / groups : x->size[1]) != w->size[1])
    return cx_fail(CX_BAD_INPUT,
                   "the input (%s) has %lld channels, but the weight (%s) takes %lld in each of %d "
                   "group(s)",
                   cx_shape(x).text, (long long)x->size[1], cx_shape(w).text, (long long)w->size[1],
                   groups);
  return CX_OK;
}

cx_status cx_conv_output_sizes(const cx_view *x, const cx_view *w, const cx_conv_geometry *geometry,
                               int64_t *size) {
  CX_TRY(check_channels(x, w, geometry->groups));
  size[0] = x->size[0];
  size[1] = w->size[0];
  for (int d = 2; d < x->rank; d++) {
    int stride = geometry->stride[d - 2], pad = geometry->pad[d - 2];
    int dilation = geometry->dilation[d - 2];
    int64_t padded = x->size[d] + 2 * (int64_t)pad;
    if (stride < 1 || dilation < 1 || pad < 0)
      return cx_fail(CX_BAD_INPUT, "stride and dilation must be positive, and pad not negative");
    if (padded > INT32_MAX)
      return cx_fail(CX_BAD_INPUT,
                     "the input (%s) with pad %d is too large: a side is 2^31 or more",
                     cx_shape(x).text, pad);
    if (w->size[d] > padded || (w->size[d] - 1) * dilation >= padded)
      return cx_fail(CX_BAD_INPUT,
                     "the kernel (weight %s, dilation %d) is larger than the input (%s, pad %d)",
                     cx_shape(w).text, dilation, cx_shape(x).text, pad);
    size[d] = (padded - (w->size[d] - 1) * dilation - 1) / stride + 1;
  }
  if (cx_sizes_fit(x->rank, size)) return CX_OK;
  return cx_fail(CX_BAD_INPUT, "the output (%s) would be too large: the limit is 2^40 elements",
                 cx_sizes_text(x->rank, size).text);
}

/* What a transposed convolution makes of an input of size 1. */
static int64_t min_transposed_size(const cx_view *w, const cx_conv_geometry *geometry, int axis) {
  return (w->size[2 + axis] - 1) * geometry->dilation[axis] + 1 - 2 * (int64_t)geometry->pad[axis];
}

int64_t cx_transposed_adjustment(const cx_view *w, const cx_conv_geometry *geometry, int axis,
                                 int64_t wanted) {
  int64_t stride = geometry->stride[axis];
  return ((wanted - min_transposed_size(w, geometry, axis)) % stride + stride) % stride;
}

cx_status cx_transposed_output_size(const cx_view *input, const cx_view *w,
                                    const cx_conv_geometry *geometry, int axis, int64_t extra,
                                    int64_t *size) {
  int pad = geometry->pad[axis];
  double padded = (double)(input->size[2 + axis] - 1) * geometry->stride[axis] +
                  (double)(w->size[2 + axis] - 1) * geometry->dilation[axis] + 1 + (double)extra;
  if (padded > INT32_MAX)
    return cx_fail(CX_BAD_INPUT, "the output would be too large: a side is 2^31 or more");
  *size = (int64_t)padded - 2 * (int64_t)pad;
  if (*size >= 1) return CX_OK;
  return cx_fail(CX_BAD_INPUT,
                 "a padding of %d leaves nothing of an input of %s with a kernel of %s", pad,
                 cx_shape(input).text, cx_sizes_text(w->rank - 2, w->size + 2).text);
}

static cx_status check_sizes(cx_conv *conv) {
  int64_t size[CX_MAX_RANK];
  CX_TRY(cx_conv_output_sizes(&conv->x, &conv->w, &conv->geometry, size));
  if (conv->pass == CX_FORWARD)
    conv->y = cx_contiguous_view(NULL, conv->x.type, conv->x.device, conv->x.rank, size);
  if (!cx_has_sizes(&conv->y, conv->x.rank, size))
    return cx_fail(CX_BAD_INPUT,
                   "expected gradOutput to be %s for an input of %s and a weight of %s, got %s",
                   cx_sizes_text(conv->x.rank, size).text, cx_shape(&conv->x).text,
                   cx_shape(&conv->w).text, cx_shape(&conv->y).text);
  if (conv->pass != CX_FORWARD && (conv->residual.rank || conv->relu))
    return cx_fail(CX_BAD_INPUT, "only the forward pass takes a residual or a ReLU");
  if (conv->pass == CX_BACKWARD_FILTER && conv->bias.rank)
    return cx_fail(CX_BAD_INPUT, "the filter gradient takes no bias");
  if (conv->bias.rank)
    CX_TRY(cx_expect_sizes("the bias", &conv->bias, 1, &cx_conv_result(conv)->size[1]));
  return conv->residual.rank ? cx_expect_sizes("the residual", &conv->residual, conv->y.rank, size)
                             : CX_OK;
}

cx_status cx_check_conv(cx_conv *conv) {
  CX_TRY(check_sizes(conv));
  if (conv->pass == CX_BACKWARD_FILTER)
    return cx_expect_alike("gradOutput", &conv->y, "the input", &conv->x);
  const char *name = conv->pass == CX_FORWARD ? "the input" : "gradOutput";
  const cx_view *model = conv->pass == CX_FORWARD ? &conv->x : &conv->y;
  if (conv->bias.rank) CX_TRY(cx_expect_alike("the bias", &conv->bias, name, model));
  if (conv->residual.rank) CX_TRY(cx_expect_alike("the residual", &conv->residual, name, model));
  return cx_expect_alike("the weight", &conv->w, name, model);
}

/* cuDNN has no 1-D kernels, so a row becomes a plane of height 1. */
static void lift_to_planes(cx_conv *conv) {
  cx_conv_geometry *geometry = &conv->geometry;
  cx_unsqueeze(&conv->x, 2);
  cx_unsqueeze(&conv->w, 2);
  cx_unsqueeze(&conv->y, 2);
  if (conv->residual.rank) cx_unsqueeze(&conv->residual, 2);
  *geometry = (cx_conv_geometry){.stride = {1, geometry->stride[0]},
                                 .pad = {0, geometry->pad[0]},
                                 .dilation = {1, geometry->dilation[0]},
                                 .groups = geometry->groups};
}

/* Values that change nothing can still overflow, or be refused, inside cuDNN. */
static void drop_idle_geometry(cx_conv *conv) {
  for (int d = 2; d < conv->x.rank; d++) {
    int64_t padded = conv->x.size[d] + 2 * (int64_t)conv->geometry.pad[d - 2];
    if (conv->w.size[d] == 1) conv->geometry.dilation[d - 2] = 1;
    if (conv->geometry.stride[d - 2] > padded) conv->geometry.stride[d - 2] = (int)padded;
  }
}

static cx_status run_conv(cx_stream_context *ctx, void *conv) {
  cx_status status = ctx->backend->convolve(ctx, conv);
  if (status == CX_OK) return CX_OK;
  return cx_fail(status, "%s: %s", cx_describe_conv(conv).text, cx_message());
}

cx_status cx_convolve(cx_context *context, cx_conv *conv) {
  if (conv->x.rank == 3) lift_to_planes(conv);
  drop_idle_geometry(conv);
  unsigned read = CX_READ | CX_EITHER_LAYOUT;
  unsigned written = cx_use_with_beta(conv->beta) | CX_EITHER_LAYOUT;
  cx_operand x = {"the input", &conv->x, read}, w = {"the weight", &conv->w, read};
  cx_operand y = {"gradOutput", &conv->y, read};
  cx_operand operands[] = {x,
                           w,
                           {"the output", &conv->y, written},
                           {"the bias", &conv->bias, CX_READ},
                           {"the residual", &conv->residual, read}};
  if (conv->pass == CX_BACKWARD_DATA) {
    operands[0] = y;
    operands[2] = (cx_operand){"gradInput", &conv->x, written};
  } else if (conv->pass == CX_BACKWARD_FILTER) {
    operands[1] = y;
    operands[2] = (cx_operand){"gradWeight", &conv->w, written};
  }
  CX_TRY(cx_expect_writable(operands[2].name, operands[2].view));
  return cx_dispatch_checked(context, operands, CX_COUNT(operands), run_conv, conv);
}

typedef struct {
  double alpha, beta;
  cx_view y, bias;
} bias_gradient;

static cx_status run_bias_gradient(cx_stream_context *ctx, void *arguments) {
  const bias_gradient *a = arguments;
  cx_status status = ctx->backend->bias_gradient(ctx, a->alpha, &a->y, a->beta, &a->bias);
  if (status == CX_OK) return CX_OK;
  return cx_fail(status, "bias gradient of %s: %s", cx_shape(&a->y).text, cx_message());
}

cx_status cx_bias_gradient(cx_context *context, double alpha, const cx_view *y, double beta,
                           const cx_view *bias) {
  if (y->rank < 2 || y->rank > 2 + CX_MAX_SPATIAL)
    return cx_fail(CX_BAD_INPUT, "expected gradOutput of 2 to 5 dimensions (N, K, ...), got %s",
                   cx_shape(y).text);
  CX_TRY(cx_expect_sizes("gradBias", bias, 1, &y->size[1]));
  bias_gradient a = {alpha, beta, *y, *bias};
  while (a.y.rank < 4) cx_unsqueeze(&a.y, 2);
  cx_operand operands[] = {{"gradOutput", &a.y, CX_READ},
                           {"gradBias", &a.bias, cx_use_with_beta(beta)}};
  return cx_dispatch(context, operands, CX_COUNT(operands), run_bias_gradient, &a);
}
