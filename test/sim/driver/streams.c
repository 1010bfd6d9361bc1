/* Streams. Work runs as late as the rules allow: only when something waits for it. */
#include "driver.h"

#include <stdlib.h>
#include <string.h>

enum { LEGACY_HANDLE = 1, NON_BLOCKING = 1, QUEUE_DEPTH = 1024 };

static uint64_t latest_order;
static sim_context *running;

sim_context *running_context(void) {
  return running;
}

static bool is_null(const stream *queue) {
  return queue == &queue->context->null_stream;
}

stream *find_stream(void *handle) {
  sim_context *context = current_context();
  if (!context) return NULL;
  if ((uintptr_t)handle <= LEGACY_HANDLE) return &context->null_stream;
  stream *queue = context->null_stream.next;
  while (queue && queue != handle) queue = queue->next;
  return queue;
}

int use_stream(void *handle, stream **found) {
  stream *queue = *found = find_stream(handle);
  if (!queue) return misuse(CU_INVALID_HANDLE, "not a live stream of the current context");
  if (queue->capture.invalid) return CU_CAPTURE_INVALIDATED;
  for (stream *other = queue->next; is_null(queue) && other; other = other->next)
    if (other->blocking && other->capture.active)
      return break_capture(other, CU_CAPTURE_IMPLICIT, "the NULL stream was used during a capture");
  return 0;
}

static void run_through(stream *queue, uint64_t order);

static void run_prerequisites(stream *queue, const work *next) {
  stream *null_stream = &queue->context->null_stream;
  if (queue->blocking) run_through(null_stream, next->order);
  for (stream *other = queue->next; is_null(queue) && other; other = other->next)
    if (other->blocking) run_through(other, next->order);
  for (int i = 0; next->after && i < gpu_count; i++) finish_work(&gpus[i], next->after);
}

static void run_through(stream *queue, uint64_t order) {
  while (queue->pending.first && queue->pending.first->order <= order) {
    work *next = queue->pending.first;
    queue->pending.first = next->next;
    queue->pending.length--;
    run_prerequisites(queue, next);
    running = queue->context;
    running->clock_ns += next->cost_ns;
    if (next->kernel) next->kernel(next->job);
    free(next);
  }
}

void finish_work(sim_context *context, uint64_t order) {
  for (stream *queue = &context->null_stream; queue; queue = queue->next) {
    const work *item = queue->pending.first;
    while (item && item->order != order) item = item->next;
    if (item) run_through(queue, order);
  }
}

work *append_work(work_list *list, sim_kernel *kernel, const void *job, size_t bytes, double cost) {
  work *added = sim_alloc(1, sizeof *added + bytes);
  *added = (work){.order = ++latest_order, .kernel = kernel, .cost_ns = cost, .bytes = bytes};
  if (bytes) memcpy(added->job, job, bytes);
  *(list->first ? &list->last->next : &list->first) = added;
  list->last = added;
  list->length++;
  return added;
}

work *enqueue(stream *queue, sim_kernel *kernel, const void *job, size_t bytes, double cost_ns) {
  if (queue->capture.active)
    return append_work(&queue->capture.recorded, kernel, job, bytes, cost_ns);
  if (queue->pending.length >= QUEUE_DEPTH) run_through(queue, queue->pending.first->order);
  return append_work(&queue->pending, kernel, job, bytes, cost_ns);
}

/* A GPU with nothing to do waits while the host prepares a launch. */
static double idle_wait_ns(const stream *queue) {
  double wait_ns = SIM_EXTRA_NS(controls.rules[SIM_EXTRA][SIM_IDLE_LAUNCH]);
  for (const work *item = queue->pending.first; item && wait_ns > 0; item = item->next)
    if (item->cost_ns > 0) return 0;
  return wait_ns;
}

void submit(stream *queue, sim_kernel *kernel, const void *job, size_t bytes, double cost_ns) {
  if (!queue->capture.active) cost_ns += idle_wait_ns(queue);
  if (!controls.skip_kernels || queue->capture.active)
    enqueue(queue, kernel, job, bytes, cost_ns);
  else if (queue->pending.first)
    enqueue(queue, NULL, NULL, 0, cost_ns); /* an event may be waiting to time it */
  else
    queue->context->clock_ns += cost_ns;
}

int finish_stream(stream *queue) {
  if (queue->capture.active)
    return break_capture(queue, CU_CAPTURE_UNSUPPORTED, "a capturing stream was waited for");
  tally(TOTALS, "synchronizations", 1);
  if (is_null(queue)) enqueue(queue, NULL, NULL, 0, 0);
  run_through(queue, latest_order);
  return queue->context->poison;
}

int finish_context(sim_context *context) {
  for (stream *queue = &context->null_stream; queue; queue = queue->next)
    run_through(queue, latest_order);
  return context->poison;
}

int synchronize_context(void) {
  LOCKED;
  sim_context *context = current_context();
  if (!context) return CU_INVALID_CONTEXT;
  for (stream *queue = &context->null_stream; queue; queue = queue->next)
    if (queue->capture.active)
      return break_capture(queue, CU_CAPTURE_UNSUPPORTED, "a capturing GPU was waited for");
  tally(TOTALS, "synchronizations", 1);
  return finish_context(context);
}

SIM_EXPORT int cuStreamCreate(stream **created, unsigned flags) {
  ENTER(NEEDS_CONTEXT);
  if (flags > NON_BLOCKING) return misuse(CU_INVALID_VALUE, "unknown flags");
  stream *head = &current_context()->null_stream;
  stream fresh = {.next = head->next, .context = head->context, .blocking = !flags};
  *created = head->next = sim_copy(&fresh, sizeof fresh);
  tally(LIVE, "streams", 1);
  return 0;
}

SIM_EXPORT int cuStreamDestroy_v2(void *handle) {
  ENTER(NEEDS_CONTEXT | RELEASES);
  stream *queue = find_stream(handle);
  if (!queue || is_null(queue))
    return misuse(CU_INVALID_HANDLE, "not a live stream of the current context");
  run_through(queue, latest_order);
  stream *previous = &queue->context->null_stream;
  while (previous->next != queue) previous = previous->next;
  previous->next = queue->next;
  clear_work(&queue->capture.recorded);
  free(queue);
  tally(LIVE, "streams", -1);
  return 0;
}

SIM_EXPORT int cuStreamSynchronize(void *handle) {
  ENTER(NEEDS_CONTEXT);
  stream *queue = NULL;
  TRY(use_stream(handle, &queue));
  return finish_stream(queue);
}

/* How much work is waiting on all streams of all GPUs. */
SIM_EXPORT int simPending(void) {
  LOCKED;
  int count = 0;
  for (int i = 0; i < gpu_count; i++)
    for (const stream *queue = &gpus[i].null_stream; queue; queue = queue->next)
      count += queue->pending.length;
  return count;
}
