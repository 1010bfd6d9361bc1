#ifndef _WIN32
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT: the C library's own switch */
#endif
#include "base/os_threads.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "base/os.h"

enum { STACK_BYTES = 2 << 20 };

/* Workers start when first wanted, sleep between jobs, and last as long as the process. */
static struct {
  pthread_mutex_t lock;
  pthread_cond_t posted, finished;
  void (*work)(void *);
  void *argument;
  int started, wanted, running;
  unsigned generation; /* one more than the fork count that the rest belongs to */
} pool;

int cx_processor_count(void) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return (int)sysconf(_SC_NPROCESSORS_ONLN);
}

static void *serve(void *unused) {
  pthread_mutex_lock(&pool.lock);
  for (;;) {
    while (pool.wanted == 0) pthread_cond_wait(&pool.posted, &pool.lock);
    pool.wanted--;
    pool.running++;
    pthread_mutex_unlock(&pool.lock);
    pool.work(pool.argument);
    pthread_mutex_lock(&pool.lock);
    if (--pool.running == 0) pthread_cond_signal(&pool.finished);
  }
  return unused;
}

/* Signals are left to the program's own threads. */
static bool start_worker(void) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t thread;
  pthread_sigmask(SIG_SETMASK, &all, &before);
  bool started = pthread_create(&thread, &attributes, serve, NULL) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_attr_destroy(&attributes);
  return started;
}

/* The child of a fork has none of its parent's workers. */
static void open_pool(void) {
  if (pool.generation == cx_fork_count() + 1) return;
  pool.generation = cx_fork_count() + 1;
  pool.started = pool.wanted = pool.running = 0;
  pthread_mutex_init(&pool.lock, NULL);
  pthread_cond_init(&pool.posted, NULL);
  pthread_cond_init(&pool.finished, NULL);
}

void cx_run_with_workers(int workers, void (*work)(void *), void *argument) {
  open_pool();
  while (pool.started < workers && start_worker()) pool.started++;
  pthread_mutex_lock(&pool.lock);
  pool.work = work;
  pool.argument = argument;
  pool.wanted = workers;
  pthread_mutex_unlock(&pool.lock);
  for (int i = 0; i < workers; i++) pthread_cond_signal(&pool.posted);
  work(argument);
  pthread_mutex_lock(&pool.lock);
  pool.wanted = 0;
  while (pool.running > 0) pthread_cond_wait(&pool.finished, &pool.lock);
  pthread_mutex_unlock(&pool.lock);
}
#endif
