#include "cuda/collector.h"

#include <stdatomic.h>
#include <stdint.h>

enum { MIN_COLLECTION_BYTES = 256 << 20, MAX_CYCLES = 32 };

static atomic_size_t storage_bytes;

void cx_count_storage(ptrdiff_t bytes) {
  storage_bytes += (size_t)bytes;
}

static size_t run_collector(cx_collector *collector) {
  collector->running = true;
  size_t heap = collector->run(collector->self);
  collector->running = false;
  return heap;
}

/* What a weak table or a finalizer lets go of in one cycle is freed only in the next. */
void cx_collect_everything(cx_collector *collector) {
  size_t heap = SIZE_MAX, held = SIZE_MAX;
  for (int cycle = 0; cycle < MAX_CYCLES; cycle++) {
    size_t heap_now = run_collector(collector), held_now = storage_bytes;
    if (heap_now >= heap && held_now >= held) return;
    heap = heap_now;
    held = held_now;
  }
}

static size_t threshold_for(size_t held) {
  return 2 * held > MIN_COLLECTION_BYTES ? 2 * held : MIN_COLLECTION_BYTES;
}

void cx_collect_if_due(cx_collector *collector, size_t bytes) {
  size_t held = storage_bytes + bytes;
  if (held > collector->threshold && held > MIN_COLLECTION_BYTES) {
    if (!run_collector(collector)) return;
    /* Before allowing more, be sure that what is left is not garbage that takes more cycles. */
    if (threshold_for(storage_bytes + bytes) > collector->threshold)
      cx_collect_everything(collector);
    collector->threshold = threshold_for(storage_bytes + bytes);
  } else if (threshold_for(held) < collector->threshold) {
    collector->threshold = threshold_for(held);
  }
}
