/* The functions that only some releases have. Built once for each. */
#include "cublas.h"

const int release_version = SIM_CUDA;

#if SIM_CUDA >= 9000
SIM_EXPORT int cublasSetMathMode(blas_handle *handle, int mode) {
  if (sim_is_idle()) return 0;
  TRY(enter_with(__func__, handle));
  int known = SIM_CUDA < 11000 ? TENSOR_OP_MATH : TF32_TENSOR_OP_MATH | DISALLOW_REDUCED_REDUCTION;
  REQUIRE(!(mode & ~known), "unknown math mode");
  handle->math = mode;
  return 0;
}

SIM_EXPORT int cublasGetMathMode(const blas_handle *handle, int *mode) {
  TRY(enter_with(__func__, handle));
  *mode = handle->math;
  return 0;
}

SIM_EXPORT int cublasGemmStridedBatchedEx(const blas_handle *handle, int transpose_a,
                                          int transpose_b, int m, int n, int k, const void *alpha,
                                          const void *a, int a_type, int lda, long long stride_a,
                                          const void *b, int b_type, int ldb, long long stride_b,
                                          const void *beta, void *c, int c_type, int ldc,
                                          long long stride_c, int batch, int compute,
                                          int algorithm) {
  return gemm(__func__, handle,
              (gemm_call){transpose_a, transpose_b, m,       n,        k,      alpha,
                          a,           a_type,      lda,     stride_a, b,      b_type,
                          ldb,         stride_b,    beta,    c,        c_type, ldc,
                          stride_c,    batch,       compute, algorithm});
}
#endif

#if SIM_CUDA >= 11000
SIM_EXPORT int cublasSetWorkspace_v2(blas_handle *handle, void *workspace, size_t bytes) {
  if (sim_is_idle()) return 0;
  TRY(enter_with(__func__, handle));
  REQUIRE((uintptr_t)workspace % 256 == 0, "the workspace is not aligned to 256 bytes");
  const char *fault = bytes ? sim_driver()->range_fault(workspace, bytes) : NULL;
  if (fault) return misuse(CUBLAS_INVALID_VALUE, "the workspace ", fault);
  handle->workspace = bytes ? workspace : NULL;
  return 0;
}
#endif

#if SIM_CUDA >= 11040
SIM_EXPORT const char *cublasGetStatusName(int status) {
  static const char *const names[CUBLAS_NOT_SUPPORTED + 1] = {
      "CUBLAS_STATUS_SUCCESS",
      [CUBLAS_NOT_INITIALIZED] = "CUBLAS_STATUS_NOT_INITIALIZED",
      [CUBLAS_ALLOC_FAILED] = "CUBLAS_STATUS_ALLOC_FAILED",
      [CUBLAS_INVALID_VALUE] = "CUBLAS_STATUS_INVALID_VALUE",
      [CUBLAS_EXECUTION_FAILED] = "CUBLAS_STATUS_EXECUTION_FAILED",
      [CUBLAS_INTERNAL_ERROR] = "CUBLAS_STATUS_INTERNAL_ERROR",
      [CUBLAS_NOT_SUPPORTED] = "CUBLAS_STATUS_NOT_SUPPORTED"};
  bool known = status >= 0 && status <= CUBLAS_NOT_SUPPORTED && names[status];
  return known ? names[status] : "an unknown status";
}

SIM_EXPORT const char *cublasGetStatusString(int status) {
  return cublasGetStatusName(status);
}
#endif
