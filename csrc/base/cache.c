#include "base/cache.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct cx_cache_entry {
  cx_cache_entry *next_in_bucket, *newer, *older;
  void *value;
  cx_release release;
  size_t key_bytes;
  unsigned char key[];
};

/* A word at a time, with no product waiting for another, since every call hashes a few keys. */
static size_t hash_of(const unsigned char *key, size_t bytes) {
  const uint64_t scatter = UINT64_C(0x9E3779B97F4A7C15);
  uint64_t hash = bytes;
  size_t at = 0;
  for (uint64_t word; at + sizeof word <= bytes; at += sizeof word) {
    memcpy(&word, key + at, sizeof word);
    hash = (hash << 23 | hash >> 41) + word * scatter;
  }
  for (; at < bytes; at++) hash = hash * 31 + key[at];
  return (size_t)((hash ^ hash >> 32) * scatter >> 32);
}

/* The link that points to the key's entry, or the empty one that ends its bucket. */
static cx_cache_entry **link_to(const cx_cache *cache, const void *key, size_t key_bytes) {
  cx_cache_entry **link = &cache->buckets[hash_of(key, key_bytes) & (cache->capacity - 1u)];
  while (*link && ((*link)->key_bytes != key_bytes || memcmp((*link)->key, key, key_bytes) != 0))
    link = &(*link)->next_in_bucket;
  return link;
}

static void leave_order(cx_cache *cache, const cx_cache_entry *entry) {
  *(entry->newer ? &entry->newer->older : &cache->newest) = entry->older;
  *(entry->older ? &entry->older->newer : &cache->oldest) = entry->newer;
}

static void become_newest(cx_cache *cache, cx_cache_entry *entry) {
  entry->newer = NULL;
  entry->older = cache->newest;
  *(cache->newest ? &cache->newest->newer : &cache->oldest) = entry;
  cache->newest = entry;
}

void *cx_cache_find(cx_cache *cache, const void *key, size_t key_bytes) {
  cx_cache_entry *entry = cache->buckets ? *link_to(cache, key, key_bytes) : NULL;
  if (!entry) return NULL;
  leave_order(cache, entry);
  become_newest(cache, entry);
  return entry->value;
}

void cx_cache_remove(cx_cache *cache, const void *key, size_t key_bytes) {
  if (!cache->buckets) return;
  cx_cache_entry **link = link_to(cache, key, key_bytes), *entry = *link;
  if (!entry) return;
  *link = entry->next_in_bucket;
  leave_order(cache, entry);
  cache->count--;
  cache->removals++;
  entry->release(cache->owner, entry->value);
  free(entry);
}

cx_status cx_cache_add(cx_cache *cache, const void *key, size_t key_bytes, void *value,
                       cx_release release) {
  cx_cache_remove(cache, key, key_bytes);
  if (!cache->buckets) cache->buckets = calloc((size_t)cache->capacity, sizeof(cx_cache_entry *));
  cx_cache_entry *entry = cache->buckets ? malloc(sizeof *entry + key_bytes) : NULL;
  if (!entry) {
    release(cache->owner, value);
    return cx_fail(CX_NO_MEMORY, "out of host memory");
  }
  *entry = (cx_cache_entry){.value = value, .release = release, .key_bytes = key_bytes};
  memcpy(entry->key, key, key_bytes);
  *link_to(cache, key, key_bytes) = entry;
  become_newest(cache, entry);
  if (++cache->count > cache->capacity)
    cx_cache_remove(cache, cache->oldest->key, cache->oldest->key_bytes);
  return CX_OK;
}

void cx_cache_clear(cx_cache *cache) {
  for (cx_cache_entry *entry = cache->oldest, *newer; entry; entry = newer) {
    newer = entry->newer;
    entry->release(cache->owner, entry->value);
    free(entry);
  }
  free(cache->buckets);
  *cache = (cx_cache){
      .capacity = cache->capacity, .owner = cache->owner, .removals = cache->removals + 1};
}
