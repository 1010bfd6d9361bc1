/* Device and pinned memory. A device address is an inaccessible reservation; its bytes are kept
 * elsewhere, and only from their first use, so that huge tensors cost nothing until computed on. */
#include "driver.h"

#include <stdlib.h>
#include <string.h>

/* Addresses get the alignment that the driver promises and no more. */
enum { ALIGNMENT = 256, POISON = 0xFF /* a NaN in half, float and double */ };

typedef struct {
  char *start;
  size_t bytes;
  size_t reached; /* the end of the furthest range that a library has asked about */
  char *contents;
  bool *written;      /* for each byte of device memory that has contents */
  sim_context *owner; /* NULL for pinned host memory */
} block;

static block *blocks; /* by address */
static size_t block_count, block_room;

static size_t blocks_up_to(const void *address) {
  size_t low = 0, high = block_count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if ((uintptr_t)blocks[middle].start <= (uintptr_t)address)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static size_t offset_in(const block *found, const void *address) {
  return (uintptr_t)address - (uintptr_t)found->start;
}

static block *find_block(const void *address) {
  size_t before = blocks_up_to(address);
  if (!before) return NULL;
  block *found = &blocks[before - 1];
  return offset_in(found, address) < found->bytes ? found : NULL;
}

static bool holds(const block *found, const void *address, size_t bytes) {
  return bytes <= found->bytes - offset_in(found, address);
}

static void count_block(const block *counted, int sign) {
  tally(LIVE, counted->owner ? "allocations" : "pinnedAllocations", sign);
  tally(LIVE, counted->owner ? "bytes" : "pinnedBytes", sign * (int64_t)counted->bytes);
  if (counted->owner) counted->owner->used += (size_t)(sign * (int64_t)counted->bytes);
}

static void add_block(block added) {
  if (block_count == block_room) {
    block_room = block_room * 2 + 64;
    block *larger = sim_alloc(block_room, sizeof *blocks);
    if (blocks) memcpy(larger, blocks, block_count * sizeof *blocks);
    free(blocks);
    blocks = larger;
  }
  size_t place = blocks_up_to(added.start);
  memmove(&blocks[place + 1], &blocks[place], (block_count++ - place) * sizeof *blocks);
  blocks[place] = added;
  count_block(&added, 1);
}

static size_t reservation(size_t bytes) {
  return bytes + (size_t)2 * ALIGNMENT;
}

/* Freeing waits for the GPU. It succeeds even when that reports an error, so leaks stay visible. */
static int free_block(void *address, bool on_device) {
  block *found = find_block(address);
  if (!found || found->start != address || (found->owner != NULL) != on_device)
    return misuse(CU_INVALID_VALUE, "not the start of a live allocation of this kind");
  TRY(forbid_capture());
  int status = finish_context(on_device ? found->owner : current_context());
  count_block(found, -1);
  if (on_device) sim_unreserve(found->start - ALIGNMENT, reservation(found->bytes));
  free(found->contents);
  free(found->written);
  memmove(found, found + 1, (size_t)(&blocks[--block_count] - found) * sizeof *blocks);
  return status;
}

const sim_context *owner_of(const void *address) {
  const block *found = find_block(address);
  return found ? found->owner : NULL;
}

static bool is_foreign(const block *found, const sim_context *user) {
  const sim_context *owner = found ? found->owner : NULL;
  return owner && owner != user && !(user && user->peers >> owner->ordinal & 1);
}

const char *any_gpu_range_fault(const void *address, size_t bytes) {
  const block *found = find_block(address);
  if (!found || !found->owner) return "is not in live device memory";
  return holds(found, address, bytes) ? NULL : "runs past the end of its allocation";
}

const char *range_fault(const void *address, size_t bytes) {
  LOCKED;
  block *found = find_block(address);
  if (is_foreign(found, current_context())) return "is on another GPU";
  if (found && found->reached < offset_in(found, address) + bytes)
    found->reached = offset_in(found, address) + bytes;
  return any_gpu_range_fault(address, bytes);
}

SIM_EXPORT double simReached(const void *address) {
  LOCKED;
  const block *found = find_block(address);
  return found ? (double)found->reached : 0;
}

static void give_contents(block *found) {
  if (found->contents) return;
  found->contents = sim_alloc(1, found->bytes);
  /* A huge block stays zeros, so that only the pages that are used take the host's memory. */
  if (found->bytes < (size_t)1 << 31) memset(found->contents, POISON, found->bytes);
  found->written = sim_alloc(found->bytes, sizeof(bool));
}

void *device_bytes(const void *address, size_t bytes) {
  if (any_gpu_range_fault(address, bytes)) {
    running_context()->poison = misuse(CU_ILLEGAL_ADDRESS, "queued work used freed memory");
    return NULL;
  }
  block *found = find_block(address);
  give_contents(found);
  return found->contents + offset_in(found, address);
}

bool *written_bytes(const void *address) {
  const block *found = find_block(address);
  return found->written + offset_in(found, address);
}

/* With unified addressing, a kernel reaches all pinned memory at the host's own addresses. */
const char *find_region(uint64_t address, ptx_region *region) {
  block *found = find_block((const void *)(uintptr_t)address);
  if (!found) return "is out of bounds of every live allocation";
  if (is_foreign(found, running_context())) return "is on another GPU";
  give_contents(found);
  *region = (ptx_region){(uintptr_t)found->start, found->bytes, found->contents, found->written};
  return NULL;
}

int host_memory_kind(const void *address, size_t bytes) {
  const block *found = find_block(address);
  if (!found) return address ? PAGEABLE : NOT_HOST_MEMORY;
  return !found->owner && holds(found, address, bytes) ? PINNED : NOT_HOST_MEMORY;
}

static size_t available_memory(const sim_context *context) {
  size_t limit = controls.memory_cap ? controls.memory_cap : gpu_memory();
  return limit > context->used ? limit - context->used : 0;
}

SIM_EXPORT int cuMemAlloc_v2(void **address, size_t bytes) {
  ENTER(NEEDS_CONTEXT);
  if (!bytes) return misuse(CU_INVALID_VALUE, "an allocation of no bytes");
  TRY(forbid_capture());
  if (bytes > available_memory(current_context())) return CU_OUT_OF_MEMORY;
  char *reserved = sim_reserve(reservation(bytes));
  if (!reserved) return CU_OUT_OF_MEMORY;
  add_block((block){.start = reserved + ALIGNMENT, .bytes = bytes, .owner = current_context()});
  *address = reserved + ALIGNMENT;
  return 0;
}

SIM_EXPORT int cuMemFree_v2(void *address) {
  ENTER(NEEDS_CONTEXT | RELEASES);
  return address ? free_block(address, true) : 0;
}

SIM_EXPORT int cuMemGetInfo_v2(size_t *available, size_t *total) {
  ENTER(NEEDS_CONTEXT);
  *available = available_memory(current_context());
  *total = gpu_memory();
  return 0;
}

static int allocate_pinned(void **memory, size_t bytes) {
  if (!bytes) return misuse(CU_INVALID_VALUE, "an allocation of no bytes");
  TRY(forbid_capture());
  char *start = malloc(bytes);
  if (!start) return CU_OUT_OF_MEMORY;
  *memory = memset(start, POISON, bytes);
  add_block((block){.start = start, .bytes = bytes, .contents = start});
  return 0;
}

SIM_EXPORT int cuMemAllocHost_v2(void **memory, size_t bytes) {
  ENTER(NEEDS_CONTEXT);
  return allocate_pinned(memory, bytes);
}

SIM_EXPORT int cuMemHostAlloc(void **memory, size_t bytes, unsigned flags) {
  ENTER(NEEDS_CONTEXT);
  return flags > 7 ? misuse(CU_INVALID_VALUE, "unknown flags") : allocate_pinned(memory, bytes);
}

SIM_EXPORT int cuMemHostGetDevicePointer_v2(void **address, void *memory, unsigned flags) {
  ENTER(NEEDS_CONTEXT);
  if (flags) return misuse(CU_INVALID_VALUE, "the flags must be 0");
  if (host_memory_kind(memory, 1) != PINNED) return misuse(CU_INVALID_VALUE, "not pinned memory");
  *address = memory;
  return 0;
}

/* Asking about other memory is no misuse. With unified addressing, all of it is mapped. */
SIM_EXPORT int cuMemHostGetFlags(unsigned *flags, void *memory) {
  enum { CU_MEMHOSTALLOC_DEVICEMAP = 2 };
  ENTER(NEEDS_CONTEXT);
  if (host_memory_kind(memory, 1) != PINNED) return CU_INVALID_VALUE;
  *flags = CU_MEMHOSTALLOC_DEVICEMAP;
  return 0;
}

SIM_EXPORT int cuMemFreeHost(void *memory) {
  ENTER(NEEDS_CONTEXT | RELEASES);
  return memory ? free_block(memory, false) : 0;
}
