/* The cvt instruction. Rounding to a floating type follows the host's mode, which the caller sets.
 */
#include "../half.h"
#include "program.h"

#include <math.h>

static double read_floating(uint64_t bits, ptx_type type) {
  if (type.family == F16) return sim_from_half((uint16_t)bits);
  return type.family == F32 ? as_f32(bits) : as_f64(bits);
}

static double to_whole(double value, int rounding) {
  switch (rounding) {
  case TO_ZERO:
    return trunc(value);
  case DOWN:
    return floor(value);
  case UP:
    return ceil(value);
  default:
    return rint(value);
  }
}

static uint64_t largest(ptx_type type) {
  return zero_extend(UINT64_MAX, type.bits - (type.family == SIGNED));
}

static uint64_t between_integers(uint64_t bits, const ptx_instruction *how) {
  return extend(extend(bits, how->source_type), how->type);
}

static uint64_t saturating(uint64_t bits, const ptx_instruction *how) {
  uint64_t value = extend(bits, how->source_type), most = largest(how->type);
  if (how->source_type.family != SIGNED || (int64_t)value >= 0) return value < most ? value : most;
  if (how->type.family != SIGNED) return 0;
  return value > ~most ? value : ~most;
}

/* Each goes straight to its type: through double, 64 bits would be rounded twice. */
static uint64_t from_integer(uint64_t bits, const ptx_instruction *how) {
  uint64_t value = extend(bits, how->source_type);
  bool is_signed = how->source_type.family == SIGNED;
  if (how->type.family == F32) return f32_bits(is_signed ? (float)(int64_t)value : (float)value);
  double wide = is_signed ? (double)(int64_t)value : (double)value;
  return how->type.family == F64 ? f64_bits(wide) : sim_to_half(wide);
}

static uint64_t to_integer(uint64_t bits, const ptx_instruction *how) {
  double value = to_whole(read_floating(bits, how->source_type), how->rounding);
  ptx_type type = how->type;
  if (isnan(value)) {
    bool wide = type.bits == 64 || how->source_type.bits == 64;
    return wide ? extend(1ULL << (type.bits - 1), type) : 0;
  }
  uint64_t most = largest(type);
  if (value >= (double)most) return most;
  if (type.family != SIGNED) return value > 0 ? (uint64_t)value : 0;
  return value <= (double)(int64_t)~most ? ~most : (uint64_t)(int64_t)value;
}

static uint64_t between_floating(uint64_t bits, const ptx_instruction *how) {
  double value = read_floating(bits, how->source_type);
  if (how->to_integer) value = to_whole(value, how->rounding);
  if (how->type.family == F16) return sim_to_half(value);
  return how->type.family == F32 ? f32_bits((float)value) : f64_bits(value);
}

#define RAW(value) (value)
#define DEFINE(function) DEFINE_COMPUTE(all_##function, uint64_t, RAW, function(a, instruction))
DEFINE(between_integers)
DEFINE(saturating)
DEFINE(from_integer)
DEFINE(to_integer)
DEFINE(between_floating)
DEFINE_COMPUTE(to_half_pair, float, as_f32, (uint64_t)sim_to_half(a) << 16 | sim_to_half(b))

ptx_compute *ptx_conversion(const ptx_instruction *how) {
  int to = how->type.family, from = how->source_type.family;
  bool directed = how->rounding != NEAREST && !how->to_integer;
  if (to & (F16 | F16X2) && (directed || how->saturates)) return NULL;
  if (to == F16X2) return from == F32 ? to_half_pair : NULL;
  if (from & INTEGER && to & INTEGER) return how->saturates ? all_saturating : all_between_integers;
  if (from & INTEGER && to & FLOATING) return all_from_integer;
  if (from & FLOATING && to & INTEGER) return how->to_integer ? all_to_integer : NULL;
  return from & FLOATING && to & FLOATING ? all_between_floating : NULL;
}
