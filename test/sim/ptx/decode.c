/* One instruction, from its tokens to the form in which it runs. */
#include "parser.h"

#include <stdio.h>
#include <string.h>

_Noreturn static void unknown(parser *p, const ptx_instruction *it) {
  ptx_reject(p, "unknown instruction %s", it->spelling);
}

void ptx_emit(parser *p, const ptx_instruction *instruction) {
  *APPEND(&p->scratch, p->program->code, p->program->length) = *instruction;
}

static int next_source(parser *p, const ptx_instruction *it) {
  ptx_expect(p, ",");
  return ptx_source(p, it->source_type);
}

static void result_and_sources(parser *p, ptx_instruction *it, int count) {
  it->results[0] = ptx_result(p);
  if (it->opcode == OP_SHUFFLE && ptx_accept(p, "|")) it->results[1] = ptx_result(p);
  for (int i = 0; i < count; i++) it->sources[i] = next_source(p, it);
}

/* One operand, or several in braces. Gives how many. */
static int operand_list(parser *p, ptx_instruction *it, bool results) {
  bool braced = ptx_accept(p, "{");
  int count = 0;
  do {
    if (results)
      it->results[count++] = ptx_result(p);
    else
      it->sources[count++] = ptx_source(p, it->type);
  } while (braced && count < MAX_OPERANDS && ptx_accept(p, ","));
  if (braced) ptx_expect(p, "}");
  return count;
}

/* Sets the compute function, and gives how many sources it takes. */
static int choose_operation(parser *p, ptx_instruction *it, const char *name) {
  const ptx_operation *const lists[] = {ptx_integer_operations, ptx_floating_operations};
  for (int i = 0; i < COUNT_OF(lists); i++)
    for (const ptx_operation *row = lists[i]; row->name; row++) {
      if (!(row->families & it->type.family) || strcmp(row->name, name) != 0) continue;
      it->compute = row->compute;
      return row->sources;
    }
  unknown(p, it);
}

static void arithmetic(parser *p, ptx_instruction *it, const char *name) {
  bool modified = it->flushes || it->saturates || it->rounding;
  if (it->to_integer || (modified && !(it->type.family & (F32 | F64)))) unknown(p, it);
  char dot[MAX_SPELLING + 2];
  (void)snprintf(dot, sizeof dot, "%s.%c", name, it->source_type.family & SIGNED ? 's' : 'u');
  result_and_sources(p, it, choose_operation(p, it, strncmp(name, "dp", 2) == 0 ? dot : name));
  it->adjusted = modified;
  if (!strcmp(name, "selp")) it->variant = COMPUTE_SELECT;
  if (it->type.family == PREDICATE && !strcmp(name, "and")) it->variant = COMPUTE_AND;
  if (it->type.family == PREDICATE && !strcmp(name, "or")) it->variant = COMPUTE_OR;
  if (!strncmp(name, "setp", 4)) it->type = (ptx_type){PREDICATE, 1};
}

static void move(parser *p, ptx_instruction *it) {
  int results = operand_list(p, it, true);
  ptx_expect(p, ",");
  int sources = operand_list(p, it, false);
  if (results == 3 || sources == 3 || (results > 1 && sources > 1)) unknown(p, it);
  it->elements = (uint8_t)results;
  if (results > 1) it->opcode = OP_UNPACK;
  choose_operation(p, it, sources == 1 ? "mov" : sources == 2 ? "mov.pack2" : "mov.pack4");
}

static void convert(parser *p, ptx_instruction *it) {
  it->compute = ptx_conversion(it);
  if (!it->compute) unknown(p, it);
  result_and_sources(p, it, it->type.family == F16X2 ? 2 : 1);
  it->adjusted = it->flushes || (it->saturates && it->type.family & FLOATING) ||
                 (it->rounding && !it->to_integer);
}

static void convert_address(parser *p, ptx_instruction *it) {
  result_and_sources(p, it, 1);
  uint64_t window = it->space == SHARED ? WINDOW(SHARED) : 0;
  it->sources[1] = ptx_constant(p, it->variant ? 0 - window : window);
  it->variant = COMPUTE_PLAIN;
  choose_operation(p, it, "add");
}

