/* The simulated cuBLAS's parts. Every routine is one kind of matrix product. */
#ifndef SIM_CUBLAS_H
#define SIM_CUBLAS_H

#include "../os.h"
#include "../services.h"

enum {
  CUBLAS_NOT_INITIALIZED = 1,
  CUBLAS_ALLOC_FAILED = 3,
  CUBLAS_INVALID_VALUE = 7,
  CUBLAS_EXECUTION_FAILED = 13,
  CUBLAS_INTERNAL_ERROR = 14,
  CUBLAS_NOT_SUPPORTED = 15,
};
enum { CUDA_R_32F, CUDA_R_64F, CUDA_R_16F };
enum { TENSOR_OP_MATH = 1, PEDANTIC_MATH, TF32_TENSOR_OP_MATH, DISALLOW_REDUCED_REDUCTION = 16 };

typedef struct blas_handle {
  struct blas_handle *next;
  sim_context *context;
  void *stream, *workspace;
  int math;
} blas_handle;

/* Steps are in elements. */
typedef struct {
  const void *address;
  int type;
  int64_t rows, columns, row_step, column_step, batch_step;
} matrix;

/* c = alpha a b + beta c, for each of a batch. */
typedef struct {
  matrix a, b, c;
  int batch;
  double alpha, beta;
  bool rounds_inputs; /* to the precision of tensor cores */
  int64_t half_run;   /* the sum is rounded to half after each run of so many terms, unless 0 */
  void *workspace;
} product;

/* The arguments of the most general call. */
typedef struct {
  int transpose_a, transpose_b, m, n, k;
  const void *alpha, *a;
  int a_type, lda;
  long long stride_a;
  const void *b;
  int b_type, ldb;
  long long stride_b;
  const void *beta, *c;
  int c_type, ldc;
  long long stride_c;
  int batch, compute_type, algorithm;
} gemm_call;

#define TRY(call)                                                                                  \
  do {                                                                                             \
    int try_status = (call);                                                                       \
    if (try_status) return try_status;                                                             \
  } while (0)

#define REQUIRE(condition, text)                                                                   \
  do {                                                                                             \
    if (!(condition)) return misuse(CUBLAS_INVALID_VALUE, "", text);                               \
  } while (0)

/* handle.c */
int enter_with(const char *function, const blas_handle *handle);
int misuse(int status, const char *subject, const char *text);

/* calls.c */
int gemm(const char *function, const blas_handle *handle, gemm_call call);

/* product.c */
double read_element(int type, const void *elements, int64_t index);
int launch_product(const blas_handle *handle, product job);

/* release.c */
extern const int release_version; /* of CUDA */

#endif
