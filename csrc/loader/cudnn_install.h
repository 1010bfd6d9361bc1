/* One installation of cuDNN, from its files: the main one and, from 8, the sub-libraries. */
#ifndef CX_LOADER_CUDNN_INSTALL_H
#define CX_LOADER_CUDNN_INSTALL_H

#include "base/path.h"
#include "loader/search/binary.h"
#include "loader/search/version.h"

typedef struct {
  const char *name; /* "ops_infer" */
  const char *path; /* resolved */
  cx_strings needed;
  bool for_gpu; /* the main file never opens it: only GPU work does */
} cx_sublib;

typedef struct {
  const char *path; /* resolved */
  const char *folder;
  cx_version version; /* as far as the files tell; the major is the true one */
  cx_strings needed;
  bool unreadable; /* it was refused for a file that this user may not read */
  struct {
    cx_sublib *at;
    int count;
  } sublibs; /* each after those that it needs */
} cx_install;

/* What the name of a file, which may be a whole path, claims. */
static inline cx_file_name cx_cudnn_file_name(cx_arena *arena, const char *path) {
  return cx_file_name_parse(arena, "cudnn", cx_path_name(path));
}

/* Runs no library code. A failure's message is the reason to pass the installation over. */
cx_status cx_install_read(cx_arena *arena, const char *path, cx_install *install);

/* The slower check of the sub-libraries that the others open later. Some must be there. If an
 * optional one would come from another installation, `foreign_sublib` is that file. */
cx_status cx_install_check_late_sublibs(cx_arena *arena, const cx_install *install,
                                        const char **foreign_sublib);

/* Whether another release left it in the folder, so that this one never opens it. Slow. */
bool cx_install_is_leftover(cx_arena *arena, const cx_install *install, const cx_sublib *sublib);

cx_strings cx_install_sublib_paths(cx_arena *arena, const cx_install *install);
/* One of this major that is in the process, and is not among `own` (resolved paths); or NULL. */
const char *cx_foreign_mapped_sublib(cx_arena *arena, int major, const cx_strings *own);

/* The sub-libraries of cuDNN that a file mentions, such as "ops_infer". */
cx_strings cx_binary_named_sublibs(cx_arena *arena, cx_buffer file);

#endif
