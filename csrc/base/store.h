/* The folder for cached results. Nothing here is an error: without it, work is only repeated. */
#ifndef CX_BASE_STORE_H
#define CX_BASE_STORE_H

#include "base/arena.h"
#include "base/os_files.h"
#include "base/path.h"

typedef struct {
  const char *folder;  /* NULL when there is none to use */
  const char *problem; /* why not; NULL when it was switched off on purpose */
} cx_store;

/* CUDNNX_CACHE_DIR or the user's cache folder: created private, refused if others can write. */
cx_store cx_store_open(cx_arena *arena);

/* One result in a file of its own, which appears in one step, so that processes need no lock. */
typedef struct {
  const char *folder;
  const char *ending; /* of all the files of its kind, such as ".kernel" */
  uint64_t name, key; /* the key is of all that the result depends on */
} cx_store_entry;

/* The result, with a zero after it. NULL if it is absent or damaged, if it was written under
 * another key, or if someone else could have written it. */
const char *cx_store_read(cx_arena *arena, cx_store_entry entry, size_t *bytes);
/* Others of its kind go at random once there are too many. */
bool cx_store_write(cx_arena *arena, cx_store_entry entry, const void *data, size_t bytes);
void cx_store_remove(cx_arena *arena, cx_store_entry entry);

#endif
