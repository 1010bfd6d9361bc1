/* Events, timed by each GPU's simulated clock. */
#include "driver.h"

#include <stdlib.h>
#include <string.h>

enum { NO_TIMING = 2 };

typedef struct event {
  struct event *next;
  sim_context *context;
  bool timed, reached;
  uint64_t order; /* of its latest recording, or 0 */
  double time_ns;
} event;

static event *events;

static event **link_to(const event *wanted) {
  event **link = &events;
  while (*link && *link != wanted) link = &(*link)->next;
  return link;
}

static int check_event(const event *wanted) {
  return *link_to(wanted) ? 0 : misuse(CU_INVALID_HANDLE, "not a live event");
}

/* The event may have been destroyed or recorded again since. */
static void run_recording(const void *job) {
  for (event *each = events; each; each = each->next) {
    if (each->order != *(const uint64_t *)job) continue;
    each->reached = true;
    each->time_ns = each->context->clock_ns;
  }
}

static int use_with_stream(const event *used, void *handle, stream **queue) {
  TRY(check_event(used));
  TRY(use_stream(handle, queue));
  if (!(*queue)->capture.active) return 0;
  return break_capture(*queue, CU_CAPTURE_UNSUPPORTED, "events in a capture are not simulated");
}

SIM_EXPORT int cuEventCreate(event **created, unsigned flags) {
  ENTER(NEEDS_CONTEXT);
  if (flags > 7) return misuse(CU_INVALID_VALUE, "unknown flags");
  event fresh = {.next = events, .context = current_context(), .timed = !(flags & NO_TIMING)};
  *created = events = sim_copy(&fresh, sizeof fresh);
  tally(LIVE, "events", 1);
  return 0;
}

SIM_EXPORT int cuEventDestroy_v2(event *destroyed) {
  ENTER(NEEDS_INIT | RELEASES);
  TRY(check_event(destroyed));
  *link_to(destroyed) = destroyed->next;
  free(destroyed);
  tally(LIVE, "events", -1);
  return 0;
}

SIM_EXPORT int cuEventRecord(event *recorded, void *handle) {
  ENTER(NEEDS_CONTEXT);
  stream *queue = NULL;
  TRY(use_with_stream(recorded, handle, &queue));
  if (recorded->context != queue->context)
    return misuse(CU_INVALID_HANDLE, "the event and the stream are on different GPUs");
  work *marker = enqueue(queue, run_recording, &recorded->order, sizeof recorded->order, 0);
  recorded->order = marker->order;
  memcpy(marker->job, &marker->order, sizeof marker->order);
  recorded->reached = false;
  return 0;
}

SIM_EXPORT int cuStreamWaitEvent(void *handle, const event *awaited, unsigned flags) {
  ENTER(NEEDS_CONTEXT);
  if (flags) return misuse(CU_INVALID_VALUE, "unknown flags");
  stream *queue = NULL;
  TRY(use_with_stream(awaited, handle, &queue));
  enqueue(queue, NULL, NULL, 0, 0)->after = awaited->order;
  return 0;
}

SIM_EXPORT int cuEventSynchronize(const event *awaited) {
  ENTER(NEEDS_INIT);
  TRY(check_event(awaited));
  TRY(forbid_capture());
  tally(TOTALS, "synchronizations", 1);
  finish_work(awaited->context, awaited->order);
  return awaited->context->poison;
}

/* Asking runs nothing, so an event is reached only once something has waited. */
SIM_EXPORT int cuEventQuery(const event *asked) {
  ENTER(NEEDS_INIT);
  TRY(check_event(asked));
  TRY(forbid_capture());
  if (asked->context->poison) return asked->context->poison;
  return asked->order && !asked->reached ? CU_NOT_READY : 0;
}

SIM_EXPORT int cuEventElapsedTime(float *milliseconds, const event *start, const event *end) {
  ENTER(NEEDS_INIT);
  TRY(check_event(start));
  TRY(check_event(end));
  if (!start->timed || !end->timed || !start->order || !end->order)
    return misuse(CU_INVALID_HANDLE, "an event is untimed or was never recorded");
  if (!start->reached || !end->reached) return CU_NOT_READY;
  *milliseconds = (float)((end->time_ns - start->time_ns) / 1e6);
  return 0;
}
