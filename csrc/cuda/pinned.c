#include "cuda/pinned.h"

#include <stdlib.h>

#include "base/os.h"
#include "cuda/event.h"

typedef struct copy {
  struct copy *next;
  cx_event done;
} copy;

typedef struct allocation {
  struct allocation *next;
  cx_block *block;
  copy *copies; /* that may be in flight */
  bool freed;
} allocation;

/* Under the process lock. */
static allocation *allocations;
static int users;
static int home = CX_HOST; /* the GPU whose pool they come from */

static void forget_finished_copies(allocation *owner, bool wait) {
  for (copy **link = &owner->copies, *each; (each = *link);) {
    if (wait) cx_event_synchronize(&each->done);
    if (!wait && !cx_event_is_reached(&each->done)) {
      link = &each->next;
      continue;
    }
    *link = each->next;
    cx_event_destroy(&each->done);
    free(each);
  }
}

static void recycle_freed(bool wait) {
  for (allocation **link = &allocations, *each; (each = *link);) {
    if (each->freed) forget_finished_copies(each, wait);
    if (!each->freed || each->copies) {
      link = &each->next;
      continue;
    }
    *link = each->next;
    cx_free(each->block);
    free(each);
  }
}

static allocation *find(const void *address) {
  allocation *each = allocations;
  while (each && (uintptr_t)address - (uintptr_t)each->block->data >= each->block->bytes)
    each = each->next;
  return each;
}

void cx_pinned_retain(void) {
  cx_process_lock();
  users++;
  cx_process_unlock();
}

void cx_pinned_release(void) {
  cx_process_lock();
  if (--users == 0 && home != CX_HOST) {
    recycle_freed(true);
    cx_allocator_detach(home);
    home = CX_HOST;
  }
  cx_process_unlock();
}

/* Torch allocates with no Lua state at hand. */
static size_t collect_nothing(void *self) {
  (void)self;
  return 0;
}

static cx_status allocate(int ordinal, size_t bytes, allocation *made) {
  cx_collector collector = {.run = collect_nothing};
  if (home == CX_HOST) {
    CX_TRY(cx_allocator_attach(ordinal, NULL));
    home = ordinal;
  }
  recycle_freed(false);
  return cx_allocate(home, NULL, CX_STAGING, bytes, &collector, &made->block);
}

cx_status cx_pinned_allocate(int ordinal, size_t bytes, void **data) {
  allocation *made = calloc(1, sizeof *made);
  if (!made) return cx_fail(CX_NO_MEMORY, "out of host memory");
  cx_process_lock();
  users++;
  cx_status status = allocate(ordinal, bytes, made);
  if (status == CX_OK) {
    made->next = allocations;
    allocations = made;
    *data = made->block->data;
  } else {
    free(made);
    cx_pinned_release();
  }
  cx_process_unlock();
  return status;
}

void cx_pinned_free(void *data) {
  cx_process_lock();
  allocation *found = find(data);
  if (found) {
    found->freed = true;
    recycle_freed(false);
    cx_pinned_release();
  }
  cx_process_unlock();
}

bool cx_is_pinned(const void *address) {
  cx_process_lock();
  bool found = find(address) != NULL;
  cx_process_unlock();
  return found;
}

cx_status cx_pinned_copy(cx_stream *stream, bool upward, void *host, void *gpu, size_t bytes) {
  if (cx_is_capturing(stream))
    return cx_fail(CX_UNSUPPORTED, "a transfer to or from the host cannot be captured");
  CX_TRY(upward ? CX_CUDA(MemcpyHtoDAsync, (uintptr_t)gpu, host, bytes, stream->handle)
                : CX_CUDA(MemcpyDtoHAsync, host, (uintptr_t)gpu, bytes, stream->handle));
  *(upward ? &stream->uploaded : &stream->downloaded) += bytes;
  copy *queued = malloc(sizeof *queued);
  if (!queued || cx_event_record(&queued->done, stream) != CX_OK) {
    free(queued);
    return cx_stream_synchronize(stream); /* nothing else could tell when it has run */
  }
  cx_process_lock();
  allocation *owner = find(host);
  forget_finished_copies(owner, false);
  queued->next = owner->copies;
  owner->copies = queued;
  cx_process_unlock();
  return CX_OK;
}
