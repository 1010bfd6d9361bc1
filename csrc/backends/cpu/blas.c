#include "backends/cpu/blas.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/os_files.h"
#include "base/path.h"
#include "loader/search/places.h"

#define OPENBLAS (CX_WINDOWS ? "libopenblas.dll" : "libopenblas.so.0")

static bool bind_routines(cx_blas *blas, cx_library *library, const char *name) {
  blas->name = name;
  blas->gemm_float = cx_library_function(library, "sgemm_");
  blas->gemm_double = cx_library_function(library, "dgemm_");
  blas->gemv_float = cx_library_function(library, "sgemv_");
  blas->gemv_double = cx_library_function(library, "dgemv_");
  return blas->gemm_float && blas->gemm_double && blas->gemv_float && blas->gemv_double;
}

static bool open_openblas(cx_blas *blas, const char *file) {
  cx_library *library;
  return cx_library_open(file, &library) == CX_OK && bind_routines(blas, library, "OpenBLAS");
}

static bool search_loader_path(cx_arena *arena, cx_blas *blas) {
  cx_strings folders = cx_loader_folders(arena);
  for (int i = 0; i < folders.count; i++) {
    const char *file = cx_path_join(arena, folders.at[i], OPENBLAS);
    if (cx_kind_of_file(file) == CX_FILE && open_openblas(blas, file)) return true;
  }
  return cx_bare_name_is_safe(arena, OPENBLAS) && open_openblas(blas, OPENBLAS);
}

static bool search(cx_blas *blas) {
  const char *setting = getenv("CUDNNX_BLAS");
  if (setting && strcmp(setting, "off") == 0) return false;
  if (bind_routines(blas, NULL, "the process's BLAS")) return true;
  cx_arena arena = {0};
  bool found = search_loader_path(&arena, blas);
  cx_arena_release(&arena);
  return found;
}

const cx_blas *cx_find_blas(void) {
  static cx_blas blas;
  static bool found;
  static atomic_bool searched;
  if (!searched) {
    cx_process_lock();
    if (!searched) found = search(&blas);
    searched = true;
    cx_process_unlock();
  }
  return found ? &blas : NULL;
}
