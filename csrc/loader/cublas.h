/* cuBLAS, opened at run time and fitted to a GPU and its driver. */
#ifndef CX_LOADER_CUBLAS_H
#define CX_LOADER_CUBLAS_H

#include "loader/driver.h"
#include "loader/toolkit.h"

typedef struct cublasContext *cublasHandle_t;

/* Each is NVIDIA's constant of the same name, without the prefix. */
enum {
  CX_CUBLAS_OP_N = 0,
  CX_CUBLAS_OP_T = 1,
  CX_CUBLAS_DEFAULT_MATH = 0,
  CX_CUBLAS_TENSOR_OP_MATH = 1, /* from CUDA 11 it lets float be rounded to half */
  CX_CUBLAS_TF32_TENSOR_OP_MATH = 3,
  CX_CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16, /* from CUDA 11 */
  CX_CUBLAS_GEMM_DEFAULT = -1,
  CX_CUBLAS_COMPUTE_32F = 68,
  CX_CUDA_R_32F = 0,
  CX_CUDA_R_64F = 1,
  CX_CUDA_R_16F = 2
};

typedef struct cx_cublas {
  const char *path;
  int version;            /* of its CUDA release: 12020 for 12.2 */
  unsigned compute_float; /* the `compute_type` for float sums, which CUDA 11 renumbered */
  /* NULL when the release is older than the function. */
#define CX_CUBLAS_FUNCTION(first, name, suffix, parameters) unsigned(*name) parameters;
#include "loader/cublas_functions.h"
} cx_cublas;

extern const cx_toolkit_library cx_cublas_library;

/* A cuBLAS for this driver (13000 for CUDA 13.0) and this GPU (90 for 9.0), and never one
 * that would be mixed with cuDNN's cuBLASLt. It stays for the process. cx_toolkit_open says how it
 * fails. */
cx_status cx_cublas_open(int driver_version, int capability, const cx_cublas **cublas);

/* Turns a status other than success into ours, with a message that names it and the call. */
cx_status cx_cublas_check(const cx_cublas *cublas, unsigned status, const char *function);

#define CX_CUBLAS(cublas, name, ...)                                                               \
  cx_cublas_check(cublas, (cublas)->name(__VA_ARGS__), "cublas" #name)

#endif
