/* Shuffles, votes and barriers within a warp. */
#include "machine.h"

#include <string.h>

uint64_t ptx_vote_result(int variant, unsigned in_favour, unsigned voters) {
  if (variant == VOTE_COUNT) return in_favour;
  if (variant == VOTE_ANY) return in_favour > 0;
  return in_favour == voters || (variant == VOTE_UNIFORM && !in_favour);
}

/* The lane to read from, or -1 if that is out of range. */
static int shuffle_source(int variant, int lane, uint64_t b, uint64_t c) {
  int operand = (int)(b & 31), clamp = (int)(c & 31), segment = (int)(c >> 8 & 31);
  int first = lane & segment, bound = first | (clamp & ~segment);
  if (variant == SHUFFLE_UP) return lane - operand >= bound ? lane - operand : -1;
  int source = variant == SHUFFLE_DOWN        ? lane + operand
               : variant == SHUFFLE_BUTTERFLY ? lane ^ operand
                                              : first | (operand & ~segment);
  return source <= bound ? source : -1;
}

static void shuffle(machine *m, uint32_t members) {
  const ptx_instruction *it = m->instruction;
  const uint64_t *b = row_of(m, it->sources[1]), *c = row_of(m, it->sources[2]);
  ptx_row values, *registers = m->warp->registers;
  memcpy(values, row_of(m, it->sources[0]), sizeof values);
  ptx_require_defined(m, it->sources[1], members, "chooses a lane");
  uint32_t unusable = undefined_lanes(m, it->sources[0]) | ~members, undefined = 0;
  EACH_LANE(lane, members) {
    int source = shuffle_source(it->variant, (int)lane, b[lane], c[lane]);
    if (it->results[1]) registers[it->results[1]][lane] = source >= 0;
    if (source < 0) source = (int)lane;
    if (!(members >> source & 1)) ptx_note_undefined(m, "a lane that is not in the shuffle");
    registers[it->results[0]][lane] = values[source];
    undefined |= (unusable >> source & 1) << lane;
  }
  ptx_set_undefined(m, it->results[0], members, undefined);
  ptx_set_undefined(m, it->results[1], members, 0);
}

static void vote(machine *m, uint32_t members) {
  const ptx_instruction *it = m->instruction;
  uint32_t ballot = true_lanes(m, it->sources[0], it->negates_source) & members;
  uint64_t result = it->variant == VOTE_BALLOT
                        ? ballot
                        : ptx_vote_result(it->variant, (unsigned)__builtin_popcount(ballot),
                                          (unsigned)__builtin_popcount(members));
  EACH_LANE(lane, members) m->warp->registers[it->results[0]][lane] = result;
}

static void match(machine *m, uint32_t members) {
  const ptx_instruction *it = m->instruction;
  ptx_row values;
  memcpy(values, row_of(m, it->sources[0]), sizeof values);
  EACH_LANE(lane, members) {
    uint32_t equal = 0;
    EACH_LANE(other, members) {
      if (!zero_extend(values[lane] ^ values[other], it->type.bits)) equal |= 1U << other;
    }
    m->warp->registers[it->results[0]][lane] = equal;
  }
}

static void reduce(machine *m, uint32_t members) {
  const ptx_instruction *it = m->instruction;
  const uint64_t *values = row_of(m, it->sources[0]);
  uint64_t result = values[__builtin_ctz(members)];
  EACH_LANE(lane, members & (members - 1)) {
    result = ptx_atomic_result(it, result, values[lane], 0, false);
  }
  EACH_LANE(lane, members) m->warp->registers[it->results[0]][lane] = result;
}

static void exchange_among(machine *m, uint32_t members) {
  const ptx_instruction *it = m->instruction;
  if (it->opcode == OP_WARP_BARRIER) {
    ptx_order_lanes(m->warp, members);
  } else if (it->opcode == OP_SHUFFLE) {
    shuffle(m, members);
  } else {
    ptx_require_defined(m, it->sources[0], members, "is used in a vote");
    (it->opcode == OP_VOTE ? vote : it->opcode == OP_MATCH ? match : reduce)(m, members);
    ptx_set_undefined(m, it->results[0], members, 0);
  }
}

_Noreturn static void refuse_mask(machine *m, unsigned lane, const char *fault) {
  ptx_report(m, lane, "a bad member mask: %s", fault);
  ptx_stop(m, PTX_FAILED);
}

/* Lanes that have exited need not come. Several sets of lanes may use one instruction at once. */
bool ptx_exchange(machine *m, uint32_t lanes) {
  const uint64_t *masks = row_of(m, m->instruction->base);
  uint32_t named = 0;
  EACH_LANE(lane, lanes) {
    if (!(masks[lane] >> lane & 1)) refuse_mask(m, lane, "it leaves out the lane itself");
    named |= (uint32_t)masks[lane];
  }
  if (named & m->warp->alive & ~lanes) return false;
  for (uint32_t rest = lanes; rest;) {
    uint32_t mask = (uint32_t)masks[__builtin_ctz(rest)], members = mask & lanes;
    EACH_LANE(lane, members) {
      if ((uint32_t)masks[lane] != mask) refuse_mask(m, lane, "its lanes give different masks");
    }
    exchange_among(m, members);
    rest &= ~members;
  }
  return true;
}
