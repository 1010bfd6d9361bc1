#include "loader/cublas.h"

#include <string.h>

#include "base/path.h"
#include "loader/machine.h"

static const cx_symbol functions[] = {
#define CX_CUBLAS_FUNCTION(first, name, suffix, parameters)                                        \
  {"cublas" #name #suffix, first, offsetof(cx_cublas, name)},
#include "loader/cublas_functions.h"
};

/* The compute capabilities that each CUDA release has code for; the first row that applies counts.
 * Code for one GPU also runs on later ones of its generation, hence the nines. */
static const struct {
  int first, lowest, highest;
} gpu_ranges[] = {{13000, 75, 129}, {12080, 50, 129}, {12000, 50, 99}, {11080, 35, 99},
                  {11000, 35, 89},  {9000, 30, 79},   {0, 20, 69}};

cx_status cx_cublas_check(const cx_cublas *cublas, unsigned status, const char *function) {
  enum {
    CUBLAS_STATUS_ALLOC_FAILED = 3,
    CUBLAS_STATUS_ARCH_MISMATCH = 8,
    CUBLAS_STATUS_NOT_SUPPORTED = 15
  };
  /* cublasGetStatusName came only with CUDA 11.4. */
  static const char *const names[] = {
      [1] = "NOT_INITIALIZED", [3] = "ALLOC_FAILED",   [7] = "INVALID_VALUE",
      [8] = "ARCH_MISMATCH",   [11] = "MAPPING_ERROR", [13] = "EXECUTION_FAILED",
      [14] = "INTERNAL_ERROR", [15] = "NOT_SUPPORTED"};
  if (status == 0) return CX_OK;
  const char *name = status < (unsigned)CX_COUNT(names) ? names[status] : NULL;
  cx_set_message("%s failed with %s%s (%u) in the cuBLAS of CUDA %d.%d (%s)", function,
                 name ? "CUBLAS_STATUS_" : "an unknown status", name ? name : "", status,
                 cublas->version / 1000, cublas->version % 1000 / 10, cublas->path);
  if (status == CUBLAS_STATUS_ALLOC_FAILED) return CX_NO_MEMORY;
  bool refused = status == CUBLAS_STATUS_ARCH_MISMATCH || status == CUBLAS_STATUS_NOT_SUPPORTED;
  return refused ? CX_UNSUPPORTED : CX_FAILED;
}

/* The name by which it asks for cuBLASLt, or NULL. */
static const char *lt_name(const cx_toolkit_candidate *candidate) {
  for (int i = 0; i < candidate->binary.needed.count; i++)
    if (strstr(candidate->binary.needed.at[i], "cublasLt")) return candidate->binary.needed.at[i];
  return NULL;
}

/* A process gets one cuBLASLt of each major, and a cuBLAS calls private functions of its own. */
static const char *check_files(const cx_toolkit_search *search, cx_toolkit_candidate *candidate) {
  cx_arena *arena = search->prober->arena;
  const char *name = lt_name(candidate), *of_cudnn = search->cudnn.cublas_lt;
  const char *own = name ? cx_finder_locate_near(&candidate->finder, name) : NULL;
  if (!own) return NULL;
  const char *mapped = cx_mapped_library(arena, name), *taken = mapped;
  if (!taken && of_cudnn && cx_starts_with(cx_path_name(of_cudnn), name)) taken = of_cudnn;
  if (!taken || strcmp(cx_resolve(arena, taken), cx_resolve(arena, own)) == 0) return NULL;
  candidate->mixed = true;
  return cx_format(arena, "it would be mixed with another installation's cuBLASLt, which %s: %s",
                   mapped ? "is already in the process" : "cuDNN uses", taken);
}

/* cuBLAS's own numbers are not always CUDA's: 11.2 came with CUDA 11.0. 0 if it does not say. */
static int version_of(cx_library *library) {
  enum { MAJOR_VERSION, MINOR_VERSION };
  size_t (*cudart)(void) = (size_t(*)(void))cx_library_function(library, "cublasGetCudartVersion");
  unsigned (*get)(unsigned, int *) =
      (unsigned (*)(unsigned, int *))cx_library_function(library, "cublasGetProperty");
  int major = 0, minor = 0;
  if (!get || get(MAJOR_VERSION, &major) != 0 || get(MINOR_VERSION, &minor) != 0) return 0;
  if (major == 11 && minor >= 11)
    return 11080; /* the runtime that it was built with may be older */
  return cudart ? (int)cudart() : major * 1000 + minor * 10;
}

static cx_status open_cublas(const cx_toolkit_candidate *candidate, void *table) {
  cx_cublas *cublas = table;
  cx_library *library;
  /* First, or the loader path could supply another release's. */
  const char *path = candidate->file->path, *name = lt_name(candidate);
  const char *lt = name ? cx_finder_locate(&candidate->finder, name) : NULL;
  if ((lt && cx_library_open(lt, &library) != CX_OK) ||
      cx_finder_open(&candidate->finder, path, &candidate->binary.needed, &library) != CX_OK)
    return cx_fail(CX_FAILED, "it cannot be loaded: %s", cx_message());
  *cublas = (cx_cublas){.path = path, .version = version_of(library)};
  cublas->compute_float = cublas->version >= 11000 ? CX_CUBLAS_COMPUTE_32F : CX_CUDA_R_32F;
  const char *missing = cx_bind(library, functions, CX_COUNT(functions), cublas->version, cublas);
  if (missing) return cx_fail(CX_FAILED, "it lacks %s", missing);
  return cublas->version ? CX_OK : cx_fail(CX_FAILED, "it gives no version: it may be a stub");
}

static cx_status describe(cx_arena *arena, const void *table, cx_record *answer) {
  cx_record_add_number(arena, answer, "cuda", ((const cx_cublas *)table)->version);
  return CX_OK;
}

/* As with cuDNN, a release before CUDA 12 runs from its PTX only for a user who names it. */
static const char *fit(const cx_toolkit_search *search, cx_toolkit_candidate *candidate) {
  cx_arena *arena = search->prober->arena;
  int row = 0, capability = search->capability;
  while (candidate->cuda < gpu_ranges[row].first) row++;
  candidate->native = capability <= gpu_ranges[row].highest;
  if (capability < gpu_ranges[row].lowest ||
      !(candidate->native || candidate->cuda >= 12000 || search->named))
    return cx_format(arena, "it has no code for compute capability %d.%d", capability / 10,
                     capability % 10);
  return cx_driver_refusal(arena, search->driver_version, candidate->cuda);
}

const cx_toolkit_library cx_cublas_library = {.name = "cuBLAS",
                                              .stem = "cublas",
                                              .variable = "CUDNNX_CUBLAS",
                                              .wheel = "cublas",
                                              .table_bytes = sizeof(cx_cublas),
                                              .check_files = check_files,
                                              .open = open_cublas,
                                              .describe = describe,
                                              .fit = fit};

cx_status cx_cublas_open(int driver_version, int capability, const cx_cublas **cublas) {
  const void *table;
  cx_status status = cx_toolkit_open(&cx_cublas_library, driver_version, capability, &table);
  *cublas = table;
  return status;
}
