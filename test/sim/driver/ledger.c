/* Counts, violations and injected faults, with the functions through which tests reach them. */
#include "driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SLOTS = 1021, KEPT_VIOLATIONS = 32, MAX_FAULTS = 8, VIOLATED_EXIT_CODE = 70 };

switches controls;

/* Keyed by the name's address, which is quick; readers add up entries of equal names. */
static struct {
  const char *name;
  int64_t value;
} ledgers[LEDGERS][SLOTS];

static char violations[KEPT_VIOLATIONS][640];
static int violation_count;

typedef struct {
  char pattern[80];
  int64_t skip, times;
  int fault;
  bool sticky;
} planned_fault;
static planned_fault faults[MAX_FAULTS];
static int fault_count;

static _Thread_local const char *current_call = "";

void tally(int ledger, const char *name, int64_t change) {
  LOCKED;
  size_t slot = (uintptr_t)name % SLOTS;
  while (ledgers[ledger][slot].name && ledgers[ledger][slot].name != name)
    slot = (slot + 1) % SLOTS;
  ledgers[ledger][slot].name = name;
  ledgers[ledger][slot].value += change;
}

static const char *library_of(const char *function) {
  static const char *const prefixes[] = {"cudnn", "cublas", "nvrtc"};
  for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
    if (!strncmp(function, prefixes[i], strlen(prefixes[i]))) return prefixes[i];
  return "driver";
}

/* Releases fail only by name: a caller can do nothing about them, and would seem to leak. */
static bool matches(const char *pattern, const char *function, bool releases) {
  size_t length = strlen(pattern);
  if (!strncmp(pattern, function, length) &&
      (!function[length] || !strcmp(function + length, "_v2")))
    return true;
  if (releases) return false;
  if (!strcmp(pattern, library_of(function))) return true;
  return length && pattern[length - 1] == '*' && !strncmp(pattern, function, length - 1);
}

int count_call(const char *function, bool releases) {
  LOCKED;
  current_call = function;
  tally(CALLS, function, 1);
  for (planned_fault *plan = faults; plan < faults + fault_count; plan++) {
    if (!plan->times || !matches(plan->pattern, function, releases) || plan->skip-- > 0) continue;
    plan->times--;
    tally(TOTALS, "faults", 1);
    if (plan->sticky && current_context()) current_context()->poison = CU_ILLEGAL_ADDRESS;
    return plan->fault;
  }
  return 0;
}

void record_violation(const char *function, const char *text) {
  LOCKED;
  if (sim_setting("SIM_VERBOSE", 0)) (void)fprintf(stderr, "simulator: %s: %s\n", function, text);
  if (violation_count < KEPT_VIOLATIONS)
    (void)snprintf(violations[violation_count++], sizeof *violations, "%s: %s", function, text);
}

/* A caller that recovers from its own misuse must not pass for correct. */
void fail_if_violated(void) {
  LOCKED;
  if (!violation_count) return;
  for (int i = 0; i < violation_count; i++) (void)fprintf(stderr, "simulator: %s\n", violations[i]);
  (void)fflush(NULL);
  _Exit(VIOLATED_EXIT_CODE);
}

int misuse(int status, const char *text) {
  record_violation(current_call, text);
  return status;
}

SIM_EXPORT switches *simControls(void) {
  return &controls;
}

/* Gives the first entry at or after the slot, and the slot to ask for next; 0 at the end. */
SIM_EXPORT int simNextEntry(int ledger, int slot, const char **name, double *value) {
  LOCKED;
  while (slot < SLOTS && !ledgers[ledger][slot].value) slot++;
  if (slot == SLOTS) return 0;
  *name = ledgers[ledger][slot].name;
  *value = (double)ledgers[ledger][slot].value;
  return slot + 1;
}

SIM_EXPORT const char *simViolation(int index) {
  LOCKED;
  return index < violation_count ? violations[index] : NULL;
}

SIM_EXPORT bool simFail(const char *pattern, int64_t nth, int64_t times, int fault, bool sticky) {
  LOCKED;
  if (fault_count == MAX_FAULTS) return false;
  planned_fault *plan = &faults[fault_count++];
  *plan = (planned_fault){.skip = nth - 1, .times = times, .fault = fault, .sticky = sticky};
  (void)snprintf(plan->pattern, sizeof plan->pattern, "%s", pattern);
  return true;
}

SIM_EXPORT void simResetCounts(void) {
  LOCKED;
  memset(ledgers[CALLS], 0, sizeof *ledgers);
  memset(ledgers[TOTALS], 0, sizeof *ledgers);
  reset_kernel_counters();
}

SIM_EXPORT void simClearViolations(void) {
  LOCKED;
  violation_count = 0;
}

SIM_EXPORT void simHeal(void) {
  LOCKED;
  fault_count = 0;
  reset_kernel_switches();
  controls = (switches){.last = controls.last};
  for (int i = 0; i < gpu_count; i++) gpus[i].poison = 0;
}