static void test_space(parser *p, ptx_instruction *it) {
  it->type = (ptx_type){PREDICATE, 1};
  result_and_sources(p, it, 1);
  it->sources[1] = ptx_constant(p, it->variant);
  it->variant = COMPUTE_PLAIN;
  choose_operation(p, it, "isspacep");
}

static void with_carry(parser *p, ptx_instruction *it) {
  if (!(it->type.family & INTEGER)) unknown(p, it);
  result_and_sources(p, it, it->variant & (CARRY_LOW | CARRY_HIGH) ? 3 : 2);
}

static void memory_operand(parser *p, ptx_instruction *it) {
  int bytes = it->type.bits / 8 * it->elements;
  if (!bytes || bytes > 16 || (it->opcode == OP_ATOMIC && it->elements > 1)) unknown(p, it);
  ptx_address(p, it);
  int shift = __builtin_ctz((unsigned)bytes);
  if ((it->space == SHARED || it->space == GENERIC) && shift < p->program->granule_shift)
    p->program->granule_shift = shift;
}

static void load(parser *p, ptx_instruction *it) {
  if (operand_list(p, it, true) != it->elements) unknown(p, it);
  ptx_expect(p, ",");
  memory_operand(p, it);
}

static bool comes_from_load(const ptx_program *program, int source) {
  for (int at = program->length; at--;)
    for (int i = 0; i < MAX_OPERANDS; i++)
      if (program->code[at].results[i] == source) return program->code[at].opcode == OP_LOAD;
  return false;
}

static void store(parser *p, ptx_instruction *it) {
  memory_operand(p, it);
  ptx_expect(p, ",");
  if (operand_list(p, it, false) != it->elements) unknown(p, it);
  for (int i = 0; it->elements > 1 && i < it->elements; i++)
    if (comes_from_load(p->program, it->sources[i])) it->loaded_sources |= 1U << i;
}

static void atomic(parser *p, ptx_instruction *it) {
  if (!(it->type.family & INTEGER) && it->variant != ATOM_ADD) unknown(p, it);
  it->results[0] = REG_SINK;
  if (!ptx_sees(p, "[")) {
    it->results[0] = ptx_result(p);
    ptx_expect(p, ",");
  }
  memory_operand(p, it);
  for (int i = 0; i <= (it->variant == ATOM_CAS); i++) it->sources[i] = next_source(p, it);
}

static symbol *named(parser *p, symbol_kind kind) {
  const char *name = ptx_take(p);
  symbol *found = ptx_lookup(p, name);
  if (!found || found->kind != kind) ptx_reject(p, "'%s' cannot be used here", name);
  return found;
}

static void branch(parser *p, ptx_instruction *it) {
  it->target = named(p, LABEL)->number;
}

static void branch_by_table(parser *p, ptx_instruction *it) {
  it->sources[0] = ptx_source(p, it->type);
  ptx_expect(p, ",");
  const symbol *table = named(p, BRANCH_TABLE);
  it->target = table->number;
  it->length = table->count;
}

static void pass(parser *p, ptx_instruction copy, symbol *actual, const function *callee, int index,
                 bool inwards) {
  if (index >= callee->formal_count || actual->space != LOCAL ||
      actual->bytes != callee->formals[index].bytes)
    ptx_reject(p, "%s does not fit a parameter of %s", actual->name, callee->name);
  size_t outer = STORAGE_OFFSET(ptx_address_of(p, actual));
  size_t inner = STORAGE_OFFSET(callee->addresses[index]);
  copy.opcode = OP_COPY;
  copy.offset = inwards ? outer : inner;
  copy.copy_to = inwards ? inner : outer;
  copy.length = (int)actual->bytes;
  ptx_emit(p, &copy);
}

static void call(parser *p, ptx_instruction *it) {
  symbol *result = NULL;
  if (ptx_accept(p, "(")) {
    result = named(p, VARIABLE);
    ptx_expect(p, ")");
    ptx_expect(p, ",");
  }
  function *callee = named(p, FUNCTION)->function;
  if (!strcmp(callee->name, "__assertfail")) {
    while (!ptx_sees(p, ";")) ptx_take(p);
    it->opcode = OP_TRAP;
    ptx_emit(p, it);
    return;
  }
  if (!callee->directives || callee->is_entry) ptx_reject(p, "%s cannot be called", callee->name);
  ptx_reach(p, callee);
  int passed = result != NULL;
  if (ptx_accept(p, ",")) {
    ptx_expect(p, "(");
    for (; !ptx_accept(p, ")"); (void)ptx_accept(p, ","))
      pass(p, *it, named(p, VARIABLE), callee, passed++, true);
  }
  if (passed != callee->formal_count) ptx_reject(p, "%s needs more arguments", callee->name);
  it->target = callee->label;
  it->results[0] = callee->return_register;
  ptx_emit(p, it);
  if (result) pass(p, *it, result, callee, 0, false);
}

