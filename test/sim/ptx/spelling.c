/* The words of an instruction's name. */
#include "parser.h"

#include <stdio.h>
#include <string.h>

static int index_in(const char *word, const char *const *words) {
  for (int i = 0; words[i]; i++)
    if (!strcmp(word, words[i])) return i;
  return -1;
}
#define INDEX(word, ...) index_in(word, (const char *const[]){__VA_ARGS__, NULL})

/* Caching and ordering do not matter where one warp runs at a time. */
static bool memory_modifier(const char *word, ptx_instruction *instruction) {
  int space = INDEX(word, "global", "shared", "local", "param", "const");
  if (!strcmp(word, "shared::cta")) space = SHARED;
  if (space >= 0) instruction->space = (uint8_t)space;
  int vector = INDEX(word, "v2", "v4");
  if (vector >= 0) instruction->elements = (uint8_t)(2 << vector);
  return space >= 0 || vector >= 0 || !strncmp(word, "L1::", 4) || !strncmp(word, "L2::", 4) ||
         INDEX(word, "nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt", "volatile", "weak", "relaxed",
               "acquire", "release", "acq_rel", "sc", "cta", "gpu", "gl", "sys", "noftz") >= 0;
}

static bool arithmetic_modifier(const char *word, ptx_instruction *instruction) {
  int rounding = INDEX(word, "rn", "rz", "rm", "rp", "rni", "rzi", "rmi", "rpi");
  if (rounding >= 0) {
    instruction->rounding = (uint8_t)(rounding % 4);
    instruction->to_integer = rounding >= 4;
    return true;
  }
  instruction->flushes |= !strcmp(word, "ftz");
  instruction->saturates |= !strcmp(word, "sat");
  return INDEX(word, "ftz", "sat", "approx", "full") >= 0;
}

void ptx_read_spelling(parser *p, ptx_instruction *instruction, char name[MAX_SPELLING]) {
  const char *rest = instruction->spelling;
  if (strlen(rest) >= MAX_SPELLING) ptx_reject(p, "unknown instruction %s", rest);
  size_t used = strcspn(rest, ".");
  (void)snprintf(name, MAX_SPELLING, "%.*s", (int)used, rest);
  bool of_memory = INDEX(name, "ld", "ldu", "st", "atom", "red", "cvta", "membar", "fence") >= 0;
  bool of_barrier = INDEX(name, "bar", "barrier") >= 0;
  for (rest += used; *rest;) {
    char word[MAX_SPELLING];
    size_t length = strcspn(++rest, ".");
    (void)snprintf(word, sizeof word, "%.*s", (int)length, rest);
    rest += length;
    if (ptx_type_named(word, &instruction->source_type)) {
      if (!instruction->type.family) instruction->type = instruction->source_type;
      continue;
    }
    if (of_barrier && INDEX(word, "cta", "aligned") >= 0) continue;
    if (of_memory ? memory_modifier(word, instruction) : arithmetic_modifier(word, instruction))
      continue;
    name[used++] = '.';
    memcpy(name + used, word, length + 1);
    used += length;
  }
}
