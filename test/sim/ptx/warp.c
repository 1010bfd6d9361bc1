/* Running a warp. Its lanes part at branches into groups, which merge when they meet. */
#include "machine.h"

#include <limits.h>

/* Lanes that join a waiting group may be the ones that it waits for, so it tries again. */
static void park(warp *w, int at, uint32_t lanes, bool waiting) {
  if (!lanes) return;
  for (lane_group *group = w->groups; group < w->groups + w->group_count; group++) {
    if (group->at != at) continue;
    *group = (lane_group){at, group->lanes | lanes, false};
    return;
  }
  w->groups[w->group_count++] = (lane_group){at, lanes, waiting};
}

static void jump_by_lane(machine *m, uint32_t lanes) {
  const ptx_instruction *it = m->instruction;
  ptx_require_defined(m, it->sources[0], lanes, "decides a branch");
  EACH_LANE(lane, lanes) {
    uint32_t value = (uint32_t)row_of(m, it->sources[0])[lane];
    if (it->opcode == OP_BRANCH_TABLE && value >= (uint32_t)it->length) {
      ptx_report(m, lane, "the index %u is out of bounds of its branch table", value);
      ptx_stop(m, PTX_FAILED);
    }
    int to = it->opcode == OP_RETURN ? (int)value : m->program->branch_tables[it->target + value];
    park(m->warp, to, 1U << lane, false);
  }
}

/* For the instructions after which the lanes are somewhere else, or wait. */
static void transfer(machine *m, int at, uint32_t lanes) {
  const ptx_instruction *it = m->instruction;
  warp *w = m->warp;
  switch (it->opcode) {
  case OP_CALL:
    EACH_LANE(lane, lanes) w->registers[it->results[0]][lane] = (uint64_t)at + 1;
    park(w, it->target, lanes, false);
    break;
  case OP_BRANCH:
    park(w, it->target, lanes, false);
    break;
  case OP_BRANCH_TABLE:
  case OP_RETURN:
    jump_by_lane(m, lanes);
    break;
  case OP_EXIT:
    w->alive &= ~lanes;
    for (int i = 0; i < w->group_count; i++) w->groups[i].waiting = false;
    break;
  case OP_TRAP:
    ptx_report(m, (unsigned)__builtin_ctz(lanes), "the kernel trapped");
    ptx_stop(m, PTX_FAILED);
  default:
    park(w, at, lanes, true);
  }
}

/* False if the lanes do not simply go on to the next instruction. */
static inline bool execute(machine *m, uint32_t lanes) {
  const ptx_instruction *it = m->instruction;
  switch (it->opcode) {
  case OP_COMPUTE:
    ptx_compute_lanes(m, lanes);
    return true;
  case OP_CARRY:
    ptx_carry(m, lanes);
    return true;
  case OP_UNPACK:
    ptx_unpack(m, lanes);
    return true;
  case OP_LOAD:
  case OP_STORE:
  case OP_ATOMIC:
    ptx_access(m, lanes);
    return true;
  case OP_COPY:
    ptx_copy_local(m, lanes);
    return true;
  case OP_ACTIVE_MASK:
    EACH_LANE(lane, lanes) m->warp->registers[it->results[0]][lane] = lanes;
    ptx_set_undefined(m, it->results[0], lanes, 0);
    return true;
  case OP_FENCE:
    return true;
  default:
    return it->opcode >= OP_WARP_BARRIER && ptx_exchange(m, lanes);
  }
}

/* It moves at each branch, and fast, so that a kernel that waits for it ends soon. */
static void advance_clock(machine *m) {
  enum { CYCLES_PER_INSTRUCTION = 1000 };
  uint64_t cycles = ((UINT64_C(1) << 40) - m->steps_left) * CYCLES_PER_INSTRUCTION;
  for (unsigned lane = 0; lane < WARP_SIZE; lane++) m->warp->registers[REG_CLOCK][lane] = cycles;
}

/* Runs a group until it leaves straight code, or reaches the rank at which another is ready. An
 * instruction that waits is counted when it goes through. */
static void run_group(machine *m, lane_group group, int until) {
  const ptx_instruction *code = m->program->code;
  uint64_t steps = 0;
  for (int at = group.at;; at++) {
    const ptx_instruction *it = m->instruction = &code[at];
    if (it->rank >= until) {
      park(m->warp, at, group.lanes, false);
      break;
    }
    uint32_t lanes = group.lanes;
    if (it->guard) {
      ptx_require_defined(m, it->guard, lanes, "decides a branch");
      lanes &= true_lanes(m, it->guard, it->negates_guard);
    }
    bool goes_on = !lanes || execute(m, lanes);
    steps += goes_on ? it->opcode != OP_COPY : it->opcode < OP_BARRIER;
    if (goes_on) continue;
    park(m->warp, at + 1, group.lanes & ~lanes, false);
    transfer(m, at, lanes);
    break;
  }
  m->counters->warp_instructions += steps;
  m->counters->instructions += steps * (uint64_t)__builtin_popcount(group.lanes);
  if (steps > m->steps_left) {
    ptx_report(m, (unsigned)__builtin_ctz(group.lanes), "the block does not seem to end");
    ptx_stop(m, PTX_FAILED);
  }
  m->steps_left -= steps;
}

void ptx_run_warp(machine *m) {
  warp *w = m->warp;
  for (;;) {
    int chosen = -1, lowest = INT_MAX, second = INT_MAX;
    for (int i = 0; i < w->group_count; i++) {
      int rank = m->program->code[w->groups[i].at].rank;
      if (w->groups[i].waiting || rank >= second) continue;
      second = rank < lowest ? lowest : rank;
      if (rank < lowest) lowest = rank, chosen = i;
    }
    if (chosen < 0) return;
    lane_group group = w->groups[chosen];
    w->groups[chosen] = w->groups[--w->group_count];
    if (m->program->special_registers >> REG_CLOCK & 1) advance_clock(m);
    run_group(m, group, second);
  }
}
