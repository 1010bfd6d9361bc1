/* The bodies of a kernel and of the functions that it reaches: scopes, declarations and labels. */
#include "parser.h"

#include <string.h>

enum { MAX_REGISTERS = 1 << 20 };

static int new_label(parser *p) {
  (void)APPEND(&p->scratch, p->labels, p->label_count);
  return p->label_count - 1;
}

void ptx_reach(parser *p, function *callee) {
  if (callee->kernel == p->kernel) return;
  callee->kernel = p->kernel;
  callee->label = new_label(p);
  callee->return_register = p->program->registers++;
  callee->addresses = ptx_allocate(&p->scratch, (size_t)callee->formal_count * sizeof(uint64_t));
  for (int i = 0; i < callee->formal_count; i++)
    callee->addresses[i] = ptx_place(p, callee->is_entry ? PARAMETER : LOCAL,
                                     callee->formals[i].bytes, callee->formals[i].alignment);
  *APPEND(&p->scratch, p->reached, p->reached_count) = callee;
}

static void declare_registers(parser *p) {
  ptx_type type;
  const char *word = ptx_take(p);
  if (!ptx_type_named(word + 1, &type)) ptx_reject(p, "unknown type of register %s", word);
  do {
    symbol *declared = ptx_declare(p, ptx_take(p), REGISTER);
    if (!ptx_accept(p, "<")) continue;
    uint64_t count = ptx_integer(p);
    if (count > MAX_REGISTERS) ptx_reject(p, "so many registers are not simulated");
    declared->kind = REGISTERS;
    declared->count = (int)count;
    declared->registers = ptx_allocate(&p->scratch, count * sizeof(int));
    ptx_expect(p, ">");
  } while (ptx_accept(p, ","));
  ptx_expect(p, ";");
}

/* A label may be used anywhere in its scope. The braces are known to balance. */
static void declare_labels(parser *p) {
  int depth = 0;
  for (const token *at = p->at; depth >= 0; at++) {
    depth += (*at->text == '{') - (*at->text == '}');
    if (depth == 0 && *at[1].text == ':') ptx_declare(p, at->text, LABEL)->number = new_label(p);
  }
}

static void define_label(parser *p) {
  symbol *label = ptx_lookup(p, ptx_take(p));
  if (!label || label->kind != LABEL) ptx_reject(p, "a label's name is taken");
  ptx_expect(p, ":");
  p->labels[label->number] = p->program->length;
  if (!ptx_accept(p, ".branchtargets")) return;
  label->kind = BRANCH_TABLE;
  label->number = p->table_length;
  do {
    const symbol *target = ptx_lookup(p, ptx_take(p));
    if (!target || target->kind != LABEL) ptx_reject(p, "a branch table needs labels");
    *APPEND(&p->module->chunks, p->program->branch_tables, p->table_length) = target->number;
    label->count++;
  } while (ptx_accept(p, ","));
  ptx_expect(p, ";");
}

static void scope(parser *p) {
  int outer = p->symbol_count;
  declare_labels(p);
  while (!ptx_accept(p, "}")) {
    if (ptx_accept(p, "{")) {
      scope(p);
    } else if (ptx_accept(p, ".reg")) {
      declare_registers(p);
    } else if (ptx_sees(p, ".local") || ptx_sees(p, ".param") || ptx_sees(p, ".shared")) {
      ptx_space space = strcmp(ptx_take(p), ".shared") ? LOCAL : SHARED;
      declaration declared = ptx_declaration(p);
      ptx_declare_variable(p, space, &declared);
      ptx_expect(p, ";");
    } else if (ptx_accept(p, ".loc")) {
      ptx_skip_line(p);
    } else if (ptx_accept(p, ".pragma")) {
      while (!ptx_accept(p, ";")) ptx_take(p);
    } else if (!ptx_sees(p, "") && *p->at[1].text == ':') {
      define_label(p);
    } else {
      ptx_decode_instruction(p);
    }
  }
  ptx_close_scope(p, outer);
}

static void read_block_size(parser *p, unsigned size[3]) {
  size[0] = (unsigned)ptx_integer(p);
  for (int i = 1; i < 3; i++) size[i] = ptx_accept(p, ",") ? (unsigned)ptx_integer(p) : 1;
}