static void leave(parser *p, ptx_instruction *it) {
  if (p->current->is_entry) it->opcode = OP_EXIT;
  it->sources[0] = p->current->return_register;
}

static void predicate_source(parser *p, ptx_instruction *it) {
  ptx_expect(p, ",");
  it->negates_source = ptx_accept(p, "!");
  it->sources[0] = ptx_source(p, it->type);
}

/* The whole block must come to the same instruction, so the barrier's number does not matter. */
static void barrier(parser *p, ptx_instruction *it) {
  p->program->has_barrier = true;
  if (it->variant) {
    it->results[0] = ptx_result(p);
    ptx_expect(p, ",");
  }
  (void)ptx_source(p, it->type);
  if (it->variant) predicate_source(p, it);
  if (ptx_sees(p, ",")) ptx_reject(p, "a barrier for part of a block is not simulated");
}

static void warp_barrier(parser *p, ptx_instruction *it) {
  it->base = ptx_source(p, it->type);
}

static void exchange(parser *p, ptx_instruction *it) {
  if (it->type.family & FLOATING) unknown(p, it);
  result_and_sources(p, it, it->opcode == OP_SHUFFLE ? 3 : it->opcode != OP_VOTE);
  if (it->opcode == OP_VOTE) predicate_source(p, it);
  it->base = next_source(p, it);
}

static void result_only(parser *p, ptx_instruction *it) {
  result_and_sources(p, it, 0);
}

#define ATOMIC(name, variant)                                                                      \
  {"atom." name, atomic, OP_ATOMIC, variant}, {                                                    \
    "red." name, atomic, OP_ATOMIC, variant                                                        \
  }
#define BARRIER(name, variant)                                                                     \
  {"bar." name, barrier, OP_BARRIER, variant}, {                                                   \
    "barrier." name, barrier, OP_BARRIER, variant                                                  \
  }
#define CARRY(name, variant)                                                                       \
  { name, with_carry, OP_CARRY, variant }

