/* Matrix products on a GPU, by cuBLAS. */
#ifndef CX_BACKENDS_CUDA_BLAS_H
#define CX_BACKENDS_CUDA_BLAS_H

#include "backends/backend.h"

cx_status cx_cublas_matmul(cx_stream_context *ctx, const cx_matmul *matmul);

#endif
