/* One copy of cuDNN as its files show it: the main file and, from 8, the parts beside it. */
#ifndef CX_LOADER_CUDNN_INSTALL_H
#define CX_LOADER_CUDNN_INSTALL_H

#include "loader/search/binary.h"
#include "loader/search/version.h"

typedef struct {
  const char *name; /* "ops_infer" */
  const char *path; /* resolved */
  cx_strings needed;
  bool for_gpu; /* the main file never opens it: only GPU work does */
} cx_part;

typedef struct {
  const char *path; /* resolved */
  const char *folder;
  cx_version version; /* as far as the files tell; the major is the true one */
  cx_strings needed;
  bool unreadable; /* it was refused for a file that this user may not read */
  struct {
    cx_part *at;
    int count;
  } parts; /* each after those that it needs */
} cx_install;

/* Runs no library code. A failure's message is the reason to pass the copy over. */
cx_status cx_install_read(cx_arena *arena, const char *path, cx_install *install);

/* The slower check of the parts that other parts open later. Some must be there. If one of the
 * others is absent and would come from another copy, `foreign_part` is that file. */
cx_status cx_install_check_late_parts(cx_arena *arena, const cx_install *install,
                                      const char **foreign_part);

/* Whether the copy never opens this part, which another release left in its folder. Slow. */
bool cx_install_is_leftover(cx_arena *arena, const cx_install *install, const cx_part *part);

cx_strings cx_install_part_paths(cx_arena *arena, const cx_install *install);
/* A part of this major that the process holds, and that is not one of `own` (resolved paths). */
const char *cx_foreign_mapped_part(cx_arena *arena, int major, const cx_strings *own);

/* The parts of cuDNN that a file mentions, such as "ops_infer". */
cx_strings cx_binary_named_parts(cx_arena *arena, cx_buffer file);

#endif
