/* An interpreter of PTX, written from the PTX ISA manual. It knows nothing of the driver, and its
 * caller must let only one thread in at a time. */
#ifndef SIM_PTX_H
#define SIM_PTX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PTX_MESSAGE = 280, PTX_WIDTHS = 5, PTX_MAX_STATIC_SHARED = 48 << 10 };
enum { PTX_MAX_DYNAMIC_SHARED = 227 << 10 };

typedef struct ptx_module ptx_module;

typedef struct {
  size_t offset, bytes;
} ptx_extent;

typedef struct ptx_kernel {
  struct ptx_kernel *next;
  const char *name;
  const ptx_extent *parameters;
  int parameter_count;
  size_t parameter_bytes, shared_bytes, local_bytes;
  unsigned max_threads;       /* from .maxntid, or 0 */
  unsigned required_block[3]; /* from .reqntid, or zeros */
  struct ptx_program *program;
} ptx_kernel;

/* NULL, with the reason, unless every instruction that a kernel can reach is known. */
ptx_module *ptx_load(const char *text, char why[PTX_MESSAGE]);
void ptx_unload(ptx_module *module);
ptx_kernel *ptx_kernels(const ptx_module *module);

/* One allocation of global memory. */
typedef struct {
  uint64_t start;
  size_t bytes;
  char *data;
  bool *written; /* for each byte; NULL if all count as written */
} ptx_region;

/* A request is one warp's access. test/support/sim_kernels.lua repeats these two layouts. */
typedef struct {
  uint64_t requests, sectors, bytes;
  uint64_t widths[PTX_WIDTHS]; /* requests of 1, 2, 4, 8 and 16 bytes for each thread */
} ptx_traffic;

typedef struct {
  uint64_t launches, threads, instructions, warp_instructions;
  uint64_t shared_requests, bank_conflicts, local_requests;
  ptx_traffic loads, stores, atomics;
} ptx_counters;

typedef struct {
  const ptx_kernel *kernel;
  unsigned grid[3], block[3];
  size_t dynamic_shared;
  const void *arguments;
  bool reversed;        /* blocks and warps run from last to first */
  bool allow_unwritten; /* all global memory counts as written */
  uint64_t max_steps;   /* for one block, in instructions of a warp */
  ptx_counters *counters;
  /* Gives NULL and the allocation that holds an address, or else what is wrong with it. */
  const char *(*find_region)(uint64_t address, ptx_region *region);
  void (*report)(const char *violation);
} ptx_launch;

/* Races and undefined values are reported, but the kernel goes on, as it would on a GPU. */
typedef enum { PTX_FINISHED, PTX_ILLEGAL_ADDRESS, PTX_MISALIGNED, PTX_FAILED } ptx_outcome;
ptx_outcome ptx_run(const ptx_launch *launch);

#endif
