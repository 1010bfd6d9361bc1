/* The other libraries that a cuDNN needs, such as cuBLASLt and NVRTC. */
#ifndef CX_LOADER_COMPANIONS_H
#define CX_LOADER_COMPANIONS_H

#include "base/arena.h"
#include "loader/version.h"

/* Finds the dependencies of one library by name. */
typedef struct {
  cx_arena *arena;
  cx_strings near; /* the folders that were installed with it, and its RUNPATH */
} cx_finder;

typedef struct {
  cx_strings files;    /* in the order in which to open them */
  const char *missing; /* the name of one that cuDNN will not find, or NULL */
  const char *hidden;  /* where that one is, if only the loader path keeps it from cuDNN */
} cx_companions;

/* `found_as` is the path by which the library was met, before links were resolved. */
cx_finder cx_finder_for(cx_arena *arena, const char *path, const char *found_as);
/* The file already in the process, else the nearest that this process could load, else NULL. */
const char *cx_finder_locate(const cx_finder *finder, const char *name);

/* What a cuDNN in parts opens by bare name during GPU work. `cuda` is 12020 for 12.2. It aborts
 * without cuBLAS, and only some engines use NVRTC. */
cx_companions cx_locate_blas(const cx_finder *finder, cx_version version, int cuda);
cx_companions cx_locate_compiler(const cx_finder *finder, const cx_strings *parts,
                                 cx_version version, int cuda);

#endif
