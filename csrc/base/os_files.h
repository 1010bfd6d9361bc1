/* The operating system's files. Paths are UTF-8. */
#ifndef CX_BASE_OS_FILES_H
#define CX_BASE_OS_FILES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

typedef enum { CX_ABSENT, CX_DANGLING_LINK, CX_FILE, CX_FOLDER, CX_SPECIAL_FILE } cx_file_kind;

typedef struct {
  const unsigned char *data;
  size_t size;
} cx_buffer;

typedef struct cx_file_lock cx_file_lock;

/* Both follow links. A stamp changes when the file does, and is 0 when there is none. */
cx_file_kind cx_kind_of_file(const char *path);
uint64_t cx_file_stamp(const char *path);

/* Absolute and free of links. What cannot be resolved comes back as it is. */
const char *cx_resolve(cx_arena *arena, const char *path);
/* The names in a folder that contain `needle` (on Windows, in any case), in no order. */
cx_strings cx_folder_names(cx_arena *arena, const char *folder, const char *needle);

/* Shows a whole regular file without reading it. The message is the system's reason alone. */
cx_status cx_file_map(const char *path, cx_buffer *file);
void cx_file_unmap(cx_buffer *file);

/* A whole regular file with a zero after it, or NULL: also when it has over `limit` bytes, or when
 * it should be private and someone else owns it or may write to it. */
const char *cx_file_read(cx_arena *arena, const char *path, size_t limit, bool only_private,
                         size_t *bytes);
/* Readers see the old contents or the new, never a mixture. The new file is private. */
bool cx_file_replace(cx_arena *arena, const char *path, const void *data, size_t bytes);
void cx_file_remove(const char *path);

/* A temporary file that other code fills, and that then replaces `path` in one step. A process has
 * one at a time. Until it is committed or discarded, a signal that ends the process removes it.
 * Messages are the system's reason alone. */
cx_status cx_temporary_create(const char *path, const char **temporary);
/* It gets the owner and permissions of the file `like`. After a failure, discard it. */
cx_status cx_temporary_commit(const char *path, const char *like);
void cx_temporary_discard(void);

bool cx_folder_create_private(const char *path);
bool cx_folder_is_private(const char *path);
/* Whether it is there, and this user may not add files to it. */
bool cx_folder_is_protected(const char *path);

/* A lock between processes, which ends with its holder. NULL if it is taken or cannot be made. */
cx_file_lock *cx_file_lock_within(cx_arena *arena, const char *path, double seconds);
void cx_file_unlock(cx_file_lock *lock);

#endif
