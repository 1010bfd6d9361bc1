/* The routines, as the cuBLAS manual defines their arguments. Matrices are stored by columns. */
#include "cublas.h"

enum { OP_N, OP_T, OP_C };
enum {
  COMPUTE_16F = 64,
  COMPUTE_16F_PEDANTIC,
  COMPUTE_32F = 68,
  COMPUTE_32F_PEDANTIC,
  COMPUTE_64F,
  COMPUTE_64F_PEDANTIC,
  COMPUTE_32F_FAST_16F = 74,
  COMPUTE_32F_FAST_TF32 = 77
};
enum { GEMM_DEFAULT = -1, LAST_ALGORITHM = 23, DEFAULT_TENSOR_OP = 99, LAST_TENSOR_OP = 115 };
/* Where a long sum may be split, and its parts held in the result's type. */
enum { SPLIT_TERMS = 128 };

/* Before CUDA 11, the type of the arithmetic is given as a data type. */
static int compute_type_for(int type) {
  if (release_version < 11000) return type;
  return type == CUDA_R_64F ? COMPUTE_64F : COMPUTE_32F;
}

static int arithmetic_of(int compute_type) {
  if (release_version < 11000) return compute_type <= CUDA_R_16F ? compute_type : -1;
  switch (compute_type) {
  case COMPUTE_16F:
  case COMPUTE_16F_PEDANTIC:
    return CUDA_R_16F;
  case COMPUTE_32F:
  case COMPUTE_32F_PEDANTIC:
  case COMPUTE_32F_FAST_16F:
  case COMPUTE_32F_FAST_TF32:
    return CUDA_R_32F;
  case COMPUTE_64F:
  case COMPUTE_64F_PEDANTIC:
    return CUDA_R_64F;
  default:
    return -1;
  }
}

static bool may_round_float(const blas_handle *handle, const gemm_call *call) {
  int capability = sim_driver()->capability(handle->context);
  int math = handle->math & ~DISALLOW_REDUCED_REDUCTION, compute = call->compute_type;
  if (call->a_type != CUDA_R_32F || compute == COMPUTE_32F_PEDANTIC) return false;
  if (math == TENSOR_OP_MATH || call->algorithm >= DEFAULT_TENSOR_OP ||
      compute == COMPUTE_32F_FAST_16F)
    return capability >= 70;
  return (math == TF32_TENSOR_OP_MATH || compute == COMPUTE_32F_FAST_TF32) && capability >= 80 &&
         sim_setting("NVIDIA_TF32_OVERRIDE", 1) != 0;
}

/* Rows and columns are those after any transposition. */
static int describe(matrix *out, const char *name, int transpose, int leading) {
  REQUIRE(transpose >= OP_N && transpose <= OP_C, "unknown operation");
  REQUIRE(out->rows >= 0 && out->columns >= 0, "a size is negative");
  if (leading < 1 || leading < (transpose ? out->columns : out->rows))
    return misuse(CUBLAS_INVALID_VALUE, name, " is too small");
  out->row_step = transpose ? leading : 1;
  out->column_step = transpose ? 1 : leading;
  return 0;
}

static int read_scalars(product *job, int type, const void *alpha, const void *beta) {
  REQUIRE(alpha && beta, "a scaling factor is NULL");
  job->alpha = read_element(type, alpha, 0);
  job->beta = read_element(type, beta, 0);
  return 0;
}

static int check_types(const gemm_call *call, int arithmetic) {
  if (arithmetic < 0)
    return misuse(CUBLAS_NOT_SUPPORTED, "", "this release does not number compute types so");
  bool from_half = arithmetic == CUDA_R_32F && call->a_type == CUDA_R_16F;
  bool inputs = call->a_type == call->b_type && (call->a_type == arithmetic || from_half);
  if (!inputs || (call->c_type != arithmetic && call->c_type != call->a_type))
    return misuse(CUBLAS_NOT_SUPPORTED, "", "the types do not go together");
  int algorithm = call->algorithm;
  bool tensor_op = algorithm >= DEFAULT_TENSOR_OP && algorithm <= LAST_TENSOR_OP;
  REQUIRE(tensor_op ? release_version >= 9000
                    : algorithm >= GEMM_DEFAULT && algorithm <= LAST_ALGORITHM,
          "unknown algorithm");
  return 0;
}

int gemm(const char *function, const blas_handle *handle, gemm_call call) {
  if (sim_is_idle()) return 0;
  TRY(enter_with(function, handle));
  int arithmetic = arithmetic_of(call.compute_type);
  TRY(check_types(&call, arithmetic));
  REQUIRE(call.batch >= 0, "the batch count is negative");
  product job = {.a = {call.a, call.a_type, call.m, call.k, .batch_step = call.stride_a},
                 .b = {call.b, call.b_type, call.k, call.n, .batch_step = call.stride_b},
                 .c = {call.c, call.c_type, call.m, call.n, .batch_step = call.stride_c},
                 .batch = call.batch,
                 .rounds_inputs = may_round_float(handle, &call)};
  TRY(describe(&job.a, "lda", call.transpose_a, call.lda));
  TRY(describe(&job.b, "ldb", call.transpose_b, call.ldb));
  TRY(describe(&job.c, "ldc", OP_N, call.ldc));
  TRY(read_scalars(&job, arithmetic, call.alpha, call.beta));
  bool may_split = release_version >= 11000 && !(handle->math & DISALLOW_REDUCED_REDUCTION);
  if (call.c_type == CUDA_R_16F && may_split && call.k > SPLIT_TERMS) job.half_run = SPLIT_TERMS;
  if (arithmetic == CUDA_R_16F) job.half_run = 1;
  return launch_product(handle, job);
}

