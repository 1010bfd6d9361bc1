/* Copies and fills. Pinned memory is read and written when the stream gets there; pageable memory
 * is read at the call, and a copy into it waits. */
#include "driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  void *to;
  const void *from;
  size_t bytes;
  bool to_device, from_device;
  bool staged; /* from is a private copy, to be freed */
} copy_job;

typedef struct {
  void *to;
  size_t count, width;
  uint32_t value;
} fill_job;

static void *reach(const void *address, size_t bytes, bool on_device) {
  if (on_device) return device_bytes(address, bytes);
  if (host_memory_kind(address, bytes) != NOT_HOST_MEMORY) return (void *)address;
  return NULL;
}

/* A copy of what was never written is unwritten too. */
static void note_copied(const copy_job *job) {
  if (job->from_device)
    memmove(written_bytes(job->to), written_bytes(job->from), job->bytes);
  else
    memset(written_bytes(job->to), true, job->bytes);
}

static void run_copy(const void *argument) {
  const copy_job *job = argument;
  if (!controls.skip_kernels) {
    void *to = reach(job->to, job->bytes, job->to_device);
    const void *from = reach(job->from, job->bytes, job->from_device);
    if (to && from) memmove(to, from, job->bytes);
    if (to && from && job->to_device) note_copied(job);
  }
  if (job->staged) free((void *)job->from);
}

static void run_fill(const void *argument) {
  const fill_job *job = argument;
  char *to = controls.skip_kernels ? NULL : device_bytes(job->to, job->count * job->width);
  if (to) memset(written_bytes(job->to), true, job->count * job->width);
  if (to && job->width == 1) memset(to, (int)job->value, job->count);
  for (size_t i = 0; to && job->width > 1 && i < job->count; i++)
    memcpy(to + i * job->width, &job->value, job->width);
}

static int refuse_range(const char *side, const char *fault) {
  if (!fault) return 0;
  char text[128];
  (void)snprintf(text, sizeof text, "the %s %s", side, fault);
  return misuse(CU_INVALID_VALUE, text);
}

/* With unified addressing a copy may reach any GPU's memory. */
static int check_side(const char *side, const void *address, size_t bytes, bool on_device) {
  if (on_device) return refuse_range(side, any_gpu_range_fault(address, bytes));
  bool usable = host_memory_kind(address, bytes) != NOT_HOST_MEMORY;
  return refuse_range(side, usable ? NULL : "is not a range of host memory");
}

static int check_copy(const copy_job *job) {
  TRY(check_side("source", job->from, job->bytes, job->from_device));
  TRY(check_side("destination", job->to, job->bytes, job->to_device));
  uintptr_t to = (uintptr_t)job->to, from = (uintptr_t)job->from;
  bool overlap = to < from + job->bytes && from < to + job->bytes;
  return overlap ? misuse(CU_INVALID_VALUE, "the source and the destination overlap") : 0;
}

static void count_copy(const copy_job *job) {
  if (job->to_device && job->from_device) {
    tally(TOTALS, "deviceCopies", 1);
    return;
  }
  tally(TOTALS, job->to_device ? "uploads" : "downloads", 1);
  tally(TOTALS, job->to_device ? "uploadedBytes" : "downloadedBytes", (int64_t)job->bytes);
}

static int copy(copy_job job, void *handle, bool blocking) {
  if (sim_is_idle() && job.to_device && job.from_device) return 0;
  stream *queue = NULL;
  TRY(use_stream(handle, &queue));
  if (!job.bytes) return 0;
  TRY(check_copy(&job));
  bool crosses = job.to_device != job.from_device;
  bool pageable =
      crosses && host_memory_kind(job.to_device ? job.from : job.to, job.bytes) == PAGEABLE;
  if (pageable && queue->capture.active)
    return break_capture(queue, CU_CAPTURE_UNSUPPORTED, "a pageable copy during a capture");
  count_copy(&job);
  if (pageable) tally(TOTALS, "pageableCopies", 1);
  job.staged = pageable && job.to_device && !controls.skip_kernels;
  if (job.staged) job.from = sim_copy(job.from, job.bytes);
  enqueue(queue, run_copy, &job, sizeof job, 1000 + (double)job.bytes / 16);
  bool waits = pageable ? job.from_device : blocking && crosses;
  return waits ? finish_stream(queue) : 0;
}

static copy_job upload(void *to, const void *from, size_t bytes) {
  return (copy_job){.to = to, .from = from, .bytes = bytes, .to_device = true};
}

static copy_job download(void *to, const void *from, size_t bytes) {
  return (copy_job){.to = to, .from = from, .bytes = bytes, .from_device = true};
}

static copy_job within(void *to, const void *from, size_t bytes) {
  return (copy_job){to, from, bytes, .to_device = true, .from_device = true};
}

#define COPY_FUNCTIONS(name, direction)                                                            \
  SIM_EXPORT int name##_v2(void *to, const void *from, size_t bytes) {                             \
    ENTER(NEEDS_CONTEXT);                                                                          \
    return copy(direction(to, from, bytes), NULL, true);                                           \
  }                                                                                                \
  SIM_EXPORT int name##Async_v2(void *to, const void *from, size_t bytes, void *handle) {          \
    ENTER(NEEDS_CONTEXT);                                                                          \
    return copy(direction(to, from, bytes), handle, false);                                        \
  }
COPY_FUNCTIONS(cuMemcpyHtoD, upload)
COPY_FUNCTIONS(cuMemcpyDtoH, download)
COPY_FUNCTIONS(cuMemcpyDtoD, within)

/* It works without peer access too, since the driver can stage it. */
SIM_EXPORT int cuMemcpyPeerAsync(void *to, const sim_context *to_context, const void *from,
                                 const sim_context *from_context, size_t bytes, void *handle) {
  ENTER(NEEDS_CONTEXT);
  if (bytes && (owner_of(to) != to_context || owner_of(from) != from_context))
    return misuse(CU_INVALID_VALUE, "an address is not in the context that is given for it");
  return copy(within(to, from, bytes), handle, false);
}

static int fill(fill_job job, void *handle) {
  if (sim_is_idle()) return 0;
  stream *queue = NULL;
  TRY(use_stream(handle, &queue));
  if (!job.count) return 0;
  TRY(refuse_range("destination", range_fault(job.to, job.count * job.width)));
  if ((uintptr_t)job.to % job.width) return refuse_range("destination", "is misaligned");
  enqueue(queue, run_fill, &job, sizeof job, 1000);
  return 0;
}

#define FILL_FUNCTIONS(bits)                                                                       \
  SIM_EXPORT int cuMemsetD##bits##_v2(void *to, uint##bits##_t value, size_t count) {              \
    ENTER(NEEDS_CONTEXT);                                                                          \
    return fill((fill_job){to, count, sizeof value, value}, NULL);                                 \
  }                                                                                                \
  SIM_EXPORT int cuMemsetD##bits##Async(void *to, uint##bits##_t value, size_t count, void *on) {  \
    ENTER(NEEDS_CONTEXT);                                                                          \
    return fill((fill_job){to, count, sizeof value, value}, on);                                   \
  }
FILL_FUNCTIONS(8)
FILL_FUNCTIONS(16)
FILL_FUNCTIONS(32)
