/* The other libraries that a cuDNN needs, such as cuBLASLt and NVRTC. */
#ifndef CX_LOADER_SEARCH_SEARCH_H
#define CX_LOADER_SEARCH_SEARCH_H

#include "base/arena.h"
#include "base/os.h"
#include "loader/search/binary.h"
#include "loader/search/version.h"

/* Finds the dependencies of one library by name. */
typedef struct {
  cx_arena *arena;
  cx_strings near; /* the folders that were installed with it, and its RUNPATH */
} cx_finder;

/* `found_as` is the path by which the library was met, before links were resolved. */
cx_finder cx_finder_for(cx_arena *arena, const char *path, const char *found_as);
/* The file already in the process, else the nearest that this process could load, else NULL. */
const char *cx_finder_locate(const cx_finder *finder, const char *name);

/* The system loader gets the first try. It cannot know the folders of a wheel's neighbours. */
cx_status cx_finder_open(const cx_finder *finder, const char *path, const cx_strings *needed,
                         cx_library **library);
/* Once it is open, the system loader knows a library by its SONAME and not by its file's name. */
bool cx_answers_to(const cx_binary *binary, const char *name);

#endif
