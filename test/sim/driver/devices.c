/* Initialisation, the GPUs that the environment describes, and the checks before every call. */
#include "driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

sim_context gpus[MAX_GPUS];
int gpu_count;
static bool initialised, forked;

int driver_version(void) {
  return (int)sim_setting("SIM_DRIVER_VERSION", 13010);
}

size_t gpu_memory(void) {
  return (size_t)sim_setting("SIM_GPU_MEMORY", 16.0 * (1 << 30));
}

int needs_version(int first) {
  if (driver_version() >= first) return 0;
  return misuse(CU_NOT_SUPPORTED, "a driver of this version does not have the function");
}

bool driver_gone(void) {
  LOCKED;
  return forked || controls.shut_down;
}

static int fault_status(int fault) {
  static const int statuses[] = {CU_OUT_OF_MEMORY, CU_NOT_SUPPORTED, CU_INVALID_VALUE, CU_UNKNOWN,
                                 CU_ILLEGAL_ADDRESS};
  return fault < 0 ? statuses[-fault - 1] : fault;
}

int begin_call(const char *function, int needs) {
  TRY(fault_status(count_call(function, needs & RELEASES)));
  if (!(needs & NEEDS_INIT)) return 0;
  if (controls.shut_down) return CU_DEINITIALIZED;
  if (!initialised || forked) return CU_NOT_INITIALIZED;
  if ((needs & NEEDS_CONTEXT) != NEEDS_CONTEXT) return 0;
  const sim_context *context = current_context();
  if (!context) return misuse(CU_INVALID_CONTEXT, "no context is current");
  if (!context->retains) return misuse(CU_CONTEXT_IS_DESTROYED, "the context was released");
  return needs & RELEASES ? 0 : context->poison;
}

/* The list's entry for a GPU; the last one stands for all after it. */
static int capability_of(int physical) {
  const char *list = getenv("SIM_GPU_CAPABILITY");
  if (!list || !*list) return 90;
  for (; physical > 0 && strchr(list, ','); physical--) list = strchr(list, ',') + 1;
  char *end = NULL;
  long major = strtol(list, &end, 10);
  return (int)(major * 10 + (*end == '.' ? strtol(end + 1, NULL, 10) : 0));
}

static void add_gpu(int physical) {
  if (gpu_count == MAX_GPUS) return;
  sim_context *gpu = &gpus[gpu_count];
  *gpu = (sim_context){.ordinal = gpu_count++, .capability = capability_of(physical)};
  gpu->null_stream.context = gpu;
}

/* The visible list ends at its first entry that is not a GPU's index. */
static void find_gpus(void) {
  int installed = (int)sim_setting("SIM_GPUS", 2);
  const char *visible = getenv("CUDA_VISIBLE_DEVICES");
  for (int i = 0; !visible && i < installed; i++) add_gpu(i);
  while (visible) {
    char *end = NULL;
    long physical = strtol(visible, &end, 10);
    if (end == visible || physical < 0 || physical >= installed) return;
    add_gpu((int)physical);
    visible = *end == ',' ? end + 1 : NULL;
  }
}

static void note_fork(void) {
  forked = true;
}

static void shut_down(void) {
  LOCKED;
  controls.shut_down = true;
  fail_if_violated();
}

SIM_EXPORT int cuInit(unsigned flags) {
  ENTER(ANY_TIME);
  if (flags) return misuse(CU_INVALID_VALUE, "the flags must be 0");
  if (forked) return CU_NOT_INITIALIZED;
  if (initialised) return controls.shut_down ? CU_DEINITIALIZED : 0;
  TRY((int)sim_setting("SIM_INIT_STATUS", 0));
  find_gpus();
  if (!gpu_count) return CU_NO_DEVICE;
  initialised = true;
  sim_after_fork(note_fork);
  return atexit(shut_down) ? CU_UNKNOWN : 0;
}

SIM_EXPORT int cuDriverGetVersion(int *version) {
  ENTER(ANY_TIME);
  *version = driver_version();
  return 0;
}

SIM_EXPORT int cuDeviceGetCount(int *count) {
  ENTER(NEEDS_INIT);
  *count = gpu_count;
  return 0;
}

int check_device(int device) {
  return device >= 0 && device < gpu_count ? 0 : CU_INVALID_DEVICE;
}

SIM_EXPORT int cuDeviceGet(int *device, int ordinal) {
  ENTER(NEEDS_INIT);
  TRY(check_device(ordinal));
  *device = ordinal;
  return 0;
}

SIM_EXPORT int cuDeviceGetName(char *name, int capacity, int device) {
  ENTER(NEEDS_INIT);
  TRY(check_device(device));
  if (capacity <= 0) return misuse(CU_INVALID_VALUE, "no room for the name");
  const char *chosen = getenv("SIM_GPU_NAME");
  (void)snprintf(name, (size_t)capacity, "%s", chosen && *chosen ? chosen : "Simulated GPU");
  return 0;
}

SIM_EXPORT int cuDeviceTotalMem_v2(size_t *bytes, int device) {
  ENTER(NEEDS_INIT);
  TRY(check_device(device));
  *bytes = gpu_memory();
  return 0;
}
