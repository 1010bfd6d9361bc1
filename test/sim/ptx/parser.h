/* The parts of the parser, as they see each other. */
#ifndef SIM_PTX_PARSER_H
#define SIM_PTX_PARSER_H

#include "program.h"

#include <setjmp.h>

/* A word keeps its dots, as in ld.global.f32. The last token is empty. */
typedef struct {
  const char *text;
  int line;
} token;

typedef struct {
  const char *name;
  ptx_type type;
  size_t bytes, alignment; /* an array of unstated length has no bytes */
} declaration;

typedef struct {
  const char *name;
  bool is_entry;
  declaration *formals; /* its results, then its parameters */
  int formal_count;
  const token *directives; /* between the parameters and the body; NULL without a body */
  /* Where it lives in the kernel that has last called it. */
  const ptx_kernel *kernel;
  uint64_t *addresses;
  int label, return_register, first, end;
} function;

typedef enum { REGISTER, REGISTERS, LABEL, BRANCH_TABLE, VARIABLE, FUNCTION } symbol_kind;

typedef struct {
  const char *name;
  symbol_kind kind;
  int older;      /* the next symbol in its bucket */
  int number;     /* of a register, once used, or of a label; a table's first entry */
  int count;      /* of registers declared as name<count>, or of a table's entries */
  int *registers; /* their numbers, once used */
  ptx_space space;
  uint64_t address; /* generic */
  size_t bytes, alignment;
  const ptx_kernel *kernel; /* the last to give this shared variable an address */
  function *function;
} symbol;

enum { BUCKETS = 1024 };

typedef struct {
  const token *at;
  jmp_buf failure;
  char *why;
  ptx_module *module;
  struct ptx_chunk *scratch; /* freed when the parser ends */
  symbol *symbols;           /* innermost last; the first is not used */
  int symbol_count, buckets[BUCKETS];
  function **functions;
  int function_count;
  /* The kernel that is being decoded. */
  ptx_kernel *kernel;
  ptx_program *program;
  function **reached, *current;
  int reached_count;
  int *labels, label_count, table_length;
  uint64_t *constants;
  int constant_count;
} parser;

/* arena.c */
void *ptx_allocate(struct ptx_chunk **arena, size_t bytes);
void ptx_release(struct ptx_chunk *arena);
/* Gives the array, or a copy of it, with room for one more element, which is zeroed. */
void *ptx_grow(struct ptx_chunk **arena, void *array, int count, size_t size);
#define APPEND(arena, array, count)                                                                \
  ((array) = ptx_grow(arena, array, count, sizeof *(array)), &(array)[(count)++])

/* tokens.c */
void ptx_tokenize(parser *p, const char *text);
_Noreturn void ptx_reject(parser *p, const char *format, ...) SIM_PRINTF(2);
bool ptx_sees(const parser *p, const char *text);
bool ptx_accept(parser *p, const char *text);
void ptx_expect(parser *p, const char *text);
const char *ptx_take(parser *p);
void ptx_skip_line(parser *p);
bool ptx_sees_number(const parser *p);
uint64_t ptx_number(parser *p, ptx_type type);
uint64_t ptx_integer(parser *p);
bool ptx_type_named(const char *name, ptx_type *type);

/* symbols.c. A pointer to a symbol lasts until the next is declared. */
symbol *ptx_declare(parser *p, const char *name, symbol_kind kind);
symbol *ptx_lookup(const parser *p, const char *name);
void ptx_close_scope(parser *p, int symbol_count);
int ptx_register(parser *p, const char *name);
declaration ptx_declaration(parser *p);
uint64_t ptx_place(parser *p, ptx_space space, size_t bytes, size_t alignment);
symbol *ptx_declare_variable(parser *p, ptx_space space, const declaration *declared);
uint64_t ptx_address_of(parser *p, symbol *variable);

/* kernel.c */
ptx_kernel *ptx_decode_kernel(parser *p, function *entry);
void ptx_reach(parser *p, function *callee);

/* operands.c */
int ptx_constant(parser *p, uint64_t value);
int ptx_source(parser *p, ptx_type type);
int ptx_result(parser *p);
void ptx_address(parser *p, ptx_instruction *instruction);

/* decode.c */
void ptx_emit(parser *p, const ptx_instruction *instruction);
void ptx_decode_instruction(parser *p);

/* spelling.c: sets the instruction's types and modifiers, and leaves the rest of its spelling. */
enum { MAX_SPELLING = 96 };
void ptx_read_spelling(parser *p, ptx_instruction *instruction, char name[MAX_SPELLING]);

#endif
