/* The stand-in's allocators, with the layout of cutorch's THCDeviceAllocator. */
#ifndef STAND_IN_CACHE_H
#define STAND_IN_CACHE_H

#include <stddef.h>

typedef struct {
  int (*allocate)(void *state, void **data, size_t bytes, void *stream);
  void (*reallocate)(void);
  int (*release)(void *state, void *data);
  int (*empty_cache)(void *state);
  int (*cache_info)(void *state, int device, size_t *total, size_t *largest);
  void *state;
} device_allocator;

extern const device_allocator uncached;
const device_allocator *THCCachingAllocator_get(void);

int current_device(void);
/* Gives and forgets this thread's latest failure, as the CUDA runtime does. */
int stand_in_last_error(void);

#endif
