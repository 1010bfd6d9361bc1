/* Prompts Lua's garbage collector, which cannot see the memory of storages. */
#ifndef CX_CUDA_COLLECTOR_H
#define CX_CUDA_COLLECTOR_H

#include <stdbool.h>
#include <stddef.h>

/* One Lua state's garbage collector. */
typedef struct {
  /* Runs a whole cycle, and gives the size of Lua's heap afterwards; or 0 if it cannot run now. */
  size_t (*run)(void *self);
  void *self;
  size_t threshold; /* the bytes of storage at which it runs next */
  bool running;
} cx_collector;

/* Adds to the bytes that the process's storages hold. */
void cx_count_storage(ptrdiff_t bytes);
/* Runs it if a new storage of this size means that storages have doubled, from 256 MB. */
void cx_collect_if_due(cx_collector *collector, size_t bytes);
/* Runs it until it frees nothing more. */
void cx_collect_everything(cx_collector *collector);

#endif
