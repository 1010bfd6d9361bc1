#include "cuda/allocator.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/os.h"

enum { MB = 1 << 20 };
enum { BLOCK_GRANULE = 512, SEGMENT_GRANULE = 2 * MB, MAX_SMALL_BYTES = MB };
enum { MAX_MEDIUM_BYTES = 10 * MB, MEDIUM_SEGMENT_BYTES = 20 * MB };
enum { HUGE_BYTES = 200 * MB, MAX_HUGE_RATIO = 8 };

/* The memory of one device, or the pinned memory for one GPU. */
typedef struct cx_pool {
  cx_device device; /* open while it has a stream or a block */
  bool pinned, several_streams;
  int streams, blocks;
  cx_block **cached; /* sorted, with room for every block so that freeing cannot fail */
  int cached_count, capacity;
  cx_block *waiting; /* freed, but perhaps still in use on another stream */
  cx_block *spare;   /* structures for new blocks */
  size_t in_use, reserved, peak;
} cx_pool;

/* Under the memory lock. */
static cx_pool pools[1 + CX_MAX_GPUS][2];
static const cx_neighbor *_Atomic neighbor;

static cx_pool *pool_of(int ordinal, bool pinned) {
  return &pools[ordinal - CX_HOST][pinned];
}

static size_t round_up(size_t bytes, size_t granule) {
  return (bytes + granule - 1) / granule * granule;
}

bool cx_allocator_is_caching(void) {
  static atomic_int answer; /* 0 until it is known */
  if (!answer) {
    const char *setting = getenv("THC_CACHING_ALLOCATOR");
    answer = setting && strcmp(setting, "0") == 0 ? -1 : 1;
  }
  return answer > 0;
}

void cx_allocator_set_neighbor(const cx_neighbor *library) {
  neighbor = library;
}

static const cx_neighbor *neighbor_of(int ordinal, bool pinned) {
  return ordinal == CX_HOST || pinned ? NULL : neighbor;
}

static bool precedes(const cx_block *a, const cx_block *b) {
  if (a->stream != b->stream) return (uintptr_t)a->stream < (uintptr_t)b->stream;
  if (a->kind != b->kind) return a->kind < b->kind;
  if (a->small != b->small) return a->small;
  return a->bytes != b->bytes ? a->bytes < b->bytes : (uintptr_t)a->data < (uintptr_t)b->data;
}

