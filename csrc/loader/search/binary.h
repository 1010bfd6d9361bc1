/* What a library file says about itself, read without running it. Any bytes at all are safe. */
#ifndef CX_LOADER_BINARY_H
#define CX_LOADER_BINARY_H

#include <stdint.h>

#include "base/arena.h"
#include "base/os_files.h"

enum { CX_MAX_NEEDED = 256, CX_MAX_NAME_BYTES = 1 << 15 }; /* Spack writes very long RPATHs */

typedef struct {
  bool windows;
  bool foreign;    /* for another system or processor; only cx_binary_read tells */
  bool unreadable; /* it is a file that this user may not read */
  const char *architecture;
  const char *soname; /* the SONAME or the DLL's export name; NULL if it has none */
  cx_strings needed;
  const char *rpath, *runpath; /* ELF's lists of folders, as they are written; NULL if absent */
} cx_binary;

/* A failure's message describes the file: "it is empty". */
cx_status cx_binary_parse(cx_arena *arena, cx_buffer file, cx_binary *binary);
/* Also fails for a file that cannot be read, or that this process could not load. */
cx_status cx_binary_read(cx_arena *arena, const char *path, cx_binary *binary);

bool cx_binary_has_at(cx_buffer file, size_t offset, const char *text);

#endif
