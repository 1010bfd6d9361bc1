/* Every cuBLAS function that cudnnx calls. Define the macro, then include this list:
 *   CX_CUBLAS_FUNCTION(first CUDA release, name without "cublas", symbol suffix, (parameters))
 * All return cuBLAS's status. Without their suffix, the names are those of an older interface. */
/* clang-format off */
CX_CUBLAS_FUNCTION(0, GetProperty, , (unsigned property, int *value))
CX_CUBLAS_FUNCTION(0, Create, _v2, (cublasHandle_t *handle))
CX_CUBLAS_FUNCTION(0, Destroy, _v2, (cublasHandle_t))
CX_CUBLAS_FUNCTION(0, GetVersion, _v2, (cublasHandle_t, int *version))
CX_CUBLAS_FUNCTION(0, SetStream, _v2, (cublasHandle_t, CUstream))
CX_CUBLAS_FUNCTION(9000, SetMathMode, , (cublasHandle_t, unsigned mode))
CX_CUBLAS_FUNCTION(11000, SetWorkspace, _v2, (cublasHandle_t, void *workspace, size_t bytes))

CX_CUBLAS_FUNCTION(0, Sgemm, _v2,
  (cublasHandle_t, unsigned transpose_a, unsigned transpose_b, int m, int n, int k, const float *alpha,
   const float *a, int lda, const float *b, int ldb, const float *beta, float *c, int ldc))
CX_CUBLAS_FUNCTION(0, SgemmStridedBatched, ,
  (cublasHandle_t, unsigned transpose_a, unsigned transpose_b, int m, int n, int k, const float *alpha,
   const float *a, int lda, long long stride_a, const float *b, int ldb, long long stride_b,
   const float *beta, float *c, int ldc, long long stride_c, int batch))
CX_CUBLAS_FUNCTION(0, Sgemv, _v2,
  (cublasHandle_t, unsigned transpose, int m, int n, const float *alpha,
   const float *a, int lda, const float *x, int incx, const float *beta, float *y, int incy))
CX_CUBLAS_FUNCTION(0, Sger, _v2,
  (cublasHandle_t, int m, int n, const float *alpha,
   const float *x, int incx, const float *y, int incy, float *a, int lda))

CX_CUBLAS_FUNCTION(0, Dgemm, _v2,
  (cublasHandle_t, unsigned transpose_a, unsigned transpose_b, int m, int n, int k, const double *alpha,
   const double *a, int lda, const double *b, int ldb, const double *beta, double *c, int ldc))
CX_CUBLAS_FUNCTION(0, DgemmStridedBatched, ,
  (cublasHandle_t, unsigned transpose_a, unsigned transpose_b, int m, int n, int k, const double *alpha,
   const double *a, int lda, long long stride_a, const double *b, int ldb, long long stride_b,
   const double *beta, double *c, int ldc, long long stride_c, int batch))
CX_CUBLAS_FUNCTION(0, Dgemv, _v2,
  (cublasHandle_t, unsigned transpose, int m, int n, const double *alpha,
   const double *a, int lda, const double *x, int incx, const double *beta, double *y, int incy))
CX_CUBLAS_FUNCTION(0, Dger, _v2,
  (cublasHandle_t, int m, int n, const double *alpha,
   const double *x, int incx, const double *y, int incy, double *a, int lda))

CX_CUBLAS_FUNCTION(0, GemmEx, ,
  (cublasHandle_t, unsigned transpose_a, unsigned transpose_b, int m, int n, int k, const void *alpha,
   const void *a, unsigned type_a, int lda, const void *b, unsigned type_b, int ldb,
   const void *beta, void *c, unsigned type_c, int ldc, unsigned compute_type, int algorithm))
CX_CUBLAS_FUNCTION(9010, GemmStridedBatchedEx, ,
  (cublasHandle_t, unsigned transpose_a, unsigned transpose_b, int m, int n, int k, const void *alpha,
   const void *a, unsigned type_a, int lda, long long stride_a, const void *b, unsigned type_b, int ldb, long long stride_b,
   const void *beta, void *c, unsigned type_c, int ldc, long long stride_c, int batch, unsigned compute_type, int algorithm))
/* clang-format on */
#undef CX_CUBLAS_FUNCTION
