#include "loader/driver.h"

#include <string.h>

#include "base/os.h"
#include "base/os_files.h"
#include "base/path.h"
#include "loader/search/search.h"

enum {
  CUDA_ERROR_OUT_OF_MEMORY = 2,
  CUDA_ERROR_NOT_INITIALIZED = 3,
  CUDA_ERROR_STUB_LIBRARY = 34,
  CUDA_ERROR_NO_DEVICE = 100
};

static const cx_symbol functions[] = {
#define CX_DRIVER_FUNCTION(first, name, suffix, parameters)                                        \
  {"cu" #name #suffix, first, offsetof(cx_driver, name)},
#include "loader/driver_functions.h"
};

static const char *mapped_driver(cx_arena *arena) {
  return cx_mapped_library(arena, CX_WINDOWS ? CX_DRIVER_NAME : "libcuda.so");
}

const char *cx_driver_file(cx_arena *arena) {
  const char *file = mapped_driver(arena);
  if (file) return file;
  const char *damaged = NULL;
  cx_strings folders = cx_loader_folders(arena);
  for (int i = 0; i < folders.count; i++) {
    file = cx_path_join(arena, folders.at[i], CX_DRIVER_NAME);
    if (cx_kind_of_file(file) != CX_FILE) continue;
    /* Desktops also have a 32-bit driver, in a folder that ld.so.conf lists first. */
    cx_binary binary = {0};
    if (cx_binary_read(arena, file, &binary) == CX_OK) return file;
    if (!damaged && !binary.foreign) damaged = file;
  }
  if (damaged) return damaged;
  return cx_bare_name_is_safe(arena, CX_DRIVER_NAME) ? CX_DRIVER_NAME : NULL;
}

const char *cx_driver_alternative(cx_arena *arena, const char *path) {
  cx_strings folders = cx_loader_folders(arena);
  for (int i = 0; i < folders.count; i++) {
    const char *file = cx_path_join(arena, folders.at[i], CX_DRIVER_NAME);
    const char *resolved = cx_resolve(arena, file);
    cx_binary binary;
    if (strcmp(resolved, path) != 0 && !strstr(resolved, "/stubs/") &&
        cx_binary_read(arena, file, &binary) == CX_OK)
      return file;
  }
  return NULL;
}

/* The first function that this driver should have and lacks, or NULL. */
static const char *bind_functions(cx_driver *driver, cx_library *library) {
  unsigned (*get_version)(int *) =
      (unsigned (*)(int *))cx_library_function(library, "cuDriverGetVersion");
  if (!get_version) return "cuDriverGetVersion";
  if (get_version(&driver->version) != 0) driver->version = 0;
  int release = driver->version > functions[0].first ? driver->version : functions[0].first;
  return cx_bind(library, functions, CX_COUNT(functions), release, driver);
}

static cx_driver_state without_driver(cx_driver_state state) {
  if (CX_WINDOWS || cx_kind_of_file("/dev/nvidiactl") == CX_ABSENT) return state;
  cx_set_message("this machine has an NVIDIA GPU, but %s", cx_message());
  return state == CX_DRIVER_STUB ? CX_DRIVER_STUB_WITH_GPU : CX_DRIVER_BROKEN;
}

static cx_driver_state without_gpu(cx_arena *arena) {
  const char *visible = cx_environment(arena, "CUDA_VISIBLE_DEVICES");
  if (visible)
    cx_set_message("CUDA_VISIBLE_DEVICES is \"%s\", which leaves no GPU visible", visible);
  else
    cx_set_message("the NVIDIA driver reports no GPU");
  return visible ? CX_DRIVER_HIDDEN : CX_DRIVER_NO_GPU;
}

static cx_driver_state initialise(cx_arena *arena, cx_driver *driver) {
  unsigned status = driver->Init(0);
  /* Stubs before CUDA 11.1 answer -1. */
  if (status == CUDA_ERROR_STUB_LIBRARY || status == (unsigned)-1) {
    cx_set_message("%s is the CUDA toolkit's stub, not a driver", driver->path);
    return without_driver(CX_DRIVER_STUB);
  }
  if (status == CUDA_ERROR_NO_DEVICE) return without_gpu(arena);
  if (cx_driver_check(driver, status, "cuInit") != CX_OK ||
      CX_DRIVER(driver, DeviceGetCount, &driver->gpu_count) != CX_OK) {
    cx_set_message("the NVIDIA driver (%s) cannot be used: %s%s", driver->path, cx_message(),
                   status == CUDA_ERROR_NOT_INITIALIZED ? "; was CUDA used before a fork?" : "");
    return CX_DRIVER_BROKEN;
  }
  return driver->gpu_count > 0 ? CX_DRIVER_READY : without_gpu(arena);
}

cx_driver_state cx_driver_start(cx_arena *arena, cx_driver *driver) {
  *driver = (cx_driver){.forks = cx_fork_count()};
  const char *file = cx_driver_file(arena);
  if (cx_arena_status(arena) != CX_OK) return CX_DRIVER_BROKEN;
  cx_library *library = NULL;
  if (!file || cx_library_open(file, &library) != CX_OK) {
    if (!file || !cx_path_is_absolute(file)) {
      cx_set_message("no NVIDIA driver is installed (%s was not found)", CX_DRIVER_NAME);
      return without_driver(CX_DRIVER_ABSENT);
    }
    driver->path = cx_resolve(arena, file);
    cx_set_message("the NVIDIA driver (%s) cannot be loaded: %s", driver->path, cx_message());
    return CX_DRIVER_BROKEN;
  }
  const char *mapped = cx_path_is_absolute(file) ? file : mapped_driver(arena);
  driver->path = mapped ? cx_resolve(arena, mapped) : file;
  const char *missing = bind_functions(driver, library);
  if (!missing) return initialise(arena, driver);
  cx_set_message("the NVIDIA driver (%s) lacks %s: update it", driver->path, missing);
  return CX_DRIVER_BROKEN;
}

static cx_driver shared;

/* Only success is remembered, so that a transient failure can be tried again. */
static cx_status start_shared(void) {
  static cx_arena kept;
  cx_arena arena = {0};
  cx_driver driver;
  cx_driver_state state = cx_driver_start(&arena, &driver);
  cx_status status = cx_arena_status(&arena);
  if (status == CX_OK && state == CX_DRIVER_READY) {
    driver.path = cx_format(&kept, "%s", driver.path);
    status = cx_arena_status(&kept);
    if (status == CX_OK)
      shared = driver;
    else
      cx_arena_release(&kept);
  }
  cx_arena_release(&arena);
  bool unusable = state == CX_DRIVER_BROKEN || state == CX_DRIVER_STUB_WITH_GPU;
  return status == CX_OK && unusable ? CX_FAILED : status;
}

cx_status cx_driver_open(const cx_driver **driver) {
  cx_process_lock();
  cx_status status = shared.gpu_count ? cx_driver_check_fork(&shared) : start_shared();
  *driver = status == CX_OK && shared.gpu_count ? &shared : NULL;
  cx_process_unlock();
  return status;
}

cx_status cx_driver_check_fork(const cx_driver *driver) {
  if (driver->forks == cx_fork_count()) return CX_OK;
  return cx_fail(CX_FAILED, "CUDA was initialised before this process was forked, and cannot be "
                            "used in the child: fork before the first GPU call, or use threads");
}

cx_status cx_driver_describe(const cx_driver *driver, int ordinal, cx_gpu *gpu) {
  enum {
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76
  };
  int device = 0, major = 0, minor = 0;
  *gpu = (cx_gpu){0};
  CX_TRY(CX_DRIVER(driver, DeviceGet, &device, ordinal));
  CX_TRY(CX_DRIVER(driver, DeviceGetName, gpu->name, (int)sizeof gpu->name - 1, device));
  CX_TRY(CX_DRIVER(driver, DeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                   device));
  CX_TRY(CX_DRIVER(driver, DeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                   device));
  gpu->capability = major * 10 + minor;
  return CX_DRIVER(driver, DeviceTotalMem, &gpu->memory_bytes, device);
}

/* Errors in device code, after which the driver refuses all work in the process. */
static bool poisons_the_context(unsigned status) {
  enum {
    CUDA_ERROR_ECC_UNCORRECTABLE = 214,
    CUDA_ERROR_ILLEGAL_ADDRESS = 700,
    CUDA_ERROR_LAUNCH_TIMEOUT = 702,
    CUDA_ERROR_ASSERT = 710
  };
  enum { CUDA_ERROR_HARDWARE_STACK_ERROR = 714, CUDA_ERROR_LAUNCH_FAILED = 719 };
  return status == CUDA_ERROR_ECC_UNCORRECTABLE || status == CUDA_ERROR_ILLEGAL_ADDRESS ||
         status == CUDA_ERROR_LAUNCH_TIMEOUT || status == CUDA_ERROR_ASSERT ||
         (status >= CUDA_ERROR_HARDWARE_STACK_ERROR && status <= CUDA_ERROR_LAUNCH_FAILED);
}

cx_status cx_driver_failure(const cx_driver *driver, unsigned status, const char *function) {
  const char *name = NULL, *text = NULL;
  if (driver->GetErrorName(status, &name) != 0 || !name) name = "an unknown status";
  if (driver->GetErrorString(status, &text) != 0 || !text) text = "no description";
  return cx_fail(status == CUDA_ERROR_OUT_OF_MEMORY ? CX_NO_MEMORY : CX_FAILED,
                 "%s failed with %s (%u): %s%s", function, name, status, text,
                 poisons_the_context(status)
                     ? ". This poisons the GPU's context: the process must be restarted"
                     : "");
}
