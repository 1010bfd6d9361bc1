/* Integer arithmetic, comparisons, and operations on bits. */
#include "program.h"

#define RAW(value) (value)
#define U(value) zero_extend(value, bits)
#define S(value) sign_extend(value, bits)
#define LESSER(x, y) ((x) < (y) ? (x) : (y))
#define GREATER(x, y) ((x) > (y) ? (x) : (y))
#define HIGH_U ((uint64_t)((unsigned __int128)U(a) * U(b) >> bits))
#define HIGH_S ((uint64_t)((__int128)S(a) * S(b) >> bits))
#define SHIFT(value) LESSER((uint32_t)(value), 63U)
#define FUNNEL (b << 32 | (uint32_t)a)

/* The manual leaves division by zero to the machine, which gives all ones. */
static uint64_t signed_quotient(int64_t a, int64_t b) {
  return b == 0 ? UINT64_MAX : b == -1 ? 0 - (uint64_t)a : (uint64_t)(a / b);
}

static uint64_t signed_remainder(int64_t a, int64_t b) {
  return b == 0 ? UINT64_MAX : b == -1 ? 0 : (uint64_t)(a % b);
}

static int bit_length(uint64_t value) {
  return value ? 64 - __builtin_clzll(value) : 0;
}

static int signed_length(int64_t value) {
  return bit_length((uint64_t)(value < 0 ? ~value : value));
}

static int shift_to_top(int length, int bits) {
  return length ? bits - length : -1;
}

static uint64_t reverse_bits(uint64_t value, int bits) {
  uint64_t reversed = 0;
  for (int i = 0; i < bits; i++) reversed = reversed << 1 | (value >> i & 1);
  return reversed;
}

static uint64_t extract_unsigned(uint64_t value, uint8_t position, uint8_t length) {
  return length && position < 64 ? zero_extend(value >> position, LESSER(length, 64)) : 0;
}

static int64_t extract_signed(int64_t value, uint8_t position, uint8_t length) {
  return length ? sign_extend((uint64_t)(value >> SHIFT(position)), LESSER(length, 64)) : 0;
}

static uint64_t insert_field(uint64_t field, uint64_t into, uint8_t position, uint8_t length) {
  if (!length || position >= 64) return into;
  uint64_t mask = zero_extend(UINT64_MAX, LESSER(length, 64)) << position;
  return (into & ~mask) | (field << position & mask);
}

static uint64_t permute_bytes(uint64_t bytes, uint64_t selectors) {
  uint64_t result = 0;
  for (int i = 0; i < 4; i++, selectors >>= 4) {
    uint64_t byte = bytes >> (selectors & 7) * 8 & 0xFF;
    result |= (selectors & 8 ? (byte >> 7) * 0xFF : byte) << i * 8;
  }
  return result;
}

static uint64_t look_up_bits(uint64_t a, uint64_t b, uint64_t c, uint64_t table) {
  uint64_t result = 0;
  for (int i = 0; i < 8; i++)
    if (table >> i & 1) result |= (i & 4 ? a : ~a) & (i & 2 ? b : ~b) & (i & 1 ? c : ~c);
  return result;
}

/* Each of the `count` parts of a, times the byte of b with its number. */
static uint64_t dot(uint64_t a, bool a_signed, uint64_t b, bool b_signed, int count) {
  uint64_t sum = 0;
  for (int i = 0, bits = 32 / count; i < count; i++, a >>= bits, b >>= 8)
    sum += (a_signed ? (uint64_t)sign_extend(a, bits) : zero_extend(a, bits)) *
           (b_signed ? (uint64_t)sign_extend(b, 8) : zero_extend(b, 8));
  return sum;
}

