#include "os.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local int lock_depth;

#ifdef _WIN32
#include <windows.h>

static SRWLOCK lock = SRWLOCK_INIT;

void sim_lock(void) {
  if (lock_depth++ == 0) AcquireSRWLockExclusive(&lock);
}

void sim_unlock(void) {
  if (--lock_depth == 0) ReleaseSRWLockExclusive(&lock);
}

void *sim_reserve(size_t bytes) {
  return VirtualAlloc(NULL, bytes, MEM_RESERVE, PAGE_NOACCESS);
}

void sim_unreserve(void *start, size_t bytes) {
  (void)bytes;
  VirtualFree(start, 0, MEM_RELEASE);
}

void *sim_open_library(const char *name) {
  return LoadLibraryA(name);
}

void *sim_find_symbol(void *library, const char *name) {
  return (void *)GetProcAddress(library, name);
}

void sim_after_fork(void (*in_child)(void)) {
  (void)in_child;
}

#else
#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void sim_lock(void) {
  if (lock_depth++ == 0) pthread_mutex_lock(&lock);
}

void sim_unlock(void) {
  if (--lock_depth == 0) pthread_mutex_unlock(&lock);
}

void *sim_reserve(size_t bytes) {
  void *start = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return start == MAP_FAILED ? NULL : start;
}

void sim_unreserve(void *start, size_t bytes) {
  munmap(start, bytes);
}

void *sim_open_library(const char *name) {
  return dlopen(name, RTLD_NOW | RTLD_LOCAL);
}

void *sim_find_symbol(void *library, const char *name) {
  return dlsym(library, name);
}

void sim_after_fork(void (*in_child)(void)) {
  pthread_atfork(sim_lock, sim_unlock, sim_unlock);
  pthread_atfork(NULL, NULL, in_child);
}
#endif

void *sim_alloc(size_t count, size_t size) {
  void *memory = calloc(count ? count : 1, size ? size : 1);
  if (memory) return memory;
  (void)fputs("simulator: out of host memory\n", stderr);
  abort();
}

void *sim_copy(const void *from, size_t bytes) {
  void *to = sim_alloc(1, bytes);
  return bytes ? memcpy(to, from, bytes) : to;
}

double sim_setting(const char *name, double fallback) {
  const char *text = getenv(name);
  return text && *text ? strtod(text, NULL) : fallback;
}

bool sim_is_idle(void) {
  static atomic_int idle = -1;
  if (idle < 0) idle = sim_setting("SIM_IDLE", 0) != 0;
  return idle;
}
