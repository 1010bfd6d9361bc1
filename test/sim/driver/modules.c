/* Modules and their functions. Each belongs to the context in which it was loaded. */
#include "../images.h"
#include "driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct module {
  struct module *next;
  sim_context *context;
  ptx_module *code;
  int function_count;
  gpu_function functions[];
} module;

static module *modules;

static int number_after(const char *text, const char *words, int scale) {
  const char *found = strstr(text, words);
  return found ? (int)(strtod(found + strlen(words), NULL) * scale + 0.5) : 0;
}

/* An image for another driver or GPU is no misuse: trying it is a way to find out. */
static int check_fit(const char *image, char why[PTX_MESSAGE]) {
  int version = number_after(image, ".version ", 10), arch = number_after(image, ".target sm_", 1);
  int capability = current_context()->capability, driver = driver_version();
  if (!version || !arch)
    return misuse(CU_INVALID_IMAGE, "the image is not PTX or a simulated cubin");
  (void)snprintf(why, PTX_MESSAGE, "PTX %d.%d for sm_%d does not suit CUDA %d on sm_%d",
                 version / 10, version % 10, arch, driver, capability);
  if (!strncmp(image, SIM_CUBIN_MARK, strlen(SIM_CUBIN_MARK))) {
    if (arch / 10 != capability / 10 || arch > capability) return CU_NO_BINARY_FOR_GPU;
    return number_after(image, SIM_CUBIN_MARK, 1) / 1000 > driver / 1000 ? CU_INVALID_IMAGE : 0;
  }
  if (version > sim_ptx_version(driver))
    return driver < 11010 ? CU_INVALID_PTX : CU_UNSUPPORTED_PTX_VERSION;
  return arch > capability ? CU_INVALID_PTX : 0;
}

static int load(module **loaded, const char *image, char why[PTX_MESSAGE]) {
  static uint64_t latest_serial;
  if (!loaded || !image) return misuse(CU_INVALID_VALUE, "the module or the image is NULL");
  TRY(check_fit(image, why));
  ptx_module *code = ptx_load(image, why);
  if (!code) return misuse(CU_INVALID_PTX, why);
  size_t count = 0;
  for (const ptx_kernel *kernel = ptx_kernels(code); kernel; kernel = kernel->next) count++;
  module *added = sim_alloc(1, sizeof *added + count * sizeof *added->functions);
  *added = (module){.next = modules, .context = current_context(), .code = code};
  for (const ptx_kernel *kernel = ptx_kernels(code); kernel; kernel = kernel->next)
    added->functions[added->function_count++] = (gpu_function){
        kernel, added->context, ++latest_serial, PTX_MAX_STATIC_SHARED - (int)kernel->shared_bytes,
        counters_named(kernel->name)};
  *loaded = modules = added;
  tally(LIVE, "modules", 1);
  return 0;
}

SIM_EXPORT int cuModuleLoadData(module **loaded, const void *image) {
  ENTER(NEEDS_CONTEXT);
  char why[PTX_MESSAGE];
  return load(loaded, image, why);
}

SIM_EXPORT int cuModuleLoadDataEx(module **loaded, const void *image, unsigned count,
                                  const int *options, void **values) {
  enum { INFO_LOG = 3, INFO_LOG_BYTES, ERROR_LOG, ERROR_LOG_BYTES };
  ENTER(NEEDS_CONTEXT);
  if (count && (!options || !values)) return misuse(CU_INVALID_VALUE, "the options are NULL");
  char why[PTX_MESSAGE] = "";
  int status = load(loaded, image, why);
  for (unsigned size = 0; size < count; size++) {
    if (options[size] != INFO_LOG_BYTES && options[size] != ERROR_LOG_BYTES) continue;
    const char *text = status && options[size] == ERROR_LOG_BYTES ? why : "";
    size_t room = (unsigned)(uintptr_t)values[size];
    for (unsigned log = 0; room && log < count; log++) {
      if (options[log] != options[size] - 1) continue;
      (void)snprintf(values[log], room, "%s", text);
      values[size] = (void *)(uintptr_t)strlen(values[log]);
    }
  }
  return status;
}

static module **link_to(const module *wanted) {
  module **link = &modules;
  while (*link && *link != wanted) link = &(*link)->next;
  return link;
}

static int check_module(const module *wanted) {
  if (*link_to(wanted) && wanted->context == current_context()) return 0;
  return misuse(CU_INVALID_HANDLE, "not a live module of the current context");
}

