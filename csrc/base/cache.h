/* A bounded map from byte strings to owned values, which drops the least recently used. */
#ifndef CX_BASE_CACHE_H
#define CX_BASE_CACHE_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

typedef void (*cx_release)(void *owner, void *value);
typedef struct cx_cache_entry cx_cache_entry;

/* Ready once `capacity` (a power of two) and `owner` are set and the rest is zero. */
typedef struct {
  int capacity;
  void *owner;
  int count;
  uint64_t removals; /* while it stands, every value that was found is still there */
  cx_cache_entry **buckets;
  cx_cache_entry *newest, *oldest;
} cx_cache;

/* Keys are compared byte for byte, so padding in them must be zero. NULL when absent. */
void *cx_cache_find(cx_cache *cache, const void *key, size_t key_bytes);
/* Takes the value, and releases it if it cannot be stored. It replaces any that the key has. */
cx_status cx_cache_add(cx_cache *cache, const void *key, size_t key_bytes, void *value,
                       cx_release release);
void cx_cache_remove(cx_cache *cache, const void *key, size_t key_bytes);
void cx_cache_clear(cx_cache *cache);

#endif
