/* Entering a call, refusing one, and the life of objects. */
#include "sim.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static _Thread_local const char *current_call = "";
static _Thread_local char last_error[256];

void *sim_real(const char *name) {
  static void *_Atomic library;
  if (!sim_release.real_library) return NULL;
  if (!library) library = sim_open_library(sim_release.real_library);
  void *function = library ? sim_find_symbol(library, name) : NULL;
  if (function) return function;
  (void)fprintf(stderr, "simulator: cannot get %s from %s\n", name, sim_release.real_library);
  abort();
}

int sim_real_status(const char *function, int status) {
  if (!status) return 0;
  char why[200] = "";
  if (sim_version() >= 900)
    ((void (*)(char *, size_t))sim_real("cudnnGetLastErrorString"))(why, sizeof why);
  bool unsupported = sim_version() < 900 ? status == SIM_NOT_SUPPORTED : status / 1000 == 3;
  if (!unsupported) return sim_misuse(status, "the real %s gave %d %s", function, status, why);
  (void)sim_unsupported(why);
  return status;
}

int sim_fault_status(int fault) {
  if (!fault) return 0;
  const int statuses[] = {SIM_ALLOC_FAILED, SIM_NOT_SUPPORTED, SIM_BAD_PARAM, SIM_INTERNAL_ERROR,
                          SIM_EXECUTION_FAILED};
  (void)snprintf(last_error, sizeof last_error, "a simulated failure of %s", current_call);
  return fault < 0 ? statuses[-fault - 1] : fault;
}

int sim_enter(const char *function, bool releases) {
  current_call = function;
  const sim_services *driver = sim_driver();
  return driver ? sim_fault_status(driver->enter(function, releases)) : 0;
}

int sim_misuse(int status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(last_error, sizeof last_error, format, arguments);
  va_end(arguments);
  if (sim_driver()) sim_driver()->violation(current_call, last_error);
  return status;
}

int sim_unsupported(const char *why) {
  (void)snprintf(last_error, sizeof last_error, "%s", why);
  return SIM_NOT_SUPPORTED;
}

const char *sim_last_error(void) {
  return last_error;
}

void *sim_new(const char *kind, size_t bytes) {
  sim_object *object = sim_alloc(1, bytes);
  object->kind = kind;
  if (sim_driver()) sim_driver()->count_live(kind, 1);
  return object;
}

void sim_delete(void *object) {
  volatile sim_object *header = object;
  if (sim_driver()) sim_driver()->count_live(header->kind, -1);
  header->kind = NULL;
  free(object);
}

int sim_check(const void *object, const char *kind) {
  SIM_REQUIRE(object && ((const sim_object *)object)->kind == kind, "not a live %s", kind);
  return 0;
}

int sim_create_descriptor(void **created, const char *kind, size_t bytes) {
  SIM_REQUIRE(created, "nowhere to put the descriptor");
  void *twin = NULL;
  int (*create)(void **) = (int (*)(void **))sim_real(current_call);
  if (create) SIM_TRY(sim_real_status(current_call, create(&twin)));
  sim_object *object = *created = sim_new(kind, bytes);
  object->twin = twin;
  return 0;
}

int sim_destroy_descriptor(void *object, const char *kind) {
  if (!object) return 0;
  SIM_TRY(sim_check(object, kind));
  int (*destroy)(void *) = (int (*)(void *))sim_real(current_call);
  if (destroy) SIM_TRY(sim_real_status(current_call, destroy(sim_twin(object))));
  sim_delete(object);
  return 0;
}