static void unload(module **link) {
  module *gone = *link;
  *link = gone->next;
  ptx_unload(gone->code);
  free(gone);
  tally(LIVE, "modules", -1);
}

SIM_EXPORT int cuModuleUnload(module *loaded) {
  ENTER(NEEDS_CONTEXT | RELEASES);
  TRY(check_module(loaded));
  int status = finish_context(loaded->context);
  unload(link_to(loaded));
  return status;
}

void unload_modules(const sim_context *context) {
  for (module **link = &modules; *link;)
    if ((*link)->context == context)
      unload(link);
    else
      link = &(*link)->next;
}

SIM_EXPORT int cuModuleGetFunction(gpu_function **function, module *loaded, const char *name) {
  ENTER(NEEDS_CONTEXT);
  TRY(check_module(loaded));
  if (!function || !name) return misuse(CU_INVALID_VALUE, "the function or the name is NULL");
  for (int i = 0; i < loaded->function_count; i++) {
    if (strcmp(loaded->functions[i].kernel->name, name) != 0) continue;
    *function = &loaded->functions[i];
    return 0;
  }
  return CU_NOT_FOUND;
}

static bool is_loaded(const gpu_function *function) {
  for (const module *each = modules; each; each = each->next) {
    size_t offset = (uintptr_t)function - (uintptr_t)each->functions;
    if (offset < (size_t)each->function_count * sizeof *function) return true;
  }
  return false;
}

bool function_lives(const gpu_function *function, uint64_t serial) {
  return is_loaded(function) && function->serial == serial;
}

int check_function(const gpu_function *function) {
  if (is_loaded(function) && function->context == current_context()) return 0;
  return misuse(CU_INVALID_HANDLE, "not a live function of the current context");
}

enum {
  MAX_THREADS_PER_BLOCK,
  SHARED_SIZE_BYTES,
  LOCAL_SIZE_BYTES = 3,
  NUM_REGS,
  BINARY_VERSION = 6,
  MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
  PREFERRED_SHARED_MEMORY_CARVEOUT
};

/* PTX does not say how many registers a kernel will need, so that answer is invented. */
SIM_EXPORT int cuFuncGetAttribute(int *value, int attribute, const gpu_function *function) {
  ENTER(NEEDS_CONTEXT);
  TRY(check_function(function));
  const ptx_kernel *kernel = function->kernel;
  const int known[][2] = {
      {MAX_THREADS_PER_BLOCK, kernel->max_threads ? (int)kernel->max_threads : MAX_BLOCK_THREADS},
      {SHARED_SIZE_BYTES, (int)kernel->shared_bytes},
      {LOCAL_SIZE_BYTES, (int)kernel->local_bytes},
      {NUM_REGS, 32},
      {BINARY_VERSION, function->context->capability},
      {MAX_DYNAMIC_SHARED_SIZE_BYTES, function->dynamic_shared_limit}};
  for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
    if (known[i][0] != attribute) continue;
    *value = known[i][1];
    return 0;
  }
  return misuse(CU_INVALID_VALUE, "the attribute is not simulated");
}

SIM_EXPORT int cuFuncSetAttribute(gpu_function *function, int attribute, int value) {
  ENTER(NEEDS_CONTEXT);
  TRY(needs_version(9000));
  TRY(check_function(function));
  if (attribute == PREFERRED_SHARED_MEMORY_CARVEOUT && value >= -1 && value <= 100) return 0;
  if (attribute != MAX_DYNAMIC_SHARED_SIZE_BYTES)
    return misuse(CU_INVALID_VALUE, "the attribute cannot be set to that");
  int limit = shared_memory_limit(function->context->capability);
  if (value < 0 || value > limit - (int)function->kernel->shared_bytes)
    return misuse(CU_INVALID_VALUE, "more shared memory than the GPU has");
  function->dynamic_shared_limit = value;
  return 0;
}

SIM_EXPORT int cuFuncGetParamInfo(const gpu_function *function, size_t index, size_t *offset,
                                  size_t *bytes) {
  ENTER(NEEDS_CONTEXT);
  TRY(needs_version(12040));
  TRY(check_function(function));
  if (index >= (size_t)function->kernel->parameter_count) return CU_INVALID_VALUE;
  *offset = function->kernel->parameters[index].offset;
  if (bytes) *bytes = function->kernel->parameters[index].bytes;
  return 0;
}
