#include "backends/cpu/parallel.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "backends/cpu/kernel.h"
#include "base/os_threads.h"

/* Some 40 microseconds. */
enum { MULTIPLICATIONS_PER_THREAD = 1 << 21 };

typedef struct {
  cx_task task;
  const void *argument;
  int64_t count;
  _Atomic int64_t next;
  atomic_int threads;
} loop;

static atomic_bool workers_taken;

static int most_threads(void) {
  static atomic_int most;
  if (most == 0) {
    const char *setting = getenv("OMP_NUM_THREADS");
    int64_t asked = setting ? strtol(setting, NULL, 10) : 0;
    int64_t processors = cx_max(cx_processor_count(), 1);
    most = (int)(asked > 0 ? cx_min(asked, processors) : processors);
  }
  return most;
}

int cx_threads_for(double multiplications) {
  double repaid = multiplications / MULTIPLICATIONS_PER_THREAD;
  if (repaid < 2 || workers_taken) return 1;
  return repaid < most_threads() ? (int)repaid : most_threads();
}

static void take_tasks(void *argument) {
  loop *shared = argument;
  int thread = shared->threads++;
  for (int64_t index = shared->next++; index < shared->count; index = shared->next++)
    shared->task(shared->argument, index, thread);
}

void cx_parallel_for(int threads, int64_t count, cx_task task, const void *argument) {
  int workers = (int)cx_min(threads, count) - 1;
  if (workers > 0 && !atomic_exchange(&workers_taken, true)) {
    loop shared = {.task = task, .argument = argument, .count = count};
    cx_run_with_workers(workers, take_tasks, &shared);
    workers_taken = false;
  } else {
    for (int64_t index = 0; index < count; index++) task(argument, index, 0);
  }
}
