/* What the simulated driver offers the simulated libraries. The driver owns all shared state. */
#ifndef SIM_SERVICES_H
#define SIM_SERVICES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Injected failures; each library has its own status for them. A positive fault is a status. */
enum {
  SIM_FAULT_MEMORY = -1,
  SIM_FAULT_UNSUPPORTED = -2,
  SIM_FAULT_ARGUMENT = -3,
  SIM_FAULT_INTERNAL = -4,
  SIM_FAULT_EXECUTION = -5,
};

/* The ways to convolve: a legacy algorithm of one pass, or an engine of the graph API. */
enum { SIM_FORWARD, SIM_BACKWARD_DATA, SIM_BACKWARD_FILTER, SIM_ENGINE, SIM_EXTRA, SIM_FAMILIES };
enum { SIM_METHODS = 128 };
/* The members of SIM_EXTRA, whose cost is in microseconds and adds to the usual. */
enum {

  SIM_PLAIN_LAUNCH,

  SIM_IDLE_LAUNCH
};

#define SIM_EXTRA_NS(rule) ((rule).cost * 1000)

/* What a test has decreed for one algorithm or engine. */
typedef struct {
  int planning_fault, running_fault;
  double cost; /* replaces the usual relative cost, unless 0 */
} sim_rule;

/* The latest convolution. test/support/sim.lua repeats this layout and the one above. */
typedef struct {
  int pass, algorithm, engine, knob, math;
  bool reduced_precision, deterministic, fused, channels_last;
  size_t workspace;
} sim_convolution_record;

typedef struct sim_context sim_context;
typedef void sim_kernel(const void *job);

typedef struct {
  /* Counts a call and gives its injected fault, or 0. Names must live for ever. */
  int (*enter)(const char *function, bool releases);
  void (*count_live)(const char *kind, int64_t change);
  void (*count)(const char *total);
  void (*violation)(const char *function, const char *text);
  sim_rule (*rule)(int family, int method);
  bool (*plans_for_real)(void);
  void (*record)(const sim_convolution_record *convolution);

  sim_context *(*current_context)(void);
  bool (*gone)(void);                            /* shut down, or left behind by fork */
  int (*capability)(const sim_context *context); /* 86 for 8.6 */
  bool (*has_stream)(void *stream);

  /* These three give the driver's status. */
  int (*forbid_capture)(void);
  int (*synchronize)(void);
  int (*launch)(void *stream, sim_kernel *kernel, const void *job, size_t bytes, double cost_ns);

  /* NULL when the range lies in one allocation of the current context, else what is wrong. */
  const char *(*range_fault)(const void *address, size_t bytes);
  /* For kernels: the bytes behind a device range. NULL, with the context poisoned, if it is gone.
   */
  void *(*bytes)(const void *address, size_t bytes);
  /* After that: whether each byte from the address on has been written. Writers keep it true. */
  bool *(*written)(const void *address);
} sim_services;

/* client.c: NULL where the driver is not the simulated one. */
const sim_services *sim_driver(void);

#endif
