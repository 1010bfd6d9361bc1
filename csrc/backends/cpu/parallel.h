/* Sharing independent tasks among threads. Which thread takes a task never changes a result. */
#ifndef CX_BACKENDS_CPU_PARALLEL_H
#define CX_BACKENDS_CPU_PARALLEL_H

#include <stdint.h>

/* Moving an element in memory takes about as long as this many multiplications. */
enum { CX_MOVE_COST = 16 };

/* How many threads repay their waking, for work that takes as long as so many of a product's
 * multiplications. At most OMP_NUM_THREADS, or the processors that we may use. */
int cx_threads_for(double multiplications);

/* `thread` is below the count that was asked for, and no two running tasks share it. */
typedef void (*cx_task)(const void *argument, int64_t index, int thread);

/* Runs tasks 0 to count - 1. Within a task, or while another Lua state has the workers, this
 * thread runs them all. */
void cx_parallel_for(int threads, int64_t count, cx_task task, const void *argument);

#endif
