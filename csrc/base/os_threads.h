/* The operating system's threads, for work that the processors share. */
#ifndef CX_BASE_OS_THREADS_H
#define CX_BASE_OS_THREADS_H

/* How many processors this process may run on. */
int cx_processor_count(void);

/* Calls `work` on this thread, and on as many as `workers` others that can begin before that call
 * returns, which may be none. Then it waits for them. One thread at a time may be in here. */
void cx_run_with_workers(int workers, void (*work)(void *), void *argument);

#endif