/* The decoder ends their names with the sign of b. */
#define DOTS(X, function, name, count, shift)                                                      \
  X(function##_uu, name ".u", UNSIGNED, 3, c + dot(a, false, b >> (shift), false, count))          \
  X(function##_us, name ".s", UNSIGNED, 3, c + dot(a, false, b >> (shift), true, count))           \
  X(function##_su, name ".u", SIGNED, 3, c + dot(a, true, b >> (shift), false, count))             \
  X(function##_ss, name ".s", SIGNED, 3, c + dot(a, true, b >> (shift), true, count))

/* The function, the instruction, its types, how many sources it has, and its result. */
#define OPERATIONS(X)                                                                              \
  X(move, "mov", ANY_TYPE, 1, a)                                                                   \
  X(pack2, "mov.pack2", UNSIGNED, 2, b << bits / 2 | zero_extend(a, bits / 2))                     \
  X(pack4, "mov.pack4", UNSIGNED, 4,                                                               \
    insert_field(d << bits / 4 | zero_extend(c, bits / 4),                                         \
                 b << bits / 4 | zero_extend(a, bits / 4), bits / 2, bits / 2))                    \
  X(choose, "selp", ANY_TYPE, 3, b ^ ((a ^ b) & (0 - (c & 1))))                                    \
  X(add, "add", INTEGER, 2, a + b)                                                                 \
  X(subtract, "sub", INTEGER, 2, a - b)                                                            \
  X(negate, "neg", SIGNED, 1, 0 - a)                                                               \
  X(absolute, "abs", SIGNED, 1, S(a) < 0 ? 0 - a : a)                                              \
  X(mul_low, "mul.lo", INTEGER, 2, (a * b))                                                        \
  X(mad_low, "mad.lo", INTEGER, 3, (a * b) + c)                                                    \
  X(mul_high_u, "mul.hi", UNSIGNED, 2, HIGH_U)                                                     \
  X(mul_high_s, "mul.hi", SIGNED, 2, HIGH_S)                                                       \
  X(mad_high_u, "mad.hi", UNSIGNED, 3, HIGH_U + c)                                                 \
  X(mad_high_s, "mad.hi", SIGNED, 3, HIGH_S + c)                                                   \
  X(mul_wide_u, "mul.wide", UNSIGNED, 2, U(a) * U(b))                                              \
  X(mul_wide_s, "mul.wide", SIGNED, 2, (uint64_t)S(a) * (uint64_t)S(b))                            \
  X(mad_wide_u, "mad.wide", UNSIGNED, 3, U(a) * U(b) + c)                                          \
  X(mad_wide_s, "mad.wide", SIGNED, 3, (uint64_t)S(a) * (uint64_t)S(b) + c)                        \
  X(mul24_u, "mul24.lo", UNSIGNED, 2, zero_extend(a, 24) * zero_extend(b, 24))                     \
  X(mul24_s, "mul24.lo", SIGNED, 2, sign_extend(a, 24) * sign_extend(b, 24))                       \
  X(sad_u, "sad", UNSIGNED, 3, c + (U(a) < U(b) ? b - a : a - b))                                  \
  X(sad_s, "sad", SIGNED, 3, c + (S(a) < S(b) ? b - a : a - b))                                    \
  DOTS(X, dot4, "dp4a", 4, 0)                                                                      \
  DOTS(X, dot2_low, "dp2a.lo", 2, 0)                                                               \
  DOTS(X, dot2_high, "dp2a.hi", 2, 16)                                                             \
  X(divide_u, "div", UNSIGNED, 2, U(b) ? U(a) / U(b) : UINT64_MAX)                                 \
  X(divide_s, "div", SIGNED, 2, signed_quotient(S(a), S(b)))                                       \
  X(remainder_u, "rem", UNSIGNED, 2, U(b) ? U(a) % U(b) : UINT64_MAX)                              \
  X(remainder_s, "rem", SIGNED, 2, signed_remainder(S(a), S(b)))                                   \
  X(min_u, "min", UNSIGNED, 2, LESSER(U(a), U(b)))                                                 \
  X(min_s, "min", SIGNED, 2, LESSER(S(a), S(b)))                                                   \
  X(max_u, "max", UNSIGNED, 2, GREATER(U(a), U(b)))                                                \
  X(max_s, "max", SIGNED, 2, GREATER(S(a), S(b)))                                                  \
  X(bit_and, "and", UNSIGNED | PREDICATE, 2, (a & b))                                              \
  X(bit_or, "or", UNSIGNED | PREDICATE, 2, a | b)                                                  \
  X(bit_xor, "xor", UNSIGNED | PREDICATE, 2, a ^ b)                                                \
  X(bit_not, "not", UNSIGNED | PREDICATE, 1, ~a)                                                   \
  X(logical_not, "cnot", UNSIGNED, 1, !U(a))                                                       \
  X(logic3, "lop3", UNSIGNED, 4, look_up_bits(a, b, c, d))                                         \
  X(shift_left, "shl", UNSIGNED, 2, (uint32_t)b < 64 ? a << (b & 63) : 0)                          \
  X(shift_right_u, "shr", UNSIGNED, 2, (uint32_t)b < 64 ? U(a) >> (b & 63) : 0)                    \
  X(shift_right_s, "shr", SIGNED, 2, S(a) >> SHIFT(b))                                             \
  X(funnel_left, "shf.l.wrap", UNSIGNED, 3, FUNNEL << (c & 31) >> 32)                              \
  X(funnel_right, "shf.r.wrap", UNSIGNED, 3, FUNNEL >> (c & 31))                                   \
  X(clamped_left, "shf.l.clamp", UNSIGNED, 3, FUNNEL << LESSER((uint32_t)c, 32U) >> 32)            \
  X(clamped_right, "shf.r.clamp", UNSIGNED, 3, FUNNEL >> LESSER((uint32_t)c, 32U))                 \
  X(count_ones, "popc", UNSIGNED, 1, __builtin_popcountll(U(a)))                                   \
  X(leading_zeros, "clz", UNSIGNED, 1, bits - bit_length(U(a)))                                    \
  X(find_u, "bfind", UNSIGNED, 1, bit_length(U(a)) - 1)                                            \
  X(find_s, "bfind", SIGNED, 1, signed_length(S(a)) - 1)                                           \
  X(find_shift_u, "bfind.shiftamt", UNSIGNED, 1, shift_to_top(bit_length(U(a)), bits))             \
  X(find_shift_s, "bfind.shiftamt", SIGNED, 1, shift_to_top(signed_length(S(a)), bits))            \
  X(reverse, "brev", UNSIGNED, 1, reverse_bits(a, bits))                                           \
  X(extract_u, "bfe", UNSIGNED, 3, extract_unsigned(U(a), b, c))                                   \
  X(extract_s, "bfe", SIGNED, 3, extract_signed(S(a), b, c))                                       \
  X(insert, "bfi", UNSIGNED, 4, insert_field(a, b, c, d))                                          \
  X(permute, "prmt", UNSIGNED, 3, permute_bytes(FUNNEL, c))                                        \
  X(in_spaces, "isspacep", PREDICATE, 2, b >> (a >> SPACE_SHIFT))                                  \
  X(equal, "setp.eq", INTEGER, 2, U(a) == U(b))                                                    \
  X(unequal, "setp.ne", INTEGER, 2, U(a) != U(b))                                                  \
  X(less_u, "setp.lt", UNSIGNED, 2, U(a) < U(b))                                                   \
  X(less_s, "setp.lt", SIGNED, 2, S(a) < S(b))                                                     \
  X(at_most_u, "setp.le", UNSIGNED, 2, U(a) <= U(b))                                               \
  X(at_most_s, "setp.le", SIGNED, 2, S(a) <= S(b))                                                 \
  X(greater_u, "setp.gt", UNSIGNED, 2, U(a) > U(b))                                                \
  X(greater_s, "setp.gt", SIGNED, 2, S(a) > S(b))                                                  \
  X(at_least_u, "setp.ge", UNSIGNED, 2, U(a) >= U(b))                                              \
  X(at_least_s, "setp.ge", SIGNED, 2, S(a) >= S(b))                                                \
  X(lower, "setp.lo", UNSIGNED, 2, U(a) < U(b))                                                    \
  X(lower_or_same, "setp.ls", UNSIGNED, 2, U(a) <= U(b))                                           \
  X(higher, "setp.hi", UNSIGNED, 2, U(a) > U(b))                                                   \
  X(higher_or_same, "setp.hs", UNSIGNED, 2, U(a) >= U(b))

#define DEFINE(function, name, families, sources, expression)                                      \
  DEFINE_COMPUTE(function, uint64_t, RAW, expression)
OPERATIONS(DEFINE)

#define ROW(function, name, families, sources, expression) {name, families, sources, function},
const ptx_operation ptx_integer_operations[] = {OPERATIONS(ROW){0}};
