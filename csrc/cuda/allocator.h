/* The process's one allocator, for GPU, pinned and host memory. Any thread may call it.
 *
 * Asking the driver for memory is slow, and giving it back waits for the GPU. So freed blocks are
 * cached, and a request takes the smallest cached block that fits, splitting it if it is larger.
 * Neighbours merge again when both are free.
 *
 * - Work on a stream runs in order, so a freed block can serve that stream at once. It never
 *   serves another.
 * - A storage can be used on any stream. Where a GPU has several, a freed storage is therefore
 *   reused only after a wait for that GPU, which happens when nothing else in the cache fits.
 * - Requests up to 1 MB share segments of 2 MB, and those up to 10 MB share segments of 20 MB.
 * - A segment cannot be given back while any of it is in use. So a block over 200 MB serves a
 *   request under an eighth of its size only when memory has run out.
 * - Scratch memory has segments of its own, so that an operation finds its workspace at the same
 *   address each time. A new one replaces the idle ones that were too small for its request.
 * - The host's own allocator is quick, so only scratch memory is cached there.
 * - Lua's collector cannot see this memory. It is run when storages have doubled, from 256 MB.
 * - When memory runs out, the collector runs until it frees nothing more, the cache is given back,
 *   and the exact size is tried.
 * - Closing a stream empties its device's cache. With no stream open, nothing is cached.
 * - Beside a neighbor that caches, GPU blocks are borrowed from its cache and never kept in ours.
 *   Beside any other, only scratch memory is cached on a GPU.
 * - THC_CACHING_ALLOCATOR=0 turns caching off. */
#ifndef CX_CUDA_ALLOCATOR_H
#define CX_CUDA_ALLOCATOR_H

#include "cuda/collector.h"
#include "cuda/device.h"

typedef enum {
  CX_STORAGE, /* outlives the operation that made it, so it may become Lua's garbage */
  CX_SCRATCH, /* used only on the stream that it is for */
  CX_STAGING  /* pinned host memory, to be freed only when no queued copy uses it */
} cx_memory_kind;

typedef struct cx_block {
  void *data;
  size_t bytes;          /* at least what was asked for */
  struct cx_block *link; /* for its owner's lists */
  /* The rest is the allocator's. */
  struct cx_pool *pool;
  CUstream stream;
  struct cx_block *before, *after; /* its neighbours in the segment */
  cx_memory_kind kind;
  bool small, cacheable, cached, borrowed;
} cx_block;

/* Another library that allocates on the same GPUs, and cannot ask us for memory. A function that it
 * lacks is NULL. The first three need the GPU's context to be current. */
typedef struct {
  cx_status (*allocate)(void **data, size_t bytes, CUstream stream);
  void (*release)(void *data);
  void (*empty_cache)(void);
  size_t (*cached_bytes)(int ordinal);
} cx_neighbor;

typedef struct {
  size_t in_use, cached, peak;
} cx_memory_usage;

/* A stream's device keeps a cache from the first of these to the second. */
cx_status cx_allocator_attach(int ordinal, CUstream stream);
void cx_allocator_detach(int ordinal);

/* For the rest of the process. */
void cx_allocator_set_neighbor(const cx_neighbor *library);

/* For an attached stream. Finalizers may run. */
cx_status cx_allocate(int ordinal, CUstream stream, cx_memory_kind kind, size_t bytes,
                      cx_collector *collector, cx_block **block);
/* Takes NULL too. Queued work may still be using the block, unless it is for staging. */
void cx_free(cx_block *block);

/* Gives the device's cached memory, and the neighbor's, back to the driver or the system. */
void cx_empty_cache(int ordinal);
/* What cx_allocate does when memory runs out, for a library's own allocation that has failed. */
void cx_reclaim_memory(int ordinal, cx_collector *collector);

bool cx_allocator_is_caching(void);
cx_memory_usage cx_memory_usage_of(int ordinal);
/* What we and the neighbor have cached on a GPU, which the driver counts as used. */
size_t cx_reusable_bytes(int ordinal);
void cx_reset_peak_memory(int ordinal);

#endif
