/* The CUDA driver, opened at run time and shared by the process. */
#ifndef CX_LOADER_DRIVER_H
#define CX_LOADER_DRIVER_H

#include <stddef.h>

#include "base/arena.h"
#include "base/error.h"

#define CX_DRIVER_NAME (CX_WINDOWS ? "nvcuda.dll" : "libcuda.so.1")

typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef struct CUgraph_st *CUgraph;
typedef struct CUgraphExec_st *CUgraphExec;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef unsigned long long CUdeviceptr;

typedef struct {
  const char *path;
  int version; /* 13000 for CUDA 13.0 */
  int gpu_count;
  unsigned forks; /* cx_fork_count() when CUDA was initialised */
  /* NULL when the driver is older than the function. */
#define CX_DRIVER_FUNCTION(first, name, suffix, parameters) unsigned(*name) parameters;
#include "loader/driver_functions.h"
} cx_driver;

enum { CX_VOLTA = 70, CX_AMPERE = 80 }; /* the first capability of each generation */

typedef struct {
  char name[256];
  int capability; /* 90 for 9.0 */
  size_t memory_bytes;
} cx_gpu;

typedef enum {
  CX_DRIVER_READY,
  CX_DRIVER_ABSENT,
  CX_DRIVER_STUB, /* the toolkit's stand-in for linking */
  CX_DRIVER_NO_GPU,
  CX_DRIVER_HIDDEN, /* by CUDA_VISIBLE_DEVICES */
  CX_DRIVER_BROKEN,
  CX_DRIVER_STUB_WITH_GPU, /* the stub hides a GPU that the machine has */
  CX_DRIVER_UNKNOWN        /* nothing could ask it */
} cx_driver_state;

/* The file to open: a path, or a bare name for the system loader. NULL if there is none. */
const char *cx_driver_file(cx_arena *arena);
/* A whole driver that the system loader would take if it were not for the one at `path`. */
const char *cx_driver_alternative(cx_arena *arena, const char *path);
/* Opens and initialises the driver, filling as much as it can; its path lives in the arena.
 * Unless it is ready, the reason is left in cx_message(). */
cx_driver_state cx_driver_start(cx_arena *arena, cx_driver *driver);

/* Initialises CUDA on first use. Succeeds with a NULL driver on a machine that has no GPU, and
 * then leaves the reason in cx_message(). A GPU that is present but unusable is a failure. */
cx_status cx_driver_open(const cx_driver **driver);
/* Fails in a forked child of the process that initialised CUDA. Cheap enough for every call. */
cx_status cx_driver_check_fork(const cx_driver *driver);
cx_status cx_driver_describe(const cx_driver *driver, int ordinal, cx_gpu *gpu);

/* Turns a status other than success into ours, with a message that names it and the call. */
cx_status cx_driver_failure(const cx_driver *driver, unsigned status, const char *function);

static inline cx_status cx_driver_check(const cx_driver *driver, unsigned status,
                                        const char *function) {
  return status == 0 ? CX_OK : cx_driver_failure(driver, status, function);
}

#define CX_DRIVER(driver, name, ...)                                                               \
  cx_driver_check(driver, (driver)->name(__VA_ARGS__), "cu" #name)

#endif
