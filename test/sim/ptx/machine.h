/* A running kernel. Blocks run one at a time, and so do a block's warps, each until its next
 * barrier. A set of lanes is a mask of 32 bits. */
#ifndef SIM_PTX_MACHINE_H
#define SIM_PTX_MACHINE_H

#include "program.h"

#include <setjmp.h>

enum { MAX_WARPS = 32, SHARED_BYTES = DYNAMIC_SHARED_OFFSET + PTX_MAX_DYNAMIC_SHARED };

#define EACH_LANE(lane, lanes)                                                                     \
  for (uint32_t lane##_rest = (lanes), lane = 0;                                                   \
       lane##_rest && (lane = (uint32_t)__builtin_ctz(lane##_rest), true);                         \
       lane##_rest &= lane##_rest - 1)

/* Lanes that are at the same instruction. */
typedef struct {
  int at;
  uint32_t lanes;
  bool waiting; /* for other lanes or warps */
} lane_group;

typedef struct {
  int index;
  uint32_t present, alive; /* the lanes that it began with, and those that have not exited */
  lane_group groups[WARP_SIZE];
  int group_count;
  ptx_row *registers;
  char *local;
  bool *local_written;
  /* For each register, the lanes in which it is undefined; kept only once there is any. */
  uint32_t *undefined;
  bool any_undefined;
  /* The times of the latest barrier of the whole warp, and of each two lanes. */
  uint64_t all_met, met[WARP_SIZE][WARP_SIZE];
} warp;

typedef struct {
  const ptx_launch *launch;
  const ptx_program *program;
  ptx_counters *counters;
  unsigned block[3];
  warp *warp;                         /* the one that is running */
  const ptx_instruction *instruction; /* and where */
  uint64_t steps_left;
  char *shared;
  bool *shared_written;
  ptx_region region; /* the allocation that was last used */
  /* Where an undefined value last came from. */
  const char *undefined_source;
  int undefined_line;
  bool reported_undefined, reported_race;
  ptx_outcome outcome;
  jmp_buf stop;
} machine;

static inline const uint64_t *row_of(const machine *m, int operand) {
  return operand < 0 ? m->program->constants[~operand] : m->warp->registers[operand];
}

static inline uint32_t true_lanes(const machine *m, int predicate, bool negated) {
  const uint64_t *row = row_of(m, predicate);
  uint32_t lanes = 0;
  for (int lane = WARP_SIZE; lane--;) lanes = lanes * 2 + (uint32_t)(row[lane] & 1);
  return negated ? ~lanes : lanes;
}

static inline uint32_t undefined_lanes(const machine *m, int operand) {
  return m->warp->any_undefined && operand > 0 ? m->warp->undefined[operand] : 0;
}

/* faults.c */
void ptx_report(machine *m, unsigned lane, const char *format, ...) SIM_PRINTF(3);
_Noreturn void ptx_stop(machine *m, ptx_outcome outcome);
void ptx_note_undefined(machine *m, const char *source);
/* Says which of the lanes, all just written, now hold an undefined value. */
void ptx_set_undefined(machine *m, int result, uint32_t lanes, uint32_t undefined);
void ptx_require_defined(machine *m, int operand, uint32_t lanes, const char *use);

/* warp.c: runs the warp until all its lanes have exited or wait. */
void ptx_run_warp(machine *m);

/* compute.c */
void ptx_compute_lanes(machine *m, uint32_t lanes);
void ptx_carry(machine *m, uint32_t lanes);
void ptx_unpack(machine *m, uint32_t lanes);

/* memory.c */
void ptx_access(machine *m, uint32_t lanes);
void ptx_copy_local(machine *m, uint32_t lanes);

/* atomics.c: the value that an atomic instruction leaves in memory. */
uint64_t ptx_atomic_result(const ptx_instruction *it, uint64_t old, uint64_t b, uint64_t c,
                           bool in_global);

/* exchange.c: a shuffle, a vote or a warp's barrier. False if lanes have yet to come. */
bool ptx_exchange(machine *m, uint32_t lanes);
uint64_t ptx_vote_result(int variant, unsigned in_favour, unsigned voters);

/* races.c */
void ptx_order_block(void);
void ptx_order_lanes(warp *within, uint32_t lanes);
void ptx_check_race(machine *m, unsigned lane, size_t offset, size_t bytes, bool changes);

/* traffic.c */
void ptx_count_global(ptx_traffic *traffic, const uint64_t *addresses, uint32_t lanes, int bytes);
void ptx_count_shared(ptx_counters *counters, const uint64_t *addresses, uint32_t lanes, int bytes);

#endif
