/* Handles: each belongs to the context in which it was made, and queues work on one stream. */
#include "sim.h"

const char sim_handle_kind[] = "handles";

int cudnnCreate(sim_handle **created) {
  SIM_REQUIRE(created, "nowhere to put the handle");
  *created = NULL;
  SIM_ENTER();
  const sim_services *driver = sim_driver();
  if (!driver || driver->gone()) return SIM_NOT_INITIALIZED;
  sim_context *context = driver->current_context();
  if (!context) return sim_misuse(SIM_NOT_INITIALIZED, "no context is current");
  int capability = driver->capability(context);
  int oldest = sim_version() >= 911 ? 75 : sim_version() >= 809 ? 50 : 30;
  if (capability < oldest) return SIM_ARCH_MISMATCH;
  if (driver->forbid_capture()) return SIM_INTERNAL_ERROR;
  sim_handle *handle = *created = sim_new(sim_handle_kind, sizeof *handle);
  handle->context = context;
  handle->capability = capability;
  return 0;
}

int cudnnDestroy(sim_handle *handle) {
  SIM_TRY(sim_enter(__func__, true));
  if (!handle) return 0;
  SIM_TRY(sim_check(handle, sim_handle_kind));
  const sim_services *driver = sim_driver();
  if (driver->current_context() == handle->context)
    (void)driver->synchronize();
  else if (!driver->gone())
    (void)sim_misuse(SIM_BAD_PARAM, "the handle's context is not current");
  sim_delete(handle);
  return 0;
}

int sim_check_handle(const sim_handle *handle) {
  SIM_TRY(sim_check(handle, sim_handle_kind));
  if (sim_driver()->current_context() == handle->context) return 0;
  if (sim_driver()->gone()) return SIM_EXECUTION_FAILED;
  return sim_misuse(SIM_EXECUTION_FAILED, "the handle's context is not current");
}

int sim_enter_with(const char *function, const sim_handle *handle) {
  SIM_TRY(sim_enter(function, false));
  return sim_check_handle(handle);
}

int cudnnSetStream(sim_handle *handle, void *stream) {
  SIM_ENTER_UNLESS_IDLE(handle);
  SIM_REQUIRE(sim_driver()->has_stream(stream), "not a live stream of the handle's context");
  handle->stream = stream;
  return 0;
}

int cudnnGetStream(const sim_handle *handle, void **stream) {
  SIM_ENTER();
  SIM_TRY(sim_check(handle, sim_handle_kind));
  *stream = handle->stream;
  return 0;
}

int sim_launch_costing(const sim_handle *handle, sim_kernel *kernel, const void *job, size_t bytes,
                       double cost_ns) {
  if (!sim_driver()->launch(handle->stream, kernel, job, bytes, cost_ns)) return 0;
  (void)sim_unsupported("the driver refused to launch the kernel");
  return SIM_EXECUTION_FAILED;
}

int sim_launch(const sim_handle *handle, sim_kernel *kernel, const void *job, size_t bytes) {
  return sim_launch_costing(handle, kernel, job, bytes, SIM_KERNEL_NS);
}

bool sim_reduces_float(int capability, int math) {
  if (math == SIM_CONVERTING_MATH && capability >= 70) return true;
  return sim_version() >= 800 && capability >= 80 && math != SIM_FMA_MATH &&
         sim_setting("NVIDIA_TF32_OVERRIDE", 1) != 0;
}

int sim_check_math(int math) {
  int last = sim_version() < 800 ? SIM_CONVERTING_MATH : SIM_FMA_MATH;
  SIM_REQUIRE(math >= 0 && math <= last, "unknown math type %d", math);
  return 0;
}