SIM_EXPORT int cublasGemmEx(const blas_handle *handle, int transpose_a, int transpose_b, int m,
                            int n, int k, const void *alpha, const void *a, int a_type, int lda,
                            const void *b, int b_type, int ldb, const void *beta, void *c,
                            int c_type, int ldc, int compute, int algorithm) {
  return gemm(__func__, handle,
              (gemm_call){transpose_a, transpose_b, m, n,      k,       alpha,    a,    a_type,
                          lda,         0,           b, b_type, ldb,     0,        beta, c,
                          c_type,      ldc,         0, 1,      compute, algorithm});
}

SIM_EXPORT int cublasSgemmEx(const blas_handle *handle, int transpose_a, int transpose_b, int m,
                             int n, int k, const float *alpha, const void *a, int a_type, int lda,
                             const void *b, int b_type, int ldb, const float *beta, void *c,
                             int c_type, int ldc) {
  return gemm(
      __func__, handle,
      (gemm_call){
          transpose_a, transpose_b, m,      n,   k,      alpha, a,
          a_type,      lda,         0,      b,   b_type, ldb,   0,
          beta,        c,           c_type, ldc, 0,      1,     compute_type_for(CUDA_R_32F),
          GEMM_DEFAULT});
}

/* A column. With a negative increment it starts at the far end of its memory. */
static matrix column(const void *address, int type, int length, int increment) {
  int64_t first = increment < 0 ? (1 - (int64_t)length) * increment : 0;
  uintptr_t start = (uintptr_t)address + (uintptr_t)first * (type == CUDA_R_64F ? 8 : 4);
  return (matrix){(const void *)start, type, length, 1, increment, 0, 0};
}

/* As in BLAS, an empty matrix leaves y as it was, whatever beta is. */
static int gemv(const char *function, const blas_handle *handle, int type, int transpose, int m,
                int n, const void *alpha, const void *a, int lda, const void *x, int incx,
                const void *beta, void *y, int incy) {
  if (sim_is_idle()) return 0;
  TRY(enter_with(function, handle));
  REQUIRE(incx && incy, "an increment is 0");
  int rows = transpose ? n : m, columns = transpose ? m : n;
  product job = {.a = {a, type, rows, columns, 0, 0, 0},
                 .b = column(x, type, columns, incx),
                 .c = column(y, type, rows, incy),
                 .batch = columns > 0};
  TRY(describe(&job.a, "lda", transpose, lda));
  TRY(read_scalars(&job, type, alpha, beta));
  return launch_product(handle, job);
}

static int ger(const char *function, const blas_handle *handle, int type, int m, int n,
               const void *alpha, const void *x, int incx, const void *y, int incy, void *a,
               int lda) {
  if (sim_is_idle()) return 0;
  TRY(enter_with(function, handle));
  REQUIRE(incx && incy, "an increment is 0");
  product job = {.a = column(x, type, m, incx),
                 .b = {column(y, type, n, incy).address, type, 1, n, 0, incy, 0},
                 .c = {a, type, m, n, 0, 0, 0},
                 .batch = 1};
  TRY(describe(&job.c, "lda", OP_N, lda));
  TRY(read_scalars(&job, type, alpha, alpha));
  job.beta = 1;
  return launch_product(handle, job);
}

#define ROUTINES(letter, T, type)                                                                  \
  SIM_EXPORT int cublas##letter##gemm_v2(                                                          \
      const blas_handle *handle, int transpose_a, int transpose_b, int m, int n, int k,            \
      const T *alpha, const T *a, int lda, const T *b, int ldb, const T *beta, T *c, int ldc) {    \
    return gemm(                                                                                   \
        __func__, handle,                                                                          \
        (gemm_call){transpose_a, transpose_b, m,    n,   k,    alpha, a,                           \
                    type,        lda,         0,    b,   type, ldb,   0,                           \
                    beta,        c,           type, ldc, 0,    1,     compute_type_for(type),      \
                    GEMM_DEFAULT});                                                                \
  }                                                                                                \
  SIM_EXPORT int cublas##letter##gemmStridedBatched(                                               \
      const blas_handle *handle, int transpose_a, int transpose_b, int m, int n, int k,            \
      const T *alpha, const T *a, int lda, long long stride_a, const T *b, int ldb,                \
      long long stride_b, const T *beta, T *c, int ldc, long long stride_c, int batch) {           \
    return gemm(                                                                                   \
        __func__, handle,                                                                          \
        (gemm_call){                                                                               \
            transpose_a, transpose_b, m,        n,   k,        alpha, a,                           \
            type,        lda,         stride_a, b,   type,     ldb,   stride_b,                    \
            beta,        c,           type,     ldc, stride_c, batch, compute_type_for(type),      \
            GEMM_DEFAULT});                                                                        \
  }                                                                                                \
  SIM_EXPORT int cublas##letter##gemv_v2(const blas_handle *handle, int transpose, int m, int n,   \
                                         const T *alpha, const T *a, int lda, const T *x,          \
                                         int incx, const T *beta, T *y, int incy) {                \
    return gemv(__func__, handle, type, transpose, m, n, alpha, a, lda, x, incx, beta, y, incy);   \
  }                                                                                                \
  SIM_EXPORT int cublas##letter##ger_v2(const blas_handle *handle, int m, int n, const T *alpha,   \
                                        const T *x, int incx, const T *y, int incy, T *a,          \
                                        int lda) {                                                 \
    return ger(__func__, handle, type, m, n, alpha, x, incx, y, incy, a, lda);                     \
  }
ROUTINES(S, float, CUDA_R_32F)
ROUTINES(D, double, CUDA_R_64F)