/* Everything but plain arithmetic, which has lists of its own. */
static const struct {
  const char *name;
  void (*operands)(parser *p, ptx_instruction *it);
  uint8_t opcode, variant;
} forms[] = {
    {"mov", move, OP_COMPUTE, 0},
    {"cvt", convert, OP_COMPUTE, 0},
    {"cvta", convert_address, OP_COMPUTE, 0},
    {"cvta.to", convert_address, OP_COMPUTE, 1},
    {"isspacep.global", test_space, OP_COMPUTE, 1 << GLOBAL | 1 << MODULE},
    {"isspacep.shared", test_space, OP_COMPUTE, 1 << SHARED},
    {"isspacep.local", test_space, OP_COMPUTE, 1 << LOCAL},
    {"ld", load, OP_LOAD, 0},
    {"ldu", load, OP_LOAD, 0},
    {"st", store, OP_STORE, 0},
    {"bra", branch, OP_BRANCH, 0},
    {"bra.uni", branch, OP_BRANCH, 0},
    {"brx.idx", branch_by_table, OP_BRANCH_TABLE, 0},
    {"brx.idx.uni", branch_by_table, OP_BRANCH_TABLE, 0},
    {"call", call, OP_CALL, 0},
    {"call.uni", call, OP_CALL, 0},
    {"ret", leave, OP_RETURN, 0},
    {"ret.uni", leave, OP_RETURN, 0},
    {"exit", NULL, OP_EXIT, 0},
    {"trap", NULL, OP_TRAP, 0},
    {"membar", NULL, OP_FENCE, 0},
    {"fence", NULL, OP_FENCE, 0},
    {"activemask", result_only, OP_ACTIVE_MASK, 0},
    {"bar.warp.sync", warp_barrier, OP_WARP_BARRIER, 0},
    {"shfl.sync.up", exchange, OP_SHUFFLE, SHUFFLE_UP},
    {"shfl.sync.down", exchange, OP_SHUFFLE, SHUFFLE_DOWN},
    {"shfl.sync.bfly", exchange, OP_SHUFFLE, SHUFFLE_BUTTERFLY},
    {"shfl.sync.idx", exchange, OP_SHUFFLE, SHUFFLE_INDEX},
    {"vote.sync.all", exchange, OP_VOTE, VOTE_ALL},
    {"vote.sync.any", exchange, OP_VOTE, VOTE_ANY},
    {"vote.sync.uni", exchange, OP_VOTE, VOTE_UNIFORM},
    {"vote.sync.ballot", exchange, OP_VOTE, VOTE_BALLOT},
    {"match.any.sync", exchange, OP_MATCH, 0},
    {"redux.sync.add", exchange, OP_REDUCE, ATOM_ADD},
    {"redux.sync.min", exchange, OP_REDUCE, ATOM_MIN},
    {"redux.sync.max", exchange, OP_REDUCE, ATOM_MAX},
    {"redux.sync.and", exchange, OP_REDUCE, ATOM_AND},
    {"redux.sync.or", exchange, OP_REDUCE, ATOM_OR},
    {"redux.sync.xor", exchange, OP_REDUCE, ATOM_XOR},
    BARRIER("sync", VOTE_NONE),
    BARRIER("red.and", VOTE_ALL),
    BARRIER("red.or", VOTE_ANY),
    BARRIER("red.popc", VOTE_COUNT),
    ATOMIC("add", ATOM_ADD),
    ATOMIC("min", ATOM_MIN),
    ATOMIC("max", ATOM_MAX),
    ATOMIC("inc", ATOM_INC),
    ATOMIC("dec", ATOM_DEC),
    ATOMIC("and", ATOM_AND),
    ATOMIC("or", ATOM_OR),
    ATOMIC("xor", ATOM_XOR),
    {"atom.exch", atomic, OP_ATOMIC, ATOM_EXCH},
    {"atom.cas", atomic, OP_ATOMIC, ATOM_CAS},
    CARRY("add.cc", CARRY_OUT),
    CARRY("addc", CARRY_IN),
    CARRY("addc.cc", CARRY_IN | CARRY_OUT),
    CARRY("sub.cc", CARRY_SUBTRACT | CARRY_OUT),
    CARRY("subc", CARRY_SUBTRACT | CARRY_IN),
    CARRY("subc.cc", CARRY_SUBTRACT | CARRY_IN | CARRY_OUT),
    CARRY("mad.lo.cc", CARRY_LOW | CARRY_OUT),
    CARRY("mad.hi.cc", CARRY_HIGH | CARRY_OUT),
    CARRY("madc.lo", CARRY_LOW | CARRY_IN),
    CARRY("madc.hi", CARRY_HIGH | CARRY_IN),
    CARRY("madc.lo.cc", CARRY_LOW | CARRY_IN | CARRY_OUT),
    CARRY("madc.hi.cc", CARRY_HIGH | CARRY_IN | CARRY_OUT),
};

void ptx_decode_instruction(parser *p) {
  ptx_instruction it = {.space = GENERIC, .elements = 1, .line = p->at->line};
  if (ptx_accept(p, "@")) {
    it.negates_guard = ptx_accept(p, "!");
    it.guard = ptx_register(p, ptx_take(p));
  }
  it.spelling = ptx_take(p);
  char name[MAX_SPELLING];
  ptx_read_spelling(p, &it, name);
  int form = 0;
  while (form < COUNT_OF(forms) && strcmp(forms[form].name, name) != 0) form++;
  if (form < COUNT_OF(forms)) {
    it.opcode = forms[form].opcode;
    it.variant = forms[form].variant;
    if (forms[form].operands) forms[form].operands(p, &it);
  } else {
    arithmetic(p, &it, name);
  }
  ptx_expect(p, ";");
  for (int i = 0; i < MAX_OPERANDS; i++) it.overwrites_source |= it.sources[i] == it.results[0];
  if (form == COUNT_OF(forms) || forms[form].operands != call) ptx_emit(p, &it);
}
