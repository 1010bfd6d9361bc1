/* Running a grid: its blocks, their warps, and the barriers between those. */
#include "machine.h"

#include <stdlib.h>
#include <string.h>

enum { POISON = 0xFF };

/* Kept between launches, so that a small one allocates nothing. */
static warp warps[MAX_WARPS];
static char shared[SHARED_BYTES];
static bool shared_written[SHARED_BYTES];
static char *storage;
static size_t storage_bytes;

static unsigned block_threads(const ptx_launch *launch) {
  return launch->block[0] * launch->block[1] * launch->block[2];
}

static int block_warps(const ptx_launch *launch) {
  return (int)((block_threads(launch) + WARP_SIZE - 1) / WARP_SIZE);
}

/* Without barriers each warp ends before the next begins, and they can all use one's storage. */
static void lay_out_warps(const machine *m) {
  size_t registers = (size_t)m->program->registers;
  size_t local = WARP_SIZE * m->launch->kernel->local_bytes;
  size_t each = (registers * (sizeof(ptx_row) + sizeof(uint32_t)) + 2 * local + 63) / 64 * 64;
  size_t step = m->program->has_barrier ? each : 0;
  int count = block_warps(m->launch);
  size_t needed = each + step * (size_t)(count - 1);
  if (storage_bytes < needed) {
    free(storage);
    storage = sim_alloc(1, storage_bytes = needed);
  }
  for (int i = 0; i < count; i++) {
    warp *w = &warps[i];
    w->index = i;
    w->registers = (ptx_row *)(storage + step * (size_t)i);
    w->undefined = (uint32_t *)(w->registers + registers);
    w->local = (char *)(w->undefined + registers);
    w->local_written = (bool *)(w->local + local);
  }
}

static uint32_t uniform_value(const machine *m, int special) {
  if (special < REG_CTAID) return m->launch->block[special - REG_NTID];
  if (special < REG_NCTAID) return m->block[special - REG_CTAID];
  if (special < REG_LANEID) return m->launch->grid[special - REG_NCTAID];
  return special == REG_WARPID ? (uint32_t)m->warp->index : (uint32_t)m->launch->dynamic_shared;
}

static void fill_thread_index(const machine *m, int axis, uint64_t *row) {
  const unsigned *size = m->launch->block;
  unsigned first = (unsigned)m->warp->index * WARP_SIZE;
  unsigned index[3] = {first % size[0], first / size[0] % size[1], first / size[0] / size[1]};
  for (int lane = 0; lane < WARP_SIZE; lane++) {
    row[lane] = index[axis];
    if (++index[0] < size[0]) continue;
    index[0] = 0;
    if (++index[1] == size[1]) index[1] = 0, index[2]++;
  }
}

static void fill_special(const machine *m, int special) {
  uint64_t *row = m->warp->registers[special];
  if (special < REG_NTID) {
    fill_thread_index(m, special - REG_TID, row);
  } else if (special == REG_LANEID) {
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) row[lane] = lane;
  } else if (special >= REG_LANEMASK_EQ && special <= REG_LANEMASK_GE) {
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
      uint32_t own = 1U << lane, below = own - 1;
      const uint32_t masks[] = {own, below, below | own, ~(below | own), ~below};
      row[lane] = masks[special - REG_LANEMASK_EQ];
    }
  } else {
    uint32_t value = uniform_value(m, special);
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) row[lane] = value;
  }
}

static void start_warp(const machine *m) {
  warp *w = m->warp;
  unsigned threads = block_threads(m->launch) - (unsigned)w->index * WARP_SIZE;
  w->present = w->alive = threads < WARP_SIZE ? (1U << threads) - 1 : UINT32_MAX;
  w->groups[0] = (lane_group){.lanes = w->alive};
  w->group_count = 1;
  w->any_undefined = false;
  memset(w->local_written, false, WARP_SIZE * m->launch->kernel->local_bytes);
  for (uint32_t rest = m->program->special_registers; rest; rest &= rest - 1)
    fill_special(m, __builtin_ctz(rest));
}

static void forget_shared(size_t offset, size_t bytes) {
  memset(shared + offset, POISON, bytes);
  memset(shared_written + offset, false, bytes);
}

