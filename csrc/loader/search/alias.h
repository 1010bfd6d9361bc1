/* A second name for a library, for code that opens it by a name that is not its SONAME. */
#ifndef CX_LOADER_SEARCH_ALIAS_H
#define CX_LOADER_SEARCH_ALIAS_H

#include "base/arena.h"

/* Opens the library at `path` so that, from now on, opening the bare `name` in this process gives
 * its symbols, whatever the loader path holds. The first alias of a name stays. Linux only. */
cx_status cx_library_alias(cx_arena *arena, const char *name, const char *path);

#endif
