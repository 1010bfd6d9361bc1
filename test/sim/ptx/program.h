/* A decoded kernel, with its own copy of each function that it calls. Nothing recurses, so every
 * register and variable has a fixed place. */
#ifndef SIM_PTX_PROGRAM_H
#define SIM_PTX_PROGRAM_H

#include "../os.h"
#include "ptx.h"

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

enum { WARP_SIZE = 32, MAX_OPERANDS = 4 };

/* A register in each lane of a warp. Bits above the width of its type mean nothing. */
typedef uint64_t ptx_row[WARP_SIZE];

/* An operand is a register's number, or the complement of a constant's. These come first. */
enum {
  REG_NONE, /* never written */
  REG_SINK, /* never read */
  REG_CARRY,
  REG_TID,
  REG_NTID = REG_TID + 3,
  REG_CTAID = REG_NTID + 3,
  REG_NCTAID = REG_CTAID + 3,
  REG_LANEID = REG_NCTAID + 3,
  REG_WARPID,
  REG_LANEMASK_EQ,
  REG_LANEMASK_LT,
  REG_LANEMASK_LE,
  REG_LANEMASK_GT,
  REG_LANEMASK_GE,
  REG_DYNAMIC_SHARED,
  REG_CLOCK,
  FIXED_REGISTERS
};

/* Untyped bits count as unsigned. */
enum {
  UNSIGNED = 1,
  SIGNED = 2,
  PREDICATE = 4,
  F16 = 8,
  F16X2 = 16,
  F32 = 32,
  F64 = 64,
  INTEGER = UNSIGNED | SIGNED,
  FLOATING = F16 | F32 | F64,
  ANY_TYPE = 127
};
typedef struct {
  uint8_t family, bits;
} ptx_type;

/* A generic address is a space, a variable's number from 1, and an offset in the space's storage.
 * So an access that leaves its variable never lands in another. Allocations lie below them all. */
typedef enum { GLOBAL, SHARED, LOCAL, PARAMETER, MODULE, GENERIC } ptx_space;
enum { SPACE_SHIFT = 60, VARIABLE_SHIFT = 24, DYNAMIC_SHARED_OFFSET = 64 << 10 };
#define WINDOW(space) ((uint64_t)(space) << SPACE_SHIFT)
#define STORAGE_OFFSET(address) ((size_t)((address) & ((1U << VARIABLE_SHIFT) - 1)))

typedef struct {
  ptx_extent *variables;
  int count;
  size_t bytes;
} ptx_layout;

typedef enum { NEAREST, TO_ZERO, DOWN, UP } ptx_rounding;

typedef enum {
  OP_COMPUTE,
  OP_CARRY,
  OP_UNPACK,
  OP_LOAD,
  OP_STORE,
  OP_ATOMIC,
  OP_COPY, /* an argument or a result of a call */
  OP_ACTIVE_MASK,
  OP_FENCE,
  OP_BRANCH, /* from here on, lanes may part or wait */
  OP_BRANCH_TABLE,
  OP_CALL,
  OP_RETURN,
  OP_EXIT,
  OP_TRAP,
  OP_BARRIER,
  OP_WARP_BARRIER,
  OP_SHUFFLE,
  OP_VOTE,
  OP_MATCH,
  OP_REDUCE, /* has the variants of OP_ATOMIC */
} ptx_opcode;

/* The variants of some opcodes. */
enum { CARRY_IN = 1, CARRY_OUT = 2, CARRY_SUBTRACT = 4, CARRY_LOW = 8, CARRY_HIGH = 16 };
enum { ATOM_ADD, ATOM_MIN, ATOM_MAX, ATOM_INC, ATOM_DEC, ATOM_AND, ATOM_OR, ATOM_XOR, ATOM_EXCH };
enum { ATOM_CAS = ATOM_EXCH + 1 };
enum { SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_BUTTERFLY, SHUFFLE_INDEX };
enum { VOTE_NONE, VOTE_ALL, VOTE_ANY, VOTE_UNIFORM, VOTE_BALLOT, VOTE_COUNT };
/* Where an undefined source need not make the result undefined. */
enum { COMPUTE_PLAIN, COMPUTE_SELECT, COMPUTE_AND, COMPUTE_OR };

