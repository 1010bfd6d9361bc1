#ifndef _WIN32
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT: the C library's own switch */
#endif
#include "base/os_child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/os.h"

static int spawn(char *const *arguments, int output, pid_t *process) {
  posix_spawn_file_actions_t actions;
  int error = posix_spawn_file_actions_init(&actions);
  if (error) return error;
  error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  if (!error) error = posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  if (!error)
    error = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  if (!error) error = posix_spawn(process, arguments[0], &actions, NULL, arguments, environ);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

static bool has_ended(pid_t process, cx_child *child) {
  int status = 0;
  pid_t ended = waitpid(process, &status, WNOHANG);
  if (ended == 0) return false;
  child->interrupted = ended > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGINT;
  if (ended < 0) /* the host program reaps children itself */
    snprintf(child->ending, sizeof child->ending, "status unknown");
  else if (WIFSIGNALED(status))
    snprintf(child->ending, sizeof child->ending, "signal %d", WTERMSIG(status));
  else
    snprintf(child->ending, sizeof child->ending, "exit code %d", WEXITSTATUS(status));
  return true;
}

/* Whether anything came. At the end of the stream it stops watching, so later calls only wait. */
static bool read_some(struct pollfd *source, int milliseconds, cx_child *child) {
  if (poll(source, 1, milliseconds) <= 0) return false;
  size_t room = cx_child_room(child);
  ssize_t count = read(source->fd, child->output + child->length, room);
  if (count == 0) source->fd = -1;
  if (count > 0) child->length += (size_t)count;
  return count > 0;
}

/* Waits for the process and not for the pipe, which a grandchild could hold open. */
static bool follow(pid_t process, int output, double seconds, cx_child *child) {
  struct pollfd source = {.fd = output, .events = POLLIN};
  double deadline = cx_seconds() + seconds;
  while (!has_ended(process, child)) {
    if (cx_seconds() > deadline) return false;
    read_some(&source, source.fd < 0 ? 1 : 20, child);
  }
  while (read_some(&source, 0, child) && cx_seconds() < deadline) continue;
  return true;
}

cx_status cx_child_run(cx_arena *arena, const cx_strings *arguments, double seconds,
                       cx_child *child) {
  char **list = cx_arena_take(arena, ((size_t)arguments->count + 1) * sizeof *list);
  if (!list || arena->failed) return cx_fail(CX_NO_MEMORY, "out of host memory");
  memcpy(list, arguments->at, (size_t)arguments->count * sizeof *list);
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return cx_fail(CX_FAILED, "%s", strerror(errno));
  pid_t process = 0;
  int error = spawn(list, ends[1], &process);
  close(ends[1]);
  child->length = 0;
  child->timed_out = !error && !follow(process, ends[0], seconds, child);
  close(ends[0]);
  if (child->timed_out) {
    kill(process, SIGKILL);
    follow(process, -1, 1, child); /* bounded too: one stuck in the kernel cannot be killed */
  }
  child->output[child->length] = '\0';
  return error ? cx_fail(CX_FAILED, "%s", strerror(error)) : CX_OK;
}

cx_strings cx_child_begin(cx_arena *arena, int count, char **arguments) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  cx_strings list = {0};
  for (int i = 0; i < count; i++) cx_strings_add(arena, &list, arguments[i]);
  return list;
}

void cx_child_end(int code) {
  fflush(stdout);
  _exit(code);
}
#endif
