#ifndef _WIN32
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT: the C library's own switch */
#endif
#include "base/os.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/os_files.h"

static pthread_mutex_t process_lock, memory_lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned forks;
static char own_file[PATH_MAX];

static void create_lock(void) {
  pthread_mutexattr_t recursive;
  pthread_mutexattr_init(&recursive);
  pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
  pthread_mutex_init(&process_lock, &recursive);
  pthread_mutexattr_destroy(&recursive);
}

/* The thread that held the lock does not exist in the child. */
static void after_fork(void) {
  forks++;
  create_lock();
  cx_memory_unlock();
}

/* Our own path may be relative, so it is resolved before the program can change folder. */
__attribute__((constructor)) static void start(void) {
  create_lock();
  pthread_atfork(cx_memory_lock, cx_memory_unlock, after_fork);
  Dl_info info;
  bool named = dladdr(own_file, &info) && info.dli_fname && strchr(info.dli_fname, '/');
  if (!realpath(named ? info.dli_fname : "/proc/self/exe", own_file)) own_file[0] = '\0';
}

cx_status cx_library_open(const char *path, cx_library **library) {
  *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (*library) return CX_OK;
  const char *reason = dlerror();
  return cx_fail(CX_FAILED, "%s", reason ? reason : "the system loader gave no reason");
}

cx_function cx_library_function(cx_library *library, const char *name) {
  void *symbol = dlsym(library ? (void *)library : RTLD_DEFAULT, name);
  cx_function function;
  memcpy(&function, &symbol, sizeof function);
  return function;
}

typedef struct {
  cx_arena *arena;
  cx_strings files;
} file_collector;

static int collect_file(struct dl_phdr_info *info, size_t size, void *state) {
  (void)size;
  file_collector *collector = state;
  if (info->dlpi_name && strchr(info->dlpi_name, '/'))
    cx_strings_add(collector->arena, &collector->files,
                   cx_format(collector->arena, "%s", info->dlpi_name));
  return 0;
}

cx_strings cx_mapped_files(cx_arena *arena) {
  file_collector collector = {.arena = arena};
  cx_process_lock(); /* so that TSan, which cannot see the loader's lock, knows the order */
  dl_iterate_phdr(collect_file, &collector);
  cx_process_unlock();
  return collector.files;
}

const char *cx_own_file(cx_arena *arena) {
  (void)arena;
  return own_file[0] ? own_file : NULL;
}

void cx_process_lock(void) {
  pthread_mutex_lock(&process_lock);
}

void cx_process_unlock(void) {
  pthread_mutex_unlock(&process_lock);
}

void cx_memory_lock(void) {
  pthread_mutex_lock(&memory_lock);
}

void cx_memory_unlock(void) {
  pthread_mutex_unlock(&memory_lock);
}

double cx_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

unsigned cx_fork_count(void) {
  return forks;
}

const char *cx_environment(cx_arena *arena, const char *name) {
  const char *value = getenv(name);
  return value ? cx_format(arena, "%s", value) : NULL;
}

cx_strings cx_environment_from(cx_arena *arena, const char *prefix) {
  cx_strings found = {0};
  for (char **entry = environ; entry && *entry; entry++)
    if (cx_starts_with(*entry, prefix))
      cx_strings_add(arena, &found, cx_format(arena, "%s", *entry));
  return found;
}

const char *cx_boot_mark(cx_arena *arena) {
  char host[256] = "";
  gethostname(host, sizeof host - 1);
  size_t bytes;
  const char *boot = cx_file_read(arena, "/proc/sys/kernel/random/boot_id", 64, false, &bytes);
  return cx_format(arena, "%s %s", host, boot ? boot : "");
}

bool cx_output_is_terminal(void) {
  const char *kind = getenv("TERM");
  return isatty(STDOUT_FILENO) && !(kind && strcmp(kind, "dumb") == 0);
}
#endif
