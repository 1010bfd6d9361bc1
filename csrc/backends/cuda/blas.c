#include "backends/cuda/blas.h"

#include "loader/cublas.h"

/* The most is what NVIDIA advises for its largest GPUs. */
enum { MIN_WORKSPACE = 256 << 10, MAX_WORKSPACE = 32 << 20, WORKSPACE_PER_ELEMENT = 128 };

static unsigned math_mode(const cx_cublas *cublas, const cx_matmul *matmul) {
  bool recent = cublas->version >= 11000;
  if (matmul->c.type == CX_HALF)
    return recent ? CX_CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION : CX_CUBLAS_TENSOR_OP_MATH;
  bool tf32 = recent && matmul->allow_tf32 && matmul->c.type == CX_FLOAT;
  return tf32 ? CX_CUBLAS_TF32_TENSOR_OP_MATH : CX_CUBLAS_DEFAULT_MATH;
}

/* The workspace is scratch memory, so that a CUDA graph owns it and gains no allocation. It holds
 * partial sums, and so grows with the result. Setting the stream discards it. */
static cx_status configure(cx_stream_context *ctx, const cx_matmul *matmul) {
  const cx_cublas *cublas = ctx->cublas;
  cublasHandle_t handle = ctx->cublas_handle;
  CX_TRY(CX_CUBLAS(cublas, SetStream, handle, ctx->stream.handle));
  if (cublas->SetMathMode)
    CX_TRY(CX_CUBLAS(cublas, SetMathMode, handle, math_mode(cublas, matmul)));
  if (!cublas->SetWorkspace) return CX_OK;
  size_t bytes = MIN_WORKSPACE;
  while (bytes < MAX_WORKSPACE && bytes < (size_t)cx_elements(&matmul->c) * WORKSPACE_PER_ELEMENT)
    bytes *= 2;
  void *workspace;
  CX_TRY(cx_scratch(&ctx->stream, bytes, &workspace));
  return CX_CUBLAS(cublas, SetWorkspace, handle, workspace, bytes);
}

typedef struct {
  void *data;
  unsigned op;
  int leading;
  long long stride;
} operand;

static operand operand_from(const cx_view *matrices, int64_t first) {
  return (operand){cx_narrow(matrices, 0, first, 1).data,
                   cx_is_column_major(matrices) ? CX_CUBLAS_OP_T : CX_CUBLAS_OP_N,
                   (int)cx_leading_dimension(matrices), matrices->stride[0]};
}

/* cuBLAS is column-major, so it is asked for the transpose: b' * a'. */
static cx_status multiply(cx_stream_context *ctx, const cx_matmul *matmul, int64_t first,
                          int batch) {
  const cx_cublas *cublas = ctx->cublas;
  cublasHandle_t handle = ctx->cublas_handle;
  operand a = operand_from(&matmul->b, first), b = operand_from(&matmul->a, first),
          c = operand_from(&matmul->c, first);
  int m = (int)matmul->c.size[2], n = (int)matmul->c.size[1], k = (int)matmul->a.size[2];
  if (matmul->c.type == CX_DOUBLE && batch == 1)
    return CX_CUBLAS(cublas, Dgemm, handle, a.op, b.op, m, n, k, &matmul->alpha, a.data, a.leading,
                     b.data, b.leading, &matmul->beta, c.data, c.leading);
  if (matmul->c.type == CX_DOUBLE)
    return CX_CUBLAS(cublas, DgemmStridedBatched, handle, a.op, b.op, m, n, k, &matmul->alpha,
                     a.data, a.leading, a.stride, b.data, b.leading, b.stride, &matmul->beta,
                     c.data, c.leading, c.stride, batch);
  float alpha = (float)matmul->alpha, beta = (float)matmul->beta;
  if (matmul->c.type == CX_FLOAT && batch == 1)
    return CX_CUBLAS(cublas, Sgemm, handle, a.op, b.op, m, n, k, &alpha, a.data, a.leading, b.data,
                     b.leading, &beta, c.data, c.leading);
  if (matmul->c.type == CX_FLOAT)
    return CX_CUBLAS(cublas, SgemmStridedBatched, handle, a.op, b.op, m, n, k, &alpha, a.data,
                     a.leading, a.stride, b.data, b.leading, b.stride, &beta, c.data, c.leading,
                     c.stride, batch);
  const unsigned half = CX_CUDA_R_16F;
  if (batch == 1)
    return CX_CUBLAS(cublas, GemmEx, handle, a.op, b.op, m, n, k, &alpha, a.data, half, a.leading,
                     b.data, half, b.leading, &beta, c.data, half, c.leading, cublas->compute_float,
                     CX_CUBLAS_GEMM_DEFAULT);
  return CX_CUBLAS(cublas, GemmStridedBatchedEx, handle, a.op, b.op, m, n, k, &alpha, a.data, half,
                   a.leading, a.stride, b.data, half, b.leading, b.stride, &beta, c.data, half,
                   c.leading, c.stride, batch, cublas->compute_float, CX_CUBLAS_GEMM_DEFAULT);
}

cx_status cx_cublas_matmul(cx_stream_context *ctx, const cx_matmul *matmul) {
  CX_TRY(cx_open_cublas(ctx));
  CX_TRY(configure(ctx, matmul));
  int batch = (int)matmul->c.size[0];
  if (matmul->c.type != CX_HALF || ctx->cublas->GemmStridedBatchedEx)
    return multiply(ctx, matmul, 0, batch);
  for (int i = 0; i < batch; i++) CX_TRY(multiply(ctx, matmul, i, 1));
  return CX_OK;
}
