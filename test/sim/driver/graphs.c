/* Stream capture, and the graphs that replay it. */
#include "driver.h"

#include <stdlib.h>

enum { GLOBAL_MODE, THREAD_MODE, RELAXED_MODE };

typedef struct graph {
  struct graph *next;
  sim_context *context;
  bool executable;
  work_list steps;
} graph;

static graph *graphs;
static _Thread_local char this_thread; /* only its address matters */

void clear_work(work_list *list) {
  while (list->first) {
    work *next = list->first->next;
    free(list->first);
    list->first = next;
  }
  list->length = 0;
}

int break_capture(stream *queue, int status, const char *why) {
  queue->capture.invalid = true;
  return misuse(status, why);
}

static bool binds_this_thread(const stream *queue) {
  if (!queue->capture.active || queue->capture.mode == RELAXED_MODE) return false;
  return queue->capture.mode == GLOBAL_MODE || queue->capture.thread == &this_thread;
}

int forbid_capture(void) {
  LOCKED;
  for (int i = 0; i < gpu_count; i++)
    for (stream *queue = gpus[i].null_stream.next; queue; queue = queue->next)
      if (binds_this_thread(queue))
        return break_capture(queue, CU_CAPTURE_UNSUPPORTED, "not allowed during a capture");
  return 0;
}

static graph *add_graph(bool executable) {
  graph fresh = {.next = graphs, .context = current_context(), .executable = executable};
  tally(LIVE, "graphs", 1);
  return graphs = sim_copy(&fresh, sizeof fresh);
}

static graph **link_to(const graph *wanted) {
  graph **link = &graphs;
  while (*link && *link != wanted) link = &(*link)->next;
  return link;
}

static int check_graph(const graph *wanted, bool executable) {
  const graph *found = *link_to(wanted);
  if (found && found->executable == executable) return 0;
  return misuse(CU_INVALID_VALUE, "not a live graph of this kind");
}

SIM_EXPORT int cuStreamBeginCapture_v2(void *handle, int mode) {
  ENTER(NEEDS_CONTEXT);
  TRY(needs_version(10010));
  stream *queue = NULL;
  TRY(use_stream(handle, &queue));
  if (queue == &queue->context->null_stream)
    return misuse(CU_CAPTURE_UNSUPPORTED, "the NULL stream cannot be captured");
  if (queue->capture.active) return misuse(CU_ILLEGAL_STATE, "the stream is already capturing");
  if (mode < GLOBAL_MODE || mode > RELAXED_MODE) return misuse(CU_INVALID_VALUE, "unknown mode");
  queue->capture.active = true;
  queue->capture.mode = mode;
  queue->capture.thread = &this_thread;
  return 0;
}

SIM_EXPORT int cuStreamEndCapture(void *handle, graph **captured) {
  ENTER(NEEDS_CONTEXT | RELEASES);
  stream *queue = find_stream(handle);
  if (!queue || !queue->capture.active) return misuse(CU_ILLEGAL_STATE, "no capture is under way");
  if (queue->capture.mode != RELAXED_MODE && queue->capture.thread != &this_thread)
    return misuse(CU_CAPTURE_WRONG_THREAD, "another thread began the capture");
  int status = queue->capture.invalid ? CU_CAPTURE_INVALIDATED : queue->context->poison;
  *captured = status ? NULL : add_graph(false);
  if (status)
    clear_work(&queue->capture.recorded);
  else
    (*captured)->steps = queue->capture.recorded;
  queue->capture.recorded = (work_list){0};
  queue->capture.active = queue->capture.invalid = false;
  return status;
}

SIM_EXPORT int cuStreamIsCapturing(void *handle, int *state) {
  ENTER(NEEDS_CONTEXT);
  TRY(needs_version(10000));
  const stream *queue = find_stream(handle);
  if (!queue) return misuse(CU_INVALID_HANDLE, "not a live stream of the current context");
  *state = queue->capture.active + queue->capture.invalid;
  return 0;
}

static int instantiate(graph **executable, const graph *source, int first_version) {
  TRY(needs_version(first_version));
  TRY(check_graph(source, false));
  *executable = add_graph(true);
  for (const work *step = source->steps.first; step; step = step->next)
    append_work(&(*executable)->steps, step->kernel, step->job, step->bytes, step->cost_ns);
  return 0;
}

#define INSTANTIATE_WITH_LOG(name, first_version)                                                  \
  SIM_EXPORT int name(graph **executable, const graph *source, void **node, char *log, size_t n) { \
    ENTER(NEEDS_CONTEXT);                                                                          \
    if (node) *node = NULL;                                                                        \
    if (log && n) *log = 0;                                                                        \
    return instantiate(executable, source, first_version);                                         \
  }
INSTANTIATE_WITH_LOG(cuGraphInstantiate, 10000)
INSTANTIATE_WITH_LOG(cuGraphInstantiate_v2, 11000)

SIM_EXPORT int cuGraphInstantiateWithFlags(graph **executable, const graph *source,
                                           unsigned long long flags) {
  ENTER(NEEDS_CONTEXT);
  if (flags) return misuse(CU_INVALID_VALUE, "flags are not simulated");
  return instantiate(executable, source, 11040);
}

SIM_EXPORT int cuGraphLaunch(const graph *executable, void *handle) {
  ENTER(NEEDS_CONTEXT);
  TRY(check_graph(executable, true));
  stream *queue = NULL;
  TRY(use_stream(handle, &queue));
  if (queue->context != executable->context)
    return misuse(CU_INVALID_VALUE, "the graph was made on another GPU");
  for (const work *step = executable->steps.first; step; step = step->next)
    submit(queue, step->kernel, step->job, step->bytes, step->cost_ns);
  return 0;
}

static int destroy_graph(graph *destroyed, bool executable) {
  TRY(check_graph(destroyed, executable));
  *link_to(destroyed) = destroyed->next;
  clear_work(&destroyed->steps);
  free(destroyed);
  tally(LIVE, "graphs", -1);
  return 0;
}

SIM_EXPORT int cuGraphDestroy(graph *destroyed) {
  ENTER(NEEDS_INIT | RELEASES);
  return destroy_graph(destroyed, false);
}

SIM_EXPORT int cuGraphExecDestroy(graph *destroyed) {
  ENTER(NEEDS_INIT | RELEASES);
  return destroy_graph(destroyed, true);
}