typedef struct ptx_instruction ptx_instruction;
/* Computes all lanes, whether active or not, so it must accept any bits. */
typedef void ptx_compute(uint64_t *restrict result, const uint64_t *const *sources,
                         const ptx_instruction *instruction);

struct ptx_instruction {
  uint8_t opcode, variant, space, rounding, elements;
  ptx_type type, source_type;
  bool to_integer, flushes, saturates; /* .rni and its like, .ftz, .sat */
  bool adjusted;                       /* needs more than its compute function */
  uint8_t loaded_sources; /* of a store: a bit for each that comes straight from a load */
  bool overwrites_source, negates_guard, negates_source;
  int guard, results[MAX_OPERANDS], sources[MAX_OPERANDS];
  int base;         /* of an address; the member mask of a warp's instruction */
  int target;       /* of a branch or a call; the first entry of a branch table */
  int length;       /* of a branch table or a copy */
  int rank;         /* of lanes that have parted, those at the lowest rank run first */
  uint64_t offset;  /* of an address; where a copy reads */
  uint64_t copy_to; /* where it writes */
  ptx_compute *compute;
  const char *spelling;
  int line;
};

typedef struct ptx_program {
  ptx_module *module;
  ptx_instruction *code;
  int length, registers;
  int *branch_tables;
  ptx_row *constants;
  ptx_layout layouts[MODULE]; /* of SHARED, LOCAL and PARAMETER */
  uint32_t special_registers; /* a bit for each one that is read */
  bool has_barrier;
  int granule_shift; /* races are tracked in units of the narrowest access to shared memory */
} ptx_program;

struct ptx_module {
  ptx_kernel *kernels;
  ptx_layout layout; /* of its .global and .const variables */
  char *data;
  struct ptx_chunk *chunks; /* everything that it has allocated */
};

typedef struct {
  const char *name; /* without types, rounding, .ftz, .sat and .approx */
  int families, sources;
  ptx_compute *compute;
} ptx_operation;

/* integer.c and floating.c; each list ends with an empty row. */
extern const ptx_operation ptx_integer_operations[], ptx_floating_operations[];
/* convert.c */
ptx_compute *ptx_conversion(const ptx_instruction *instruction);
/* order.c: ranks one function's instructions, from the given rank upwards. */
void ptx_rank(ptx_program *program, int first, int end, int rank);

static inline uint64_t zero_extend(uint64_t value, int bits) {
  return value & (UINT64_MAX >> (64 - bits));
}

static inline int64_t sign_extend(uint64_t value, int bits) {
  return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

static inline uint64_t extend(uint64_t value, ptx_type type) {
  return type.family == SIGNED ? (uint64_t)sign_extend(value, type.bits)
                               : zero_extend(value, type.bits);
}

typedef union {
  uint32_t bits;
  float value;
} ptx_f32;

typedef union {
  uint64_t bits;
  double value;
} ptx_f64;

static inline float as_f32(uint64_t bits) {
  return (ptx_f32){.bits = (uint32_t)bits}.value;
}

static inline double as_f64(uint64_t bits) {
  return (ptx_f64){.bits = bits}.value;
}

/* Arithmetic in float has only one NaN. */
static inline uint64_t f32_bits(float value) {
  return value == value ? (ptx_f32){.value = value}.bits : 0x7FFFFFFFU;
}

static inline uint64_t f64_bits(double value) {
  return (ptx_f64){.value = value}.bits;
}

static inline uint64_t flush_f32(uint64_t bits) {
  return bits & 0x7F800000U ? bits : bits & 0x80000000U;
}

/* Defines a compute function from an expression in a, b, c and d, the sources as the given reader
 * takes them, and in `bits`, the width of the instruction's type. */
#define DEFINE_COMPUTE(function, T, read, expression)                                              \
  static void function(uint64_t *restrict result, const uint64_t *const *sources,                  \
                       const ptx_instruction *instruction) {                                       \
    const uint64_t *as = sources[0], *bs = sources[1], *cs = sources[2], *ds = sources[3];         \
    __attribute__((unused)) const int bits = instruction->source_type.bits;                        \
    for (int lane = 0; lane < WARP_SIZE; lane++) {                                                 \
      __attribute__((unused)) const T a = read(as[lane]), b = read(bs[lane]), c = read(cs[lane]),  \
                                      d = read(ds[lane]);                                          \
      result[lane] = (uint64_t)(expression);                                                       \
    }                                                                                              \
  }

#endif
