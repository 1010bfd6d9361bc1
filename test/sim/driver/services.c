/* The driver as the simulated libraries see it. */
#include "driver.h"

static void count_live(const char *kind, int64_t change) {
  tally(LIVE, kind, change);
}

static void count(const char *total) {
  tally(TOTALS, total, 1);
}

static sim_rule rule(int family, int method) {
  return method < SIM_METHODS ? controls.rules[family][method] : (sim_rule){0};
}

static bool plans_for_real(void) {
  return controls.real_planning || sim_setting("SIM_REAL_PLANNING", 0) != 0;
}

static void record(const sim_convolution_record *convolution) {
  LOCKED;
  controls.last = *convolution;
  tally(TOTALS, "convolutions", 1);
  if (!convolution->deterministic) tally(TOTALS, "nondeterministic", 1);
  if (convolution->reduced_precision) tally(TOTALS, "reducedPrecision", 1);
}

static sim_context *live_context(void) {
  LOCKED;
  sim_context *context = current_context();
  return context && context->retains ? context : NULL;
}

static int capability(const sim_context *context) {
  return context->capability;
}

static bool has_stream(void *handle) {
  LOCKED;
  return find_stream(handle) != NULL;
}

int launch_work(void *handle, sim_kernel *kernel, const void *job, size_t bytes, double cost_ns) {
  LOCKED;
  stream *queue = NULL;
  TRY(use_stream(handle, &queue));
  TRY(queue->context->poison);
  tally(TOTALS, "kernels", 1);
  if (!queue->capture.active) cost_ns += SIM_EXTRA_NS(rule(SIM_EXTRA, SIM_PLAIN_LAUNCH));
  submit(queue, kernel, job, bytes, cost_ns);
  return 0;
}

SIM_EXPORT const sim_services *simServices(void) {
  static const sim_services services = {
      .enter = count_call,
      .count_live = count_live,
      .count = count,
      .violation = record_violation,
      .rule = rule,
      .plans_for_real = plans_for_real,
      .record = record,
      .current_context = live_context,
      .gone = driver_gone,
      .capability = capability,
      .has_stream = has_stream,
      .forbid_capture = forbid_capture,
      .synchronize = synchronize_context,
      .launch = launch_work,
      .range_fault = range_fault,
      .bytes = device_bytes,
      .written = written_bytes,
  };
  return &services;
}
