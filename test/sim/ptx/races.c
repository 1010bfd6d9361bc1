/* Races in shared memory. Only a barrier of the block, or of the warp, orders two threads: lanes
 * do not run in step from sm_70 on, and a shuffle orders no memory. */
#include "machine.h"

typedef enum { PLAIN, ATOMIC, COMPARE_AND_SWAP } access_kind;

typedef struct {
  uint64_t time : 52, kind : 2, thread : 10;
} past_access;

/* Two readers are enough to leave one that a writer is not ordered with, but for partial barriers.
 */
static struct { past_access write, reads[2]; } history[SHARED_BYTES];

/* Time never starts again, so what earlier blocks have left in the history is all in the past. */
static uint64_t now, block_met;

void ptx_order_block(void) {
  block_met = ++now;
}

void ptx_order_lanes(warp *within, uint32_t lanes) {
  now++;
  if (lanes == within->present) {
    within->all_met = now;
    return;
  }
  EACH_LANE(one, lanes) {
    EACH_LANE(other, lanes) within->met[one][other] = now;
  }
}

static inline bool ordered(const warp *w, past_access earlier, unsigned lane) {
  if (earlier.time < block_met) return true;
  if (earlier.thread / WARP_SIZE != w->index) return false;
  unsigned other = earlier.thread % WARP_SIZE;
  return other == lane || earlier.time < w->all_met || earlier.time < w->met[lane][other];
}

static void race(machine *m, unsigned lane, past_access earlier, const char *deed) {
  if (m->reported_race) return;
  m->reported_race = true;
  ptx_report(m, lane, "a race in shared memory: thread %d %s it, with no barrier since",
             (int)earlier.thread, deed);
}

/* Let through: two atomics, two stores of one value, and the read that starts a compare-and-swap.
 */
void ptx_check_race(machine *m, unsigned lane, size_t offset, size_t bytes, bool changes) {
  const ptx_instruction *it = m->instruction;
  const warp *w = m->warp;
  access_kind kind = PLAIN;
  if (it->opcode == OP_ATOMIC) kind = it->variant == ATOM_CAS ? COMPARE_AND_SWAP : ATOMIC;
  past_access current = {now, kind, (unsigned)w->index * WARP_SIZE + lane};
  int shift = m->program->granule_shift;
  for (size_t cell = offset >> shift; cell < (offset + bytes) >> shift; cell++) {
    past_access *write = &history[cell].write, *reads = history[cell].reads;
    if (it->opcode == OP_LOAD) {
      if (write->kind != COMPARE_AND_SWAP && !ordered(w, *write, lane))
        race(m, lane, *write, "wrote");
      bool keep_older = reads[1].time >= block_met && reads[1].thread / WARP_SIZE != w->index;
      if (!keep_older && !ordered(w, reads[0], lane)) reads[1] = reads[0];
      reads[0] = current;
      continue;
    }
    bool harmless = kind == PLAIN ? !changes && write->kind == PLAIN : write->kind != PLAIN;
    if (!harmless && !ordered(w, *write, lane)) race(m, lane, *write, "wrote");
    for (int i = 0; kind != COMPARE_AND_SWAP && i < 2; i++)
      if (!ordered(w, reads[i], lane)) race(m, lane, reads[i], "read");
    *write = current;
  }
}
