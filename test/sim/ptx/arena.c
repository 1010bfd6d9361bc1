/* Memory that is freed all at once, so that the parser can give up anywhere. */
#include "parser.h"

#include <stdlib.h>
#include <string.h>

struct ptx_chunk {
  struct ptx_chunk *next;
  max_align_t contents[];
};

void *ptx_allocate(struct ptx_chunk **arena, size_t bytes) {
  struct ptx_chunk *chunk = sim_alloc(1, sizeof *chunk + bytes);
  chunk->next = *arena;
  *arena = chunk;
  return chunk->contents;
}

void ptx_release(struct ptx_chunk *arena) {
  while (arena) {
    struct ptx_chunk *next = arena->next;
    free(arena);
    arena = next;
  }
}

/* An array is full when its count is a power of two. */
void *ptx_grow(struct ptx_chunk **arena, void *array, int count, size_t size) {
  if ((count & (count - 1)) == 0) {
    void *larger = ptx_allocate(arena, (count ? 2 * (size_t)count : 1) * size);
    array = count ? memcpy(larger, array, (size_t)count * size) : larger;
  }
  memset((char *)array + (size_t)count * size, 0, size);
  return array;
}