/* The place of the first cached block that does not precede this one. */
static int place_of(const cx_pool *pool, const cx_block *block) {
  int low = 0, high = pool->cached_count;
  while (low < high) {
    int middle = (low + high) / 2;
    if (precedes(pool->cached[middle], block))
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static void put_in_cache(cx_pool *pool, cx_block *block) {
  int place = place_of(pool, block);
  cx_block **at = pool->cached + place;
  memmove(at + 1, at, (size_t)(pool->cached_count++ - place) * sizeof(cx_block *));
  *at = block;
  block->cached = true;
}

static cx_block *take_from_cache(cx_pool *pool, int place) {
  cx_block **at = pool->cached + place, *block = *at;
  memmove(at, at + 1, (size_t)(--pool->cached_count - place) * sizeof(cx_block *));
  block->cached = false;
  return block;
}

static cx_block *new_block(cx_pool *pool) {
  if (pool->blocks == pool->capacity) {
    int capacity = 2 * pool->capacity + 64;
    cx_block **larger = realloc(pool->cached, (size_t)capacity * sizeof(cx_block *));
    if (!larger) return NULL;
    pool->cached = larger;
    pool->capacity = capacity;
  }
  cx_block *block = pool->spare ? pool->spare : calloc(1, sizeof *block);
  if (pool->spare) pool->spare = block->link;
  pool->blocks += block != NULL;
  return block;
}

static void drop_block(cx_pool *pool, cx_block *block) {
  block->link = pool->spare;
  pool->spare = block;
  pool->blocks--;
}

static void close_if_unused(cx_pool *pool) {
  if (pool->streams || pool->blocks) return;
  for (cx_block *next; pool->spare; pool->spare = next) {
    next = pool->spare->link;
    free(pool->spare);
  }
  free(pool->cached);
  cx_device_close(&pool->device);
  *pool = (cx_pool){0};
}

static cx_status acquire_memory(const cx_pool *pool, cx_block *segment) {
  void **data = &segment->data;
  size_t bytes = segment->bytes;
  if (pool->device.ordinal == CX_HOST)
    return (*data = malloc(bytes)) ? CX_OK : cx_fail(CX_NO_MEMORY, "out of host memory");
  bool pushed;
  CUdeviceptr address = 0;
  CX_TRY(cx_device_enter(&pool->device, &pushed));
  cx_status status = segment->borrowed ? neighbor->allocate(data, bytes, segment->stream)
                     : pool->pinned    ? CX_CUDA(MemAllocHost, data, bytes)
                                       : CX_CUDA(MemAlloc, &address, bytes);
  if (address) *data = (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
  cx_device_leave(pushed);
  return status;
}

/* The driver waits for queued work before it frees. One that has gone has freed everything. */
static void release_segment(cx_pool *pool, cx_block *segment) {
  bool pushed;
  if (pool->device.ordinal == CX_HOST) {
    free(segment->data);
  } else if (cx_device_enter(&pool->device, &pushed) == CX_OK || /* NOLINT(misc-redundant-*) */
             cx_device_enter(&pool->device, &pushed) == CX_OK) { /* nobody else will free it */
    if (segment->borrowed)
      neighbor->release(segment->data);
    else if (pool->pinned)
      cx_cuda->MemFreeHost(segment->data);
    else
      cx_cuda->MemFree((uintptr_t)segment->data);
    cx_device_leave(pushed);
  }
  pool->reserved -= segment->bytes;
  drop_block(pool, segment);
}

static cx_block *merge(cx_pool *pool, cx_block *first, cx_block *second) {
  first->bytes += second->bytes;
  first->after = second->after;
  if (first->after) first->after->before = first;
  drop_block(pool, second);
  return first;
}

static void recycle(cx_pool *pool, cx_block *block) {
  if (block->before && block->before->cached)
    block = merge(pool, take_from_cache(pool, place_of(pool, block->before)), block);
  if (block->after && block->after->cached)
    block = merge(pool, block, take_from_cache(pool, place_of(pool, block->after)));
  if (!block->before && !block->after && !(block->cacheable && pool->streams))
    release_segment(pool, block);
  else
    put_in_cache(pool, block);
}

/* The lock is given up during the wait. A GPU that cannot be waited for runs nothing more. */
static void recycle_waiting(cx_pool *pool) {
  cx_block *block = pool->waiting;
  if (!block) return;
  pool->waiting = NULL;
  cx_memory_unlock();
  (void)cx_device_synchronize(&pool->device);
  cx_memory_lock();
  for (cx_block *next; block; block = next) {
    next = block->link;
    recycle(pool, block);
  }
}

static bool is_same_class(const cx_block *a, const cx_block *b) {
  return a->stream == b->stream && a->kind == b->kind && a->small == b->small;
}

/* Releases every idle segment, or only those that a new one for `wanted` can replace. */
static void release_idle(cx_pool *pool, const cx_block *wanted) {
  for (int place = pool->cached_count - 1; place >= 0; place--) {
    const cx_block *block = pool->cached[place];
    bool needless = !wanted || (is_same_class(block, wanted) && block->bytes < wanted->bytes);
    if (needless && !block->before && !block->after)
      release_segment(pool, take_from_cache(pool, place));
  }
}

static void release_cached(cx_pool *pool) {
  recycle_waiting(pool);
  release_idle(pool, NULL);
  const cx_neighbor *other = neighbor_of(pool->device.ordinal, pool->pinned);
  bool pushed;
  if (other && other->empty_cache && pool->device.context &&
      cx_device_enter(&pool->device, &pushed) == CX_OK) {
    other->empty_cache();
    cx_device_leave(pushed);
  }
}

/* Caches the end of a block, if that is worth it and there is memory to describe it. */
static void split(cx_pool *pool, cx_block *block, size_t bytes) {
  size_t excess = block->bytes - bytes;
  bool worthwhile = block->small ? excess >= BLOCK_GRANULE : excess > MAX_SMALL_BYTES;
  cx_block *rest = worthwhile ? new_block(pool) : NULL;
  if (!rest) return;
  *rest = *block;
  rest->data = (char *)block->data + bytes;
  rest->bytes = excess;
  rest->before = block;
  if (rest->after) rest->after->before = rest;
  block->after = rest;
  block->bytes = bytes;
  put_in_cache(pool, rest);
}

static cx_block *best_fit(cx_pool *pool, const cx_block *wanted, bool any_size) {
  int place = wanted->cacheable ? place_of(pool, wanted) : pool->cached_count;
  const cx_block *found = place < pool->cached_count ? pool->cached[place] : NULL;
  if (!found || !is_same_class(found, wanted)) return NULL;
  bool oversized = found->bytes > HUGE_BYTES && found->bytes / MAX_HUGE_RATIO > wanted->bytes;
  return any_size || !oversized ? take_from_cache(pool, place) : NULL;
}

static size_t segment_bytes(const cx_block *wanted) {
  if (!wanted->cacheable) return wanted->bytes;
  bool medium = !wanted->small && wanted->bytes <= MAX_MEDIUM_BYTES;
  return medium ? MEDIUM_SEGMENT_BYTES : round_up(wanted->bytes, SEGMENT_GRANULE);
}

static cx_status new_segment(cx_pool *pool, const cx_block *wanted, size_t bytes, cx_block **made) {
  cx_block *block = new_block(pool);
  if (!block) return cx_fail(CX_NO_MEMORY, "out of host memory");
  *block = *wanted;
  block->bytes = bytes;
  cx_status status = acquire_memory(pool, block);
  if (status != CX_OK) {
    drop_block(pool, block);
    return status;
  }
  pool->reserved += bytes;
  *made = block;
  return CX_OK;
}

static cx_status allocate_once(const cx_block *wanted, bool last_try, cx_block **made) {
  cx_pool *pool = wanted->pool;
  cx_status status = CX_OK;
  cx_memory_lock();
  cx_block *block = best_fit(pool, wanted, false);
  if (!block && pool->waiting && wanted->kind == CX_STORAGE) {
    recycle_waiting(pool);
    block = best_fit(pool, wanted, false);
  }
  if (!block && last_try) {
    release_cached(pool);
    block = best_fit(pool, wanted, true);
  }
  if (!block && wanted->kind == CX_SCRATCH) release_idle(pool, wanted);
  if (!block)
    status = new_segment(pool, wanted, last_try ? wanted->bytes : segment_bytes(wanted), &block);
  if (block) {
    split(pool, block, wanted->bytes);
    pool->in_use += block->bytes;
    if (pool->in_use > pool->peak) pool->peak = pool->in_use;
    if (block->kind == CX_STORAGE) cx_count_storage((ptrdiff_t)block->bytes);
  }
  cx_memory_unlock();
  *made = block;
  return status;
}

cx_status cx_allocate(int ordinal, CUstream stream, cx_memory_kind kind, size_t bytes,
                      cx_collector *collector, cx_block **block) {
  const cx_neighbor *other = neighbor_of(ordinal, kind == CX_STAGING);
  bool borrowed = other && other->allocate, only_scratch = other || ordinal == CX_HOST;
  bool cacheable = cx_allocator_is_caching() && !borrowed && (!only_scratch || kind == CX_SCRATCH);
  const cx_block wanted = {.bytes = cacheable ? round_up(bytes, BLOCK_GRANULE) : bytes,
                           .pool = pool_of(ordinal, kind == CX_STAGING),
                           .stream = kind == CX_STAGING ? NULL : stream,
                           .kind = kind,
                           .small = bytes <= MAX_SMALL_BYTES,
                           .cacheable = cacheable,
                           .borrowed = borrowed};
  if (kind == CX_STORAGE) cx_collect_if_due(collector, bytes);
  cx_status status = allocate_once(&wanted, false, block);
  if (status == CX_NO_MEMORY) {
    cx_collect_everything(collector);
    status = allocate_once(&wanted, true, block);
  }
  if (status == CX_OK) return CX_OK;
  return cx_fail(status, "cannot allocate %zu bytes%s on %s: %s", bytes,
                 kind == CX_STAGING ? " of staging memory for work" : "",
                 cx_device_text(ordinal).text, cx_message());
}

void cx_free(cx_block *block) {
  if (!block) return;
  cx_pool *pool = block->pool;
  cx_memory_lock();
  pool->in_use -= block->bytes;
  if (block->kind == CX_STORAGE) cx_count_storage(-(ptrdiff_t)block->bytes);
  bool reusable = block->borrowed || (block->cacheable && pool->streams);
  if (block->kind == CX_STORAGE && reusable && pool->several_streams) {
    block->link = pool->waiting;
    pool->waiting = block;
    if (block->borrowed) recycle_waiting(pool); /* the neighbor may need it before we next run */
  } else {
    recycle(pool, block);
  }
  close_if_unused(pool);
  cx_memory_unlock();
}

/* The device is opened outside the memory lock, under which the process lock is never taken. */
static cx_status attach(int ordinal, bool pinned, CUstream stream) {
  cx_pool *pool = pool_of(ordinal, pinned);
  cx_device device;
  CX_TRY(cx_device_open(&device, ordinal));
  cx_memory_lock();
  if (pool->streams || pool->blocks)
    cx_device_close(&device);
  else
    *pool = (cx_pool){.device = device, .pinned = pinned};
  pool->streams++;
  pool->several_streams |= stream != NULL;
  cx_memory_unlock();
  return CX_OK;
}

static void detach(cx_pool *pool) {
  cx_memory_lock();
  while (pool->waiting) recycle_waiting(pool);
  pool->streams--;
  release_cached(pool);
  close_if_unused(pool);
  cx_memory_unlock();
}

cx_status cx_allocator_attach(int ordinal, CUstream stream) {
  CX_TRY(attach(ordinal, false, stream));
  cx_status status = attach(ordinal, true, NULL);
  if (status != CX_OK) detach(pool_of(ordinal, false));
  return status;
}

void cx_allocator_detach(int ordinal) {
  detach(pool_of(ordinal, true));
  detach(pool_of(ordinal, false));
}

void cx_empty_cache(int ordinal) {
  cx_memory_lock();
  release_cached(pool_of(ordinal, false));
  release_cached(pool_of(ordinal, true));
  cx_memory_unlock();
}

void cx_reclaim_memory(int ordinal, cx_collector *collector) {
  cx_collect_everything(collector);
  cx_empty_cache(ordinal);
}

cx_memory_usage cx_memory_usage_of(int ordinal) {
  const cx_pool *pool = pool_of(ordinal, false);
  cx_memory_lock();
  cx_memory_usage usage = {pool->in_use, pool->reserved - pool->in_use, pool->peak};
  cx_memory_unlock();
  return usage;
}

size_t cx_reusable_bytes(int ordinal) {
  const cx_neighbor *other = neighbor_of(ordinal, false);
  size_t theirs = other && other->cached_bytes ? other->cached_bytes(ordinal) : 0;
  return cx_memory_usage_of(ordinal).cached + theirs;
}

void cx_reset_peak_memory(int ordinal) {
  cx_pool *pool = pool_of(ordinal, false);
  cx_memory_lock();
  pool->peak = pool->in_use;
  cx_memory_unlock();
}
