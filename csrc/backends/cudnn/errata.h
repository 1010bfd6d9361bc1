/* The parts of cuDNN that are reported to be faulty. docs/api.md gives the sources. */
#ifndef CX_BACKENDS_CUDNN_ERRATA_H
#define CX_BACKENDS_CUDNN_ERRATA_H

#include "backends/backend.h"

/* `engine` is cuDNN's global index, which names a different engine in each pass. */
bool cx_is_faulty_engine(const cx_stream_context *ctx, const cx_conv *conv, int engine);
/* Whether that holds for any index. */
bool cx_has_faulty_engines(const cx_stream_context *ctx, const cx_conv *conv);
/* The engines that fuse a bias have numbers of their own. */
bool cx_is_faulty_fused_engine(const cx_stream_context *ctx, const cx_conv *conv, int engine);
/* Whether the bias, residual and ReLU need passes of their own, whatever the engine. */
bool cx_has_faulty_fusion(const cx_stream_context *ctx, const cx_conv *conv);
/* Whether the engines that compile their kernel must all be left out. */
bool cx_compiles_faulty_kernels(const cx_stream_context *ctx, const cx_conv *conv);
/* Whether convolutions of tensors of that rank must stay in true float. */
bool cx_has_faulty_tf32(const cx_stream_context *ctx, int rank);

#endif
