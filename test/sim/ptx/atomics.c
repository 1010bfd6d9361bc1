/* The arithmetic of atom and red. */
#include "../half.h"
#include "machine.h"

static uint64_t add_halves(uint64_t a, uint64_t b) {
  return sim_to_half(sim_from_half((uint16_t)a) + sim_from_half((uint16_t)b));
}

/* In global memory, float sums flush subnormals. */
static uint64_t add(int family, uint64_t a, uint64_t b, bool in_global) {
  switch (family) {
  case F16:
    return add_halves(a, b);
  case F16X2:
    return add_halves(a >> 16, b >> 16) << 16 | add_halves(a, b);
  case F32:
    if (!in_global) return f32_bits(as_f32(a) + as_f32(b));
    return flush_f32(f32_bits(as_f32(flush_f32(a)) + as_f32(flush_f32(b))));
  case F64:
    return f64_bits(as_f64(a) + as_f64(b));
  default:
    return a + b;
  }
}

uint64_t ptx_atomic_result(const ptx_instruction *it, uint64_t old, uint64_t b, uint64_t c,
                           bool in_global) {
  old = extend(old, it->type);
  b = extend(b, it->type);
  bool less = it->type.family == SIGNED ? (int64_t)old < (int64_t)b : old < b;
  switch (it->variant) {
  case ATOM_ADD:
    return add(it->type.family, old, b, in_global);
  case ATOM_MIN:
    return less ? old : b;
  case ATOM_MAX:
    return less ? b : old;
  case ATOM_INC:
    return less ? old + 1 : 0;
  case ATOM_DEC:
    return old == 0 || old > b ? b : old - 1;
  case ATOM_AND:
    return old & b;
  case ATOM_OR:
    return old | b;
  case ATOM_XOR:
    return old ^ b;
  case ATOM_EXCH:
    return b;
  default:
    return old == b ? c : old;
  }
}
