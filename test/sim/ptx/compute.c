/* Running the instructions that touch only registers. */
#include "machine.h"

#include <fenv.h>

static double saturate(double value) {
  return value > 1 ? 1 : value > 0 ? value : 0;
}

/* With .ftz, .sat or a directed rounding. */
static void compute_adjusted(const ptx_instruction *it, uint64_t *result,
                             const uint64_t **sources) {
  static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  ptx_row flushed[MAX_OPERANDS];
  for (int i = 0; it->flushes && it->source_type.family == F32 && it->sources[i]; i++) {
    for (int lane = 0; lane < WARP_SIZE; lane++) flushed[i][lane] = flush_f32(sources[i][lane]);
    sources[i] = flushed[i];
  }
  bool directed = it->rounding && !it->to_integer;
  if (directed) (void)fesetround(modes[it->rounding]);
  it->compute(result, sources, it);
  if (directed) (void)fesetround(FE_TONEAREST);
  for (int lane = 0; lane < WARP_SIZE; lane++) {
    uint64_t *bits = &result[lane];
    if (it->type.family == F32 && it->flushes) *bits = flush_f32(*bits);
    if (it->type.family == F32 && it->saturates) *bits = f32_bits((float)saturate(as_f32(*bits)));
    if (it->type.family == F64 && it->saturates) *bits = f64_bits(saturate(as_f64(*bits)));
  }
}

static uint32_t undefined_result(const machine *m) {
  const int *sources = m->instruction->sources;
  uint32_t a = undefined_lanes(m, sources[0]), b = undefined_lanes(m, sources[1]);
  uint32_t rest = undefined_lanes(m, sources[2]) | undefined_lanes(m, sources[3]);
  int variant = m->instruction->opcode == OP_COMPUTE ? m->instruction->variant : COMPUTE_PLAIN;
  if (variant == COMPUTE_PLAIN || !(a | b)) return a | b | rest;
  if (variant == COMPUTE_SELECT) {
    uint32_t first = true_lanes(m, sources[2], false);
    return (a & first) | (b & ~first) | rest;
  }
  /* A defined false decides an `and`, and a defined true an `or`. */
  uint32_t decided = (~a & true_lanes(m, sources[0], variant == COMPUTE_AND)) |
                     (~b & true_lanes(m, sources[1], variant == COMPUTE_AND));
  return (a | b) & ~decided;
}

void ptx_compute_lanes(machine *m, uint32_t lanes) {
  const ptx_instruction *it = m->instruction;
  const uint64_t *sources[MAX_OPERANDS];
  for (int i = 0; i < MAX_OPERANDS; i++) sources[i] = row_of(m, it->sources[i]);
  if (m->warp->any_undefined) ptx_set_undefined(m, it->results[0], lanes, undefined_result(m));
  ptx_row aside;
  uint64_t *row = m->warp->registers[it->results[0]];
  uint64_t *result = lanes == m->warp->alive && !it->overwrites_source ? row : aside;
  if (it->adjusted)
    compute_adjusted(it, result, sources);
  else
    it->compute(result, sources, it);
  if (result == row) return;
  if (lanes == m->warp->alive)
    for (int lane = 0; lane < WARP_SIZE; lane++) row[lane] = aside[lane];
  else
    EACH_LANE(lane, lanes) row[lane] = aside[lane];
}

void ptx_carry(machine *m, uint32_t lanes) {
  typedef unsigned __int128 wide;
  const ptx_instruction *it = m->instruction;
  int bits = it->type.bits;
  uint64_t *carry = m->warp->registers[REG_CARRY];
  ptx_set_undefined(m, it->results[0], lanes, undefined_result(m));
  EACH_LANE(lane, lanes) {
    uint64_t a = row_of(m, it->sources[0])[lane], b = row_of(m, it->sources[1])[lane];
    if (it->variant & (CARRY_LOW | CARRY_HIGH)) {
      wide product = it->type.family == SIGNED
                         ? (wide)((__int128)sign_extend(a, bits) * sign_extend(b, bits))
                         : (wide)zero_extend(a, bits) * zero_extend(b, bits);
      a = (uint64_t)(it->variant & CARRY_HIGH ? product >> bits : product);
      b = row_of(m, it->sources[2])[lane];
    }
    wide term = (wide)zero_extend(b, bits) + (it->variant & CARRY_IN ? carry[lane] & 1 : 0);
    wide total = zero_extend(a, bits) + (it->variant & CARRY_SUBTRACT ? 0 - term : term);
    m->warp->registers[it->results[0]][lane] = (uint64_t)total;
    if (it->variant & CARRY_OUT) carry[lane] = (uint64_t)(total >> bits);
  }
}

void ptx_unpack(machine *m, uint32_t lanes) {
  const ptx_instruction *it = m->instruction;
  const uint64_t *source = row_of(m, it->sources[0]);
  for (int i = 0; i < it->elements; i++) {
    uint64_t *result = m->warp->registers[it->results[i]];
    int shift = it->type.bits / it->elements * i;
    EACH_LANE(lane, lanes) result[lane] = source[lane] >> shift;
    ptx_set_undefined(m, it->results[i], lanes, undefined_result(m));
  }
}
