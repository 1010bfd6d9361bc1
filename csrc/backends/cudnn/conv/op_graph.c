#include "backends/cudnn/conv/op_graph.h"

#include <float.h>

#include "backends/cudnn/descriptors.h"
#include "backends/cudnn/errata.h"

enum { MAX_OPERATIONS = 4, VIRTUAL_ALIGNMENT = 16 };

typedef struct {
  cx_builder *builder;
  const cx_conv *conv;
  cx_enum arithmetic;
  int count;
  cx_backend_desc operations[MAX_OPERATIONS];
} graph;

static const struct {
  cx_enum kind, alpha, beta, convolution, x, w, y;
} passes[] = {
#define ATTRIBUTE(pass, name) CX_CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_##name
#define PASS(kind, pass, x, w, y)                                                                  \
  {                                                                                                \
    CX_CUDNN_BACKEND_OPERATION_CONVOLUTION_##kind##_DESCRIPTOR, ATTRIBUTE(pass, ALPHA),            \
        ATTRIBUTE(pass, BETA), ATTRIBUTE(pass, CONV_DESC), ATTRIBUTE(pass, x), ATTRIBUTE(pass, w), \
        ATTRIBUTE(pass, y)                                                                         \
  }
    [CX_FORWARD] = PASS(FORWARD, FORWARD, X, W, Y),
    [CX_BACKWARD_DATA] = PASS(BACKWARD_DATA, BWD_DATA, DX, W, DY),
    [CX_BACKWARD_FILTER] = PASS(BACKWARD_FILTER, BWD_FILTER, X, DW, DY),
};

cx_status cx_check_graphs(const cx_stream_context *ctx) {
  const cx_cudnn *cudnn = ctx->cudnn;
  if (!cudnn->can.graphs) return cx_fail(CX_UNSUPPORTED, "cuDNN %d has no graph API", cudnn->major);
  return CX_OK;
}

bool cx_may_compile(const cx_stream_context *ctx) {
  return ctx->cudnn->can.safe_compilation || ctx->cudnn->can.has_nvrtc;
}

/* cuDNN's engines fuse nothing without a bias. Early releases do not say which of those that do
 * would compile a kernel. */
bool cx_graph_can_fuse(const cx_stream_context *ctx, const cx_conv *conv) {
  if (!cx_conv_adds_bias(conv)) return cx_conv_accumulates(conv);
  return !cx_has_erratum(ctx, conv, CX_NO_FUSION) &&
         (ctx->cudnn->can.mature_graphs || cx_may_compile(ctx));
}

