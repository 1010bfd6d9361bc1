/* Where to look: the folders that may hold one of NVIDIA's libraries. */
#ifndef CX_LOADER_PLACES_H
#define CX_LOADER_PLACES_H

#include <stdbool.h>

#include "base/arena.h"

/* In the order of the search. For cuDNN the first two stand alone: each replaces all the others. */
typedef enum {
  CX_GROUP_NAMED, /* by the library's own variable, such as CUDNN_PATH */
  CX_GROUP_SEARCH_PATH,
  CX_GROUP_PROCESS,
  CX_GROUP_LOADER_PATH,
  CX_GROUP_ENVIRONMENT,
  CX_GROUP_TOOLKIT,
  CX_GROUP_SYSTEM,
  CX_GROUP_USER
} cx_group;

typedef struct {
  const char *folder;
  const char *source;  /* the variable or the kind of install that led here */
  const char *skipped; /* why it is not looked in, or NULL */
} cx_place;

typedef struct {
  cx_place *at;
  int count;
} cx_places;

/* CX_GROUP_PROCESS has none: its files are known from the process itself. */
cx_places cx_places_of(cx_arena *arena, cx_group group);
/* The folders below the one that a variable names, or the folder of the file that it names. */
cx_places cx_places_named(cx_arena *arena, const char *variable);

/* NULL unless the process holds a library whose name starts so. */
const char *cx_mapped_library(cx_arena *arena, const char *name);

/* The absolute folders that the system loader searches for a bare name, in its order. */
cx_strings cx_loader_folders(cx_arena *arena);
/* Whether the file that the system loader would give to `library` for a name has this SONAME. */
bool cx_loader_would_give(cx_arena *arena, const char *library, const char *name,
                          const char *soname);
/* The folders of a library's RUNPATH or RPATH. */
void cx_add_run_paths(cx_arena *arena, const char *library, cx_strings *folders);
/* False if the system loader could take this name from the current folder. */
bool cx_bare_name_is_safe(cx_arena *arena, const char *name);

/* Where the CUDA libraries that came with the library in `folder` would be. */
void cx_add_folders_near(cx_arena *arena, const char *folder, cx_strings *folders);

#endif
