/* One cache for the process. A freed block serves its own stream again at once, without a wait, and
 * goes back to the driver only when an allocation fails or the cache is emptied. Unlike cutorch's,
 * it never splits a block. */
#include "cache.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

int cuMemAlloc_v2(void **address, size_t bytes);
int cuMemFree_v2(void *address);
int cuCtxGetDevice(int *device);

enum { MAX_EXCESS_BYTES = 1 << 20 };

typedef struct block {
  struct block *next;
  void *data, *stream;
  size_t bytes;
  int device;
  bool idle;
} block;

static block *blocks;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local int last_error;

int current_device(void) {
  int device = 0;
  cuCtxGetDevice(&device);
  return device;
}

int stand_in_last_error(void) {
  int error = last_error;
  last_error = 0;
  return error;
}

#ifndef STATIC_RUNTIME
int cudaGetLastError(void) {
  return stand_in_last_error();
}
#endif

static int from_driver(void *state, void **data, size_t bytes, void *stream) {
  (void)state, (void)stream;
  int error = cuMemAlloc_v2(data, bytes);
  if (error) last_error = error;
  return error;
}

static int to_driver(void *state, void *data) {
  (void)state;
  return cuMemFree_v2(data);
}

const device_allocator uncached = {.allocate = from_driver, .release = to_driver};

static void drop_idle(block **list) {
  while (*list) {
    block *it = *list;
    if (it->idle) {
      cuMemFree_v2(it->data);
      *list = it->next;
      free(it);
    } else {
      list = &it->next;
    }
  }
}

static int allocate(void *state, void **data, size_t bytes, void *stream) {
  block **list = state, *best = NULL;
  int device = current_device(), error = 0;
  pthread_mutex_lock(&lock);
  for (block *it = *list; it; it = it->next) {
    bool fits = it->bytes >= bytes && it->bytes - bytes <= MAX_EXCESS_BYTES;
    bool usable = fits && it->idle && it->device == device && it->stream == stream;
    if (usable && (!best || it->bytes < best->bytes)) best = it;
  }
  if (best) {
    best->idle = false;
    *data = best->data;
  } else {
    if (cuMemAlloc_v2(data, bytes)) {
      drop_idle(list);
      error = from_driver(NULL, data, bytes, stream);
    }
    if (!error) {
      block *made = malloc(sizeof *made);
      if (!made) abort();
      *made = (block){*list, *data, stream, bytes, device, false};
      *list = made;
    }
  }
  pthread_mutex_unlock(&lock);
  return error;
}

static int release(void *state, void *data) {
  pthread_mutex_lock(&lock);
  block *it = *(block **)state;
  while (it && (it->idle || it->data != data)) it = it->next;
  if (!it) abort();
  it->idle = true;
  pthread_mutex_unlock(&lock);
  return 0;
}

static int empty_cache(void *state) {
  pthread_mutex_lock(&lock);
  drop_idle(state);
  pthread_mutex_unlock(&lock);
  return 0;
}

static int cache_info(void *state, int device, size_t *total, size_t *largest) {
  pthread_mutex_lock(&lock);
  for (const block *it = *(block **)state; it; it = it->next)
    if (it->idle && it->device == device) {
      *total += it->bytes;
      if (it->bytes > *largest) *largest = it->bytes;
    }
  pthread_mutex_unlock(&lock);
  return 0;
}

const device_allocator *THCCachingAllocator_get(void) {
  static const device_allocator cache = {allocate, NULL, release, empty_cache, cache_info, &blocks};
  return &cache;
}