/* No lane can run. That is right only if every thread of the block is at one barrier. */
static void check_barrier(machine *m, int count, int at) {
  for (warp *w = warps; w < warps + count; w++)
    for (const lane_group *group = w->groups; group < w->groups + w->group_count; group++) {
      if (m->program->code[group->at].opcode == OP_BARRIER) continue;
      m->warp = w;
      m->instruction = &m->program->code[group->at];
      ptx_report(m, (unsigned)__builtin_ctz(group->lanes),
                 "a bad member mask: it names lanes that never come");
      ptx_stop(m, PTX_FAILED);
    }
  m->instruction = &m->program->code[at];
  for (warp *w = warps; w < warps + count; w++) {
    uint32_t missing = w->present;
    for (int i = 0; i < w->group_count; i++)
      if (w->groups[i].at == at) missing &= ~w->groups[i].lanes;
    if (!missing) continue;
    m->warp = w;
    unsigned lane = (unsigned)__builtin_ctz(missing);
    ptx_report(m, lane, "a bad barrier: the thread %s",
               w->alive >> lane & 1 ? "waits at another" : "has exited");
    ptx_stop(m, PTX_FAILED);
  }
}

static void reduce_at_barrier(machine *m, int count) {
  const ptx_instruction *it = m->instruction;
  unsigned in_favour = 0;
  for (m->warp = warps; m->warp < warps + count; m->warp++) {
    ptx_require_defined(m, it->sources[0], m->warp->present, "is used in a vote");
    uint32_t ballot = true_lanes(m, it->sources[0], it->negates_source) & m->warp->present;
    in_favour += (unsigned)__builtin_popcount(ballot);
  }
  uint64_t result = ptx_vote_result(it->variant, in_favour, block_threads(m->launch));
  for (m->warp = warps; m->warp < warps + count; m->warp++) {
    EACH_LANE(lane, m->warp->present) m->warp->registers[it->results[0]][lane] = result;
    ptx_set_undefined(m, it->results[0], m->warp->present, 0);
  }
}

/* False when the block has ended. */
static bool pass_barrier(machine *m, int count) {
  const warp *waiting = warps;
  while (waiting < warps + count && !waiting->group_count) waiting++;
  if (waiting == warps + count) return false;
  int at = waiting->groups[0].at;
  check_barrier(m, count, at);
  if (m->instruction->variant) reduce_at_barrier(m, count);
  for (int i = 0; i < count; i++) warps[i].groups[0] = (lane_group){at + 1, warps[i].alive, false};
  m->counters->warp_instructions += (uint64_t)count;
  m->counters->instructions += block_threads(m->launch);
  return true;
}

static void run_block(machine *m) {
  int count = block_warps(m->launch);
  forget_shared(0, m->launch->kernel->shared_bytes);
  forget_shared(DYNAMIC_SHARED_OFFSET, m->launch->dynamic_shared);
  m->steps_left = m->launch->max_steps;
  for (bool starting = true; starting || pass_barrier(m, count); starting = false) {
    ptx_order_block();
    for (int i = 0; i < count; i++) {
      m->warp = &warps[m->launch->reversed ? count - 1 - i : i];
      if (starting) start_warp(m);
      ptx_run_warp(m);
    }
  }
}

static void run_grid(machine *m) {
  if (setjmp(m->stop)) return;
  const unsigned *grid = m->launch->grid;
  uint64_t blocks = (uint64_t)grid[0] * grid[1] * grid[2];
  m->counters->launches++;
  m->counters->threads += blocks * block_threads(m->launch);
  for (uint64_t i = 0; i < blocks; i++) {
    uint64_t index = m->launch->reversed ? blocks - 1 - i : i;
    for (int axis = 0; axis < 3; index /= grid[axis++])
      m->block[axis] = (unsigned)(index % grid[axis]);
    run_block(m);
  }
}

ptx_outcome ptx_run(const ptx_launch *launch) {
  machine m = {.launch = launch,
               .program = launch->kernel->program,
               .counters = launch->counters,
               .shared = shared,
               .shared_written = shared_written};
  lay_out_warps(&m);
  run_grid(&m);
  return m.outcome;
}
