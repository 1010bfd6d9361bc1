/* All that the simulator needs from the operating system. */
#ifndef SIM_OS_H
#define SIM_OS_H

#include <stdbool.h>
#include <stddef.h>

#ifdef _WIN32
#define SIM_EXPORT __declspec(dllexport)
#define SIM_DRIVER_FILE "nvcuda.dll"
#else
#define SIM_EXPORT __attribute__((visibility("default")))
#define SIM_DRIVER_FILE "libcuda.so.1"
#endif

#define SIM_PRINTF(position) __attribute__((format(__printf__, position, (position) + 1)))

/* One lock for each library; a thread may take it again while holding it. */
void sim_lock(void);
void sim_unlock(void);

/* Addresses that nothing else will be given, and that fault when touched. */
void *sim_reserve(size_t bytes);
void sim_unreserve(void *start, size_t bytes);

void *sim_open_library(const char *name);
void *sim_find_symbol(void *library, const char *name);
void sim_after_fork(void (*in_child)(void));

/* Zeroed memory for the simulator's own use. Running out ends the test. */
void *sim_alloc(size_t count, size_t size);
void *sim_copy(const void *from, size_t bytes);

/* The environment variable as a number, or the fallback when it is unset or empty. */
double sim_setting(const char *name, double fallback);
/* Under SIM_IDLE, the calls that a layer repeats return at once. */
bool sim_is_idle(void);

#endif
