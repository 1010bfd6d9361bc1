/* One convolution as an operation graph for cuDNN 8 and 9, and the engines that may run it. */
#ifndef CX_BACKENDS_CUDNN_CONV_OP_GRAPH_H
#define CX_BACKENDS_CUDNN_CONV_OP_GRAPH_H

#include "backends/cudnn/conv/builder.h"
#include "backends/cudnn/conv/plan.h"

/* The tensors in memory. Each one's unique id is its place here, plus one. */
enum { CX_GRAPH_X, CX_GRAPH_W, CX_GRAPH_Y, CX_GRAPH_BIAS, CX_GRAPH_RESIDUAL, CX_GRAPH_TENSORS };

/* Fails if this cuDNN has no graph API. */
cx_status cx_check_graphs(const cx_stream_context *ctx);
/* Whether cuDNN will find what it needs to compile a kernel, or at least fail safely. */
bool cx_may_compile(const cx_stream_context *ctx);
bool cx_graph_can_fuse(const cx_stream_context *ctx, const cx_conv *conv);
cx_backend_desc cx_build_graph(cx_builder *builder, const cx_stream_context *ctx,
                               const cx_conv *conv, bool fused);

/* Fails if the engine's numerical notes go against the settings, or if it is faulty. */
cx_status cx_check_engine(cx_builder *builder, const cx_stream_context *ctx, const cx_conv *conv,
                          cx_backend_desc engine, const cx_engine_config *config);
cx_status cx_list_engines(cx_stream_context *ctx, const cx_conv *conv, bool fallback,
                          cx_engine_configs *configs);

#endif
