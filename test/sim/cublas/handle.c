/* Handles: each belongs to the context in which it was made, and queues work on one stream. */
#include "cublas.h"

#include <stdio.h>
#include <stdlib.h>

static _Thread_local const char *current_call = "";
static blas_handle *handles;

int misuse(int status, const char *subject, const char *text) {
  char line[200];
  (void)snprintf(line, sizeof line, "%s%s", subject, text);
  sim_driver()->violation(current_call, line);
  return status;
}

static int enter(const char *function, bool releases) {
  static const int statuses[] = {CUBLAS_ALLOC_FAILED, CUBLAS_NOT_SUPPORTED, CUBLAS_INVALID_VALUE,
                                 CUBLAS_INTERNAL_ERROR, CUBLAS_EXECUTION_FAILED};
  current_call = function;
  if (!sim_driver()) return CUBLAS_NOT_INITIALIZED;
  int fault = sim_driver()->enter(function, releases);
  return fault < 0 ? statuses[-fault - 1] : fault;
}

/* Whether the handle is live. */
static bool find(const blas_handle *handle, bool removes) {
  sim_lock();
  blas_handle **link = &handles;
  while (*link && *link != handle) link = &(*link)->next;
  bool found = *link != NULL;
  if (found && removes) *link = (*link)->next;
  sim_unlock();
  return found;
}

int enter_with(const char *function, const blas_handle *handle) {
  TRY(enter(function, false));
  if (!handle || !find(handle, false))
    return misuse(CUBLAS_NOT_INITIALIZED, "", "not a live handle");
  if (sim_driver()->current_context() == handle->context) return 0;
  if (sim_driver()->gone()) return CUBLAS_EXECUTION_FAILED;
  return misuse(CUBLAS_EXECUTION_FAILED, "", "the handle's context is not current");
}

SIM_EXPORT int cublasCreate_v2(blas_handle **created) {
  TRY(enter(__func__, false));
  REQUIRE(created, "nowhere to put the handle");
  const sim_services *driver = sim_driver();
  if (driver->gone()) return CUBLAS_NOT_INITIALIZED;
  sim_context *context = driver->current_context();
  if (!context) return misuse(CUBLAS_NOT_INITIALIZED, "", "no context is current");
  if (driver->forbid_capture()) return CUBLAS_NOT_INITIALIZED;
  sim_lock();
  *created = handles =
      sim_copy(&(blas_handle){.next = handles, .context = context}, sizeof *handles);
  sim_unlock();
  driver->count_live("blasHandles", 1);
  return 0;
}

SIM_EXPORT int cublasDestroy_v2(blas_handle *handle) {
  TRY(enter(__func__, true));
  if (!find(handle, true)) return misuse(CUBLAS_NOT_INITIALIZED, "", "not a live handle");
  const sim_services *driver = sim_driver();
  if (driver->current_context() == handle->context)
    (void)driver->synchronize();
  else if (!driver->gone())
    (void)misuse(0, "", "the handle's context is not current");
  free(handle);
  driver->count_live("blasHandles", -1);
  return 0;
}

/* This discards the workspace. */
SIM_EXPORT int cublasSetStream_v2(blas_handle *handle, void *stream) {
  if (sim_is_idle()) return 0;
  TRY(enter_with(__func__, handle));
  REQUIRE(sim_driver()->has_stream(stream), "not a live stream of the handle's context");
  handle->stream = stream;
  handle->workspace = NULL;
  return 0;
}

SIM_EXPORT int cublasGetStream_v2(const blas_handle *handle, void **stream) {
  TRY(enter_with(__func__, handle));
  *stream = handle->stream;
  return 0;
}

SIM_EXPORT int cublasSetPointerMode_v2(const blas_handle *handle, int mode) {
  TRY(enter_with(__func__, handle));
  REQUIRE(mode == 0, "only scalars on the host are simulated");
  return 0;
}

static int reported_version(void) {
  int major = release_version / 1000, minor = release_version % 1000 / 10;
  return (int)sim_setting("SIM_CUBLAS_VERSION", major * (major < 11 ? 1000 : 10000) + minor * 100);
}

SIM_EXPORT int cublasGetVersion_v2(const blas_handle *handle, int *version) {
  if (handle || release_version < 11000) TRY(enter_with(__func__, handle));
  *version = reported_version();
  return 0;
}

SIM_EXPORT int cublasGetProperty(int property, int *value) {
  int version = reported_version(), scale = release_version < 11000 ? 1000 : 10000;
  const int parts[] = {version / scale, version % scale / 100, version % 100};
  if (property < 0 || property > 2) return CUBLAS_INVALID_VALUE;
  *value = parts[property];
  return 0;
}

/* Looking one of these up without its _v2 succeeds, and gives the interface without handles. */
#define SUPERSEDED(name)                                                                           \
  SIM_EXPORT int name(void) {                                                                      \
    TRY(enter(__func__, false));                                                                   \
    return misuse(CUBLAS_NOT_SUPPORTED, "", "this is the old interface: call " #name "_v2");       \
  }
SUPERSEDED(cublasSgemm)
SUPERSEDED(cublasDgemm)
SUPERSEDED(cublasSgemv)
SUPERSEDED(cublasDgemv)
SUPERSEDED(cublasSger)
SUPERSEDED(cublasDger)
SUPERSEDED(cublasGetVersion)
