/* Launching a module's kernel, and what the interpreter has counted for each name. */
#include "driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PARAMETER_BYTES = 4096, LAUNCH_NS = 2000 };

typedef struct {
  const gpu_function *function;
  uint64_t serial;
  unsigned grid[3], block[3], dynamic_shared;
  _Alignas(16) char arguments[MAX_PARAMETER_BYTES]; /* only as many are queued as are used */
} launch_job;

/* test/support/sim_kernels.lua repeats this layout. */
typedef struct {
  bool reversed, allow_unwritten;
  double max_steps; /* 0 for the usual */
} kernel_switches;
static kernel_switches steering;

typedef struct named_counters {
  struct named_counters *next;
  ptx_counters counters;
  char name[];
} named_counters;
static named_counters *counted;

ptx_counters *counters_named(const char *name) {
  named_counters **link = &counted;
  while (*link && strcmp((*link)->name, name) != 0) link = &(*link)->next;
  if (!*link) {
    *link = sim_alloc(1, sizeof **link + strlen(name) + 1);
    memcpy((*link)->name, name, strlen(name) + 1);
  }
  return &(*link)->counters;
}

void reset_kernel_counters(void) {
  for (named_counters *each = counted; each; each = each->next) each->counters = (ptx_counters){0};
}

void reset_kernel_switches(void) {
  steering = (kernel_switches){0};
}

SIM_EXPORT kernel_switches *simKernelControls(void) {
  return &steering;
}

/* Gives the entry after another, or the first after NULL; NULL at the end. */
SIM_EXPORT const void *simNextKernel(const named_counters *previous, const char **name,
                                     ptx_counters *counters) {
  LOCKED;
  const named_counters *next = previous ? previous->next : counted;
  if (!next) return NULL;
  *name = next->name;
  *counters = next->counters;
  return next;
}

static void report(const char *violation) {
  record_violation("a kernel", violation);
}

static void run_launch(const void *argument) {
  static const int statuses[] = {0, CU_ILLEGAL_ADDRESS, CU_MISALIGNED_ADDRESS, CU_LAUNCH_FAILED};
  const launch_job *job = argument;
  sim_context *context = running_context();
  if (context->poison || controls.skip_kernels) return;
  if (!function_lives(job->function, job->serial)) {
    report("its module has been unloaded");
    context->poison = CU_LAUNCH_FAILED;
    return;
  }
  ptx_launch launch = {.kernel = job->function->kernel,
                       .dynamic_shared = job->dynamic_shared,
                       .arguments = job->arguments,
                       .reversed = steering.reversed || sim_setting("SIM_REVERSE_BLOCKS", 0) != 0,
                       .allow_unwritten =
                           steering.allow_unwritten || sim_setting("SIM_ALLOW_UNWRITTEN", 0) != 0,
                       .max_steps = (uint64_t)(steering.max_steps != 0 ? steering.max_steps : 1e9),
                       .counters = job->function->counters,
                       .find_region = find_region,
                       .report = report};
  memcpy(launch.grid, job->grid, sizeof launch.grid);
  memcpy(launch.block, job->block, sizeof launch.block);
  context->poison = statuses[ptx_run(&launch)];
}

static const char *limit_passed(const launch_job *job) {
  const ptx_kernel *kernel = job->function->kernel;
  const unsigned *grid = job->grid, *block = job->block;
  for (int i = 0; i < 3; i++) {
    if (!grid[i] || !block[i]) return "the grid or the block is empty";
    if (grid[i] > (i ? MAX_GRID_HEIGHT : INT32_MAX)) return "the grid is past the device's limit";
    if (block[i] > (i < 2 ? MAX_BLOCK_THREADS : MAX_BLOCK_DEPTH))
      return "the block is past the device's limit";
    if (kernel->required_block[i] && block[i] != kernel->required_block[i])
      return "the block is not the one that the kernel requires";
  }
  unsigned threads = block[0] * block[1] * block[2];
  if (threads > MAX_BLOCK_THREADS) return "the block is past the device's limit";
  if (kernel->max_threads && threads > kernel->max_threads)
    return "the block is past the kernel's launch bounds";
  if (job->dynamic_shared > (unsigned)job->function->dynamic_shared_limit)
    return "the shared memory is past the function's limit";
  if (kernel->parameter_bytes > MAX_PARAMETER_BYTES) return "the parameters are past 4 KiB";
  return NULL;
}

/* Only this way of passing arguments says how large they are. */
static int take_buffer(launch_job *job, void *const *extra) {
  enum { BUFFER_POINTER = 1, BUFFER_SIZE = 2 };
  const void *given[3] = {0};
  for (; *extra; extra += 2) {
    if ((uintptr_t)extra[0] > BUFFER_SIZE) return misuse(CU_INVALID_VALUE, "unknown extra option");
    given[(uintptr_t)extra[0]] = extra[1];
  }
  if (!given[BUFFER_POINTER] || !given[BUFFER_SIZE])
    return misuse(CU_INVALID_VALUE, "the arguments need a buffer and its size");
  const ptx_kernel *kernel = job->function->kernel;
  size_t bytes = *(const size_t *)given[BUFFER_SIZE];
  if (bytes == kernel->parameter_bytes) {
    memcpy(job->arguments, given[BUFFER_POINTER], bytes);
    return 0;
  }
  char text[PTX_MESSAGE];
  (void)snprintf(text, sizeof text, "the arguments have %zu bytes, not the %zu of %s", bytes,
                 kernel->parameter_bytes, kernel->name);
  return misuse(CU_LAUNCH_OUT_OF_RESOURCES, text);
}

static int take_arguments(launch_job *job, void *const *pointers, void *const *extra) {
  if (pointers && extra) return misuse(CU_INVALID_VALUE, "the arguments are given twice");
  if (extra) return take_buffer(job, extra);
  const ptx_kernel *kernel = job->function->kernel;
  for (int i = 0; i < kernel->parameter_count; i++) {
    if (!pointers || !pointers[i]) return misuse(CU_INVALID_VALUE, "an argument is missing");
    memcpy(job->arguments + kernel->parameters[i].offset, pointers[i], kernel->parameters[i].bytes);
  }
  return 0;
}

SIM_EXPORT int cuLaunchKernel(const gpu_function *function, unsigned grid_x, unsigned grid_y,
                              unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,
                              unsigned dynamic_shared, void *handle, void **pointers,
                              void **extra) {
  if (sim_is_idle()) return 0;
  ENTER(NEEDS_CONTEXT);
  TRY(check_function(function));
  launch_job job = {function,
                    function->serial,
                    {grid_x, grid_y, grid_z},
                    {block_x, block_y, block_z},
                    dynamic_shared,
                    {0}};
  const char *fault = limit_passed(&job);
  if (fault) return misuse(CU_INVALID_VALUE, fault);
  TRY(take_arguments(&job, pointers, extra));
  size_t bytes = offsetof(launch_job, arguments) + function->kernel->parameter_bytes;
  return launch_work(handle, run_launch, &job, bytes, LAUNCH_NS);
}
