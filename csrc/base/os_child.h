/* Running a program, without a shell and under a time limit. */
#ifndef CX_BASE_OS_CHILD_H
#define CX_BASE_OS_CHILD_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "base/arena.h"
#include "base/error.h"

typedef struct {
  bool timed_out;
  bool interrupted; /* Ctrl-C ended it */
  char ending[48];  /* "signal 6", "exit code 1" */
  size_t length;
  char output[65536]; /* the end of what it wrote to either stream */
} cx_child;

/* `arguments` starts with the program's path. Fails only if the program could not be started. */
cx_status cx_child_run(cx_arena *arena, const cx_strings *arguments, double seconds,
                       cx_child *child);

/* For the child's main: makes crashes silent (no core file, no dialog) and gives its arguments. */
cx_strings cx_child_begin(cx_arena *arena, int count, char **arguments);
/* Flushes and leaves, without running the exit handlers of the libraries that were tried. */
_Noreturn void cx_child_end(int code);

/* For the seam's own use: the room left in `output`, after dropping its older half if full. */
static inline size_t cx_child_room(cx_child *child) {
  size_t capacity = sizeof child->output - 1, kept = capacity / 2;
  if (child->length == capacity) {
    memmove(child->output, child->output + capacity - kept, kept);
    child->length = kept;
  }
  return capacity - child->length;
}

#endif
