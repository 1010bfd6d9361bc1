/* cuDNN's known bugs, and the engines that the user blocks with CUDNNX_BLOCK_ENGINES. */
#ifndef CX_BACKENDS_CUDNN_ERRATA_H
#define CX_BACKENDS_CUDNN_ERRATA_H

#include "backends/backend.h"

/* The first four name an engine or an algorithm, whose numbers differ between passes. The engines
 * that fuse a bias are also numbered on their own. */
typedef enum {
  CX_BLOCK_ENGINE,
  CX_BLOCK_FUSED_ENGINE,
  CX_BLOCK_ALGORITHM,
  CX_BLOCK_FUSED_ALGORITHM,
  CX_NO_LEGACY_API,
  CX_NO_FUSION, /* of the bias, residual and ReLU */
  CX_NO_TF32,
  CX_NO_RUNTIME_COMPILE,
  CX_NO_DEPTHWISE /* our own kernels, which only the user blocks */
} cx_erratum_action;

/* Whether any row with this action applies. */
bool cx_has_erratum(const cx_stream_context *ctx, const cx_conv *conv, cx_erratum_action action);
bool cx_is_blocked(const cx_stream_context *ctx, const cx_conv *conv, cx_erratum_action action,
                   int index);

/* Reads the variable, once for the process. Until then, no engine of the user's is blocked. */
cx_status cx_read_blocked_engines(void);
/* Differs between two processes whose rows for this cuDNN and GPU differ. */
uint64_t cx_errata_hash(const cx_stream_context *ctx);

#endif