static cx_backend_desc describe_tensor(const graph *g, const cx_view *view, int64_t id,
                                       bool is_virtual) {
  cx_builder *b = g->builder;
  cx_enum type = is_virtual ? g->arithmetic : cx_data_type(view->type);
  int64_t alignment = is_virtual ? VIRTUAL_ALIGNMENT : cx_alignment(view);
  cx_backend_desc t = cx_builder_create(b, CX_CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  cx_builder_set(b, t, CX_CUDNN_ATTR_TENSOR_DATA_TYPE, CX_CUDNN_TYPE_DATA_TYPE, 1, &type);
  cx_builder_set(b, t, CX_CUDNN_ATTR_TENSOR_DIMENSIONS, CX_CUDNN_TYPE_INT64, view->rank,
                 view->size);
  cx_builder_set(b, t, CX_CUDNN_ATTR_TENSOR_STRIDES, CX_CUDNN_TYPE_INT64, view->rank, view->stride);
  cx_builder_set(b, t, CX_CUDNN_ATTR_TENSOR_UNIQUE_ID, CX_CUDNN_TYPE_INT64, 1, &id);
  cx_builder_set(b, t, CX_CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CX_CUDNN_TYPE_INT64, 1, &alignment);
  if (is_virtual)
    cx_builder_set(b, t, CX_CUDNN_ATTR_TENSOR_IS_VIRTUAL, CX_CUDNN_TYPE_BOOLEAN, 1, &is_virtual);
  return cx_builder_finalize(b, t);
}

static cx_backend_desc stored(const graph *g, const cx_view *view, int place) {
  return describe_tensor(g, view, place + 1, false);
}

/* What the next operation writes: y if it is the last, and otherwise a tensor in registers. */
static cx_backend_desc next_output(const graph *g, int total) {
  if (g->count == total - 1) return stored(g, &g->conv->y, CX_GRAPH_Y);
  return describe_tensor(g, &g->conv->y, CX_GRAPH_TENSORS + 1 + g->count, true);
}

static void set_axes(const graph *g, cx_backend_desc convolution, cx_enum attribute,
                     const int *values) {
  int64_t wide[CX_MAX_SPATIAL] = {values[0], values[1], values[2]};
  cx_builder_set(g->builder, convolution, attribute, CX_CUDNN_TYPE_INT64, g->conv->x.rank - 2,
                 wide);
}

/* The number of groups follows from the tensors' channels. */
static cx_backend_desc describe_geometry(const graph *g) {
  cx_builder *b = g->builder;
  const cx_conv_geometry *geometry = &g->conv->geometry;
  int64_t axes = g->conv->x.rank - 2;
  cx_enum mode = CX_CUDNN_CROSS_CORRELATION;
  cx_backend_desc c = cx_builder_create(b, CX_CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
  cx_builder_set(b, c, CX_CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CX_CUDNN_TYPE_DATA_TYPE, 1,
                 &g->arithmetic);
  cx_builder_set(b, c, CX_CUDNN_ATTR_CONVOLUTION_CONV_MODE, CX_CUDNN_TYPE_CONVOLUTION_MODE, 1,
                 &mode);
  cx_builder_set(b, c, CX_CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CX_CUDNN_TYPE_INT64, 1, &axes);
  set_axes(g, c, CX_CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, geometry->pad);
  set_axes(g, c, CX_CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, geometry->pad);
  set_axes(g, c, CX_CUDNN_ATTR_CONVOLUTION_DILATIONS, geometry->dilation);
  set_axes(g, c, CX_CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, geometry->stride);
  return cx_builder_finalize(b, c);
}

static void set_scale(const graph *g, cx_backend_desc operation, cx_enum attribute, double value) {
  cx_type type = g->conv->x.type;
  cx_scalar scale = cx_scalar_for(type, value);
  cx_builder_set(g->builder, operation, attribute,
                 type == CX_DOUBLE ? CX_CUDNN_TYPE_DOUBLE : CX_CUDNN_TYPE_FLOAT, 1, &scale);
}

static void add_convolution(graph *g, cx_backend_desc y, double beta) {
  cx_builder *b = g->builder;
  cx_pass pass = g->conv->pass;
  cx_backend_desc x = stored(g, &g->conv->x, CX_GRAPH_X), w = stored(g, &g->conv->w, CX_GRAPH_W);
  cx_backend_desc geometry = describe_geometry(g);
  cx_backend_desc operation = cx_builder_create(b, passes[pass].kind);
  cx_builder_link(b, operation, passes[pass].x, x);
  cx_builder_link(b, operation, passes[pass].w, w);
  cx_builder_link(b, operation, passes[pass].y, y);
  cx_builder_link(b, operation, passes[pass].convolution, geometry);
  set_scale(g, operation, passes[pass].alpha, 1);
  set_scale(g, operation, passes[pass].beta, beta);
  g->operations[g->count++] = cx_builder_finalize(b, operation);
}

/* cuDNN 8.0.5 leaves them uninitialised. These are the defaults of later releases. */
static void set_relu_clips(const graph *g, cx_backend_desc relu) {
  double lower = 0, upper = g->conv->x.type == CX_DOUBLE ? DBL_MAX : FLT_MAX;
  cx_builder_set(g->builder, relu, CX_CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP, CX_CUDNN_TYPE_DOUBLE, 1,
                 &lower);
  cx_builder_set(g->builder, relu, CX_CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, CX_CUDNN_TYPE_DOUBLE, 1,
                 &upper);
}

/* Adds `term`, or applies the ReLU when there is none. Returns its output. */
static cx_backend_desc add_pointwise(graph *g, cx_backend_desc input, const cx_view *term,
                                     int place, int total) {
  cx_builder *b = g->builder;
  cx_enum mode = term ? CX_CUDNN_POINTWISE_ADD : CX_CUDNN_POINTWISE_RELU_FWD;
  cx_backend_desc output = next_output(g, total), addend = term ? stored(g, term, place) : NULL;
  cx_backend_desc function = cx_builder_create(b, CX_CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
  cx_builder_set(b, function, CX_CUDNN_ATTR_POINTWISE_MODE, CX_CUDNN_TYPE_POINTWISE_MODE, 1, &mode);
  cx_builder_set(b, function, CX_CUDNN_ATTR_POINTWISE_MATH_PREC, CX_CUDNN_TYPE_DATA_TYPE, 1,
                 &g->arithmetic);
  if (!term) set_relu_clips(g, function);
  cx_builder_finalize(b, function);
  cx_backend_desc operation = cx_builder_create(b, CX_CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  cx_builder_link(b, operation, CX_CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function);
  cx_builder_link(b, operation, CX_CUDNN_ATTR_OPERATION_POINTWISE_XDESC, input);
  if (term) cx_builder_link(b, operation, CX_CUDNN_ATTR_OPERATION_POINTWISE_BDESC, addend);
  cx_builder_link(b, operation, CX_CUDNN_ATTR_OPERATION_POINTWISE_YDESC, output);
  g->operations[g->count++] = cx_builder_finalize(b, operation);
  return output;
}

/* The precompiled engines match only this order: residual, bias, ReLU. */
static void add_fused_forward(graph *g) {
  const cx_conv *conv = g->conv;
  int total = 2 + (conv->residual.rank > 0) + conv->relu;
  cx_view bias = cx_bias_view(conv);
  cx_backend_desc sum = next_output(g, total);
  add_convolution(g, sum, 0);
  if (conv->residual.rank) sum = add_pointwise(g, sum, &conv->residual, CX_GRAPH_RESIDUAL, total);
  sum = add_pointwise(g, sum, &bias, CX_GRAPH_BIAS, total);
  if (conv->relu) add_pointwise(g, sum, NULL, 0, total);
}

cx_backend_desc cx_build_graph(cx_builder *builder, const cx_stream_context *ctx,
                               const cx_conv *conv, bool fused) {
  graph g = {
      .builder = builder, .conv = conv, .arithmetic = cx_data_type(cx_wide_type(conv->x.type))};
  if (fused && conv->bias.rank)
    add_fused_forward(&g);
  else
    add_convolution(&g, stored(&g, &conv->y, CX_GRAPH_Y), fused);
  cx_backend_desc whole = cx_builder_create(builder, CX_CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  cx_builder_set(builder, whole, CX_CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CX_CUDNN_TYPE_HANDLE, 1,
                 &ctx->handle);
  cx_builder_set(builder, whole, CX_CUDNN_ATTR_OPERATIONGRAPH_OPS, CX_CUDNN_TYPE_BACKEND_DESCRIPTOR,
                 g.count, g.operations);
  return cx_builder_finalize(builder, whole);
}
