/* The native part of the cutorch stand-in: its state, and storages in device memory.
 * It is loaded globally after the driver, whose functions it finds in that way. */
#include <lua.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "cache.h"

int cuMemcpyDtoDAsync_v2(void *to, const void *from, size_t bytes, void *stream);
/* Torch's, which raises a Lua error. NOLINTNEXTLINE */
void _THError(const char *file, int line, const char *format, ...);

typedef struct {
  void *current_streams[16]; /* by device */
  bool caching, shut_down;
} state;

static _Thread_local state this_thread;

/* Only its address matters. */
char THCCachingHostAllocator;

void *THCState_getCudaHostAllocator(state *self) {
  return self->caching ? (void *)&THCCachingHostAllocator : self;
}

/* The real state has been freed by then, so anything could happen. */
void *THCState_getCurrentStreamOnDevice(const state *self, int device) {
  if (self->shut_down) {
    (void)fputs("cutorch's state was used after its shutdown\n", stderr);
    abort();
  }
  return self->current_streams[device];
}

void *THCState_getCurrentStream(const state *self) {
  return THCState_getCurrentStreamOnDevice(self, current_device());
}

/* As Torch's THAllocator. */
typedef struct {
  void *(*allocate)(void *owner, ptrdiff_t bytes);
  void *(*reallocate)(void *owner, void *data, ptrdiff_t bytes);
  void (*release)(void *owner, void *data);
} allocator;

/* As THCStorage, which is Torch's own storage and a device. The rest is ours. */
typedef struct {
  void *data;
  ptrdiff_t size;
  int references;
  char flags;
  const allocator *allocator;
  void *owner;
  void *view;
  int device;
  ptrdiff_t bytes;
  const device_allocator *source;
} storage;

enum { COUNTED_RESIZABLE_AND_OWNED = 7 };

static void release(void *owner, void *data) {
  const device_allocator *source = ((storage *)owner)->source;
  if (data) source->release(source->state, data);
}

/* The storage moves to the current device. Between two, its contents are not kept here. */
static void *reallocate(void *owner, void *old, ptrdiff_t bytes) {
  storage *self = owner;
  void *data = NULL, *stream = THCState_getCurrentStream(&this_thread);
  if (bytes > 0 && self->source->allocate(self->source->state, &data, (size_t)bytes, stream)) {
    stand_in_last_error();
    _THError(__FILE__, __LINE__, "cuda runtime error (2) : out of memory");
  }
  if (old && data && self->device == current_device())
    cuMemcpyDtoDAsync_v2(data, old, (size_t)(bytes < self->bytes ? bytes : self->bytes), stream);
  release(owner, old);
  self->device = current_device();
  self->bytes = bytes;
  return data;
}

static void *allocate(void *owner, ptrdiff_t bytes) {
  return reallocate(owner, NULL, bytes);
}

storage *stand_in_new_storage(void) {
  static const allocator on_device = {allocate, reallocate, release};
  storage *self = malloc(sizeof *self);
  if (!self) abort();
  *self = (storage){.references = 1,
                    .flags = COUNTED_RESIZABLE_AND_OWNED,
                    .allocator = &on_device,
                    .owner = self,
                    .device = current_device(),
                    .source = this_thread.caching ? THCCachingAllocator_get() : &uncached};
  return self;
}

int THCudaStorage_getDevice(const state *unused, const storage *self) {
  (void)unused;
  return self->device;
}

void stand_in_start(bool caching) {
  this_thread = (state){.caching = caching};
}

void stand_in_shut_down(void) {
  const device_allocator *cache = THCCachingAllocator_get();
  cache->empty_cache(cache->state);
  this_thread.shut_down = true;
}

/* Returns this thread's state, as light userdata. */
int stand_in_state(lua_State *L) {
  lua_pushlightuserdata(L, &this_thread);
  return 1;
}

/* Returns a userdata with the given metatable. */
int stand_in_finalizer(lua_State *L) {
  lua_newuserdata(L, 1);
  lua_pushvalue(L, 1);
  lua_setmetatable(L, -2);
  return 1;
}