static void tuning_directives(parser *p) {
  while (!ptx_accept(p, "{")) {
    unsigned size[3];
    if (ptx_accept(p, ".maxntid")) {
      read_block_size(p, size);
      p->kernel->max_threads = size[0] * size[1] * size[2];
    } else if (ptx_accept(p, ".reqntid")) {
      read_block_size(p, p->kernel->required_block);
    } else if (ptx_accept(p, ".minnctapersm") || ptx_accept(p, ".maxnreg")) {
      (void)ptx_integer(p);
    } else {
      ptx_reject(p, "unknown directive %s", p->at->text);
    }
  }
}

static void body(parser *p, function *owner) {
  int outer = p->symbol_count;
  for (int i = 0; i < owner->formal_count; i++)
    ptx_declare_variable(p, owner->is_entry ? PARAMETER : LOCAL, &owner->formals[i])->address =
        owner->addresses[i];
  p->current = owner;
  p->at = owner->directives;
  owner->first = p->labels[owner->label] = p->program->length;
  tuning_directives(p);
  scope(p);
  ptx_emit(p, &(ptx_instruction){.opcode = owner->is_entry ? OP_EXIT : OP_RETURN,
                                 .sources = {owner->return_register},
                                 .spelling = "ret",
                                 .line = p->at[-1].line});
  owner->end = p->program->length;
  ptx_close_scope(p, outer);
}

/* The functions that the code of this one calls must not be among its callers. */
static void refuse_recursion(parser *p, const function *caller, int depth) {
  if (depth > p->reached_count) ptx_reject(p, "%s recurses, which is not simulated", caller->name);
  for (int i = 0; i < p->reached_count; i++) {
    const ptx_instruction *at = p->program->code + caller->first;
    const ptx_instruction *end = p->program->code + caller->end;
    while (at < end && (at->opcode != OP_CALL || at->target != p->reached[i]->first)) at++;
    if (at < end) refuse_recursion(p, p->reached[i], depth + 1);
  }
}

static void link_program(parser *p) {
  ptx_program *program = p->program;
  size_t bytes = (size_t)program->length * sizeof *program->code;
  program->code = memcpy(ptx_allocate(&p->module->chunks, bytes), program->code, bytes);
  for (ptx_instruction *at = program->code; at < program->code + program->length; at++)
    if (at->opcode == OP_BRANCH || at->opcode == OP_CALL) at->target = p->labels[at->target];
  for (int i = 0; i < p->table_length; i++)
    program->branch_tables[i] = p->labels[program->branch_tables[i]];
  refuse_recursion(p, p->reached[0], 1);
  /* Lanes that are in a call rank below those that wait after it. */
  for (int i = 0; i < p->reached_count; i++)
    ptx_rank(program, p->reached[i]->first, p->reached[i]->end,
             program->length - p->reached[i]->end);
  program->constants = ptx_allocate(&p->module->chunks, p->constant_count * sizeof(ptx_row));
  for (int i = 0; i < p->constant_count; i++)
    for (int lane = 0; lane < WARP_SIZE; lane++) program->constants[i][lane] = p->constants[i];
}

ptx_kernel *ptx_decode_kernel(parser *p, function *entry) {
  ptx_kernel *kernel = p->kernel = ptx_allocate(&p->module->chunks, sizeof *kernel);
  ptx_program *program = p->program = ptx_allocate(&p->module->chunks, sizeof *program);
  *kernel = (ptx_kernel){.name = entry->name, .program = program};
  *program = (ptx_program){.module = p->module, .registers = FIXED_REGISTERS, .granule_shift = 4};
  p->reached_count = p->label_count = p->table_length = p->constant_count = 0;
  ptx_reach(p, entry);
  body(p, entry);
  for (int i = 1; i < p->reached_count; i++) body(p, p->reached[i]);
  link_program(p);
  kernel->parameters = program->layouts[PARAMETER].variables;
  kernel->parameter_count = program->layouts[PARAMETER].count;
  kernel->parameter_bytes = program->layouts[PARAMETER].bytes;
  kernel->shared_bytes = program->layouts[SHARED].bytes;
  kernel->local_bytes = program->layouts[LOCAL].bytes;
  return kernel;
}
