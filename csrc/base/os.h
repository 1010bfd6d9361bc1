/* The seam between cudnnx and the operating system. Paths are UTF-8. */
#ifndef CX_BASE_OS_H
#define CX_BASE_OS_H

#include <stdbool.h>
#include <stddef.h>

#include "base/arena.h"
#include "base/error.h"

typedef struct cx_library cx_library;
typedef void (*cx_function)(void);

/* Binds every symbol now and shares none. On failure the message is the system loader's own. */
cx_status cx_library_open(const char *path, cx_library **library);
/* NULL when absent. A NULL library stands for the symbols that the whole process shares. */
cx_function cx_library_function(cx_library *library, const char *name);

/* The files of the libraries in this process, as they were named when they were opened. */
cx_strings cx_mapped_files(cx_arena *arena);
/* The library or program that holds this code, by its absolute path; NULL if unknown. */
const char *cx_own_file(cx_arena *arena);

/* For the libraries, and for captures. It is recursive. */
void cx_process_lock(void);
void cx_process_unlock(void);
/* For the allocator. It is not recursive, and the process lock is never taken under it. */
void cx_memory_lock(void);
void cx_memory_unlock(void);

/* A monotonic clock. */
double cx_seconds(void);

/* Grows by one in the child of each fork. As cheap as reading a variable. */
unsigned cx_fork_count(void);

/* A variable exactly as it is set, or NULL. */
const char *cx_environment(cx_arena *arena, const char *name);
/* Every "NAME=value" that starts with the prefix. */
cx_strings cx_environment_from(cx_arena *arena, const char *prefix);
/* Text that differs between machines, and after a restart. */
const char *cx_boot_mark(cx_arena *arena);

/* Whether standard output is a terminal that shows colour. */
bool cx_output_is_terminal(void);

#endif
