/* Names and their scopes, and the places of registers and variables. */
#include "parser.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static int bucket_of(const char *name, size_t length) {
  unsigned hash = 0;
  for (size_t i = 0; i < length; i++) hash = hash * 31 + (unsigned char)name[i];
  return (int)(hash % BUCKETS);
}

symbol *ptx_declare(parser *p, const char *name, symbol_kind kind) {
  int *bucket = &p->buckets[bucket_of(name, strlen(name))];
  symbol *added = APPEND(&p->scratch, p->symbols, p->symbol_count);
  *added = (symbol){.name = name, .kind = kind, .older = *bucket};
  *bucket = p->symbol_count - 1;
  return added;
}

void ptx_close_scope(parser *p, int symbol_count) {
  while (p->symbol_count > symbol_count) {
    const symbol *last = &p->symbols[--p->symbol_count];
    p->buckets[bucket_of(last->name, strlen(last->name))] = last->older;
  }
}

static symbol *find(const parser *p, const char *name, size_t length, bool numbered) {
  for (int i = p->buckets[bucket_of(name, length)]; i; i = p->symbols[i].older) {
    symbol *found = &p->symbols[i];
    bool same = !strncmp(found->name, name, length) && !found->name[length];
    if (same && (found->kind == REGISTERS) == numbered) return found;
  }
  return NULL;
}

symbol *ptx_lookup(const parser *p, const char *name) {
  return find(p, name, strlen(name), false);
}

/* A register gets its number when first used, as many that are declared never are. */
int ptx_register(parser *p, const char *name) {
  size_t stem = strlen(name);
  while (stem && isdigit((unsigned char)name[stem - 1])) stem--;
  symbol *single = ptx_lookup(p, name), *range = name[stem] ? find(p, name, stem, true) : NULL;
  long index = strtol(name + stem, NULL, 10);
  int *number = single && single->kind == REGISTER ? &single->number : NULL;
  if (range && index < range->count && (!single || range > single))
    number = &range->registers[index];
  if (!number) ptx_reject(p, "'%s' is not a known register", name);
  if (!*number) *number = p->program->registers++;
  return *number;
}

/* What follows the state space, up to any initializer. */
declaration ptx_declaration(parser *p) {
  declaration declared = {0};
  bool of_pointee = false;
  while (*p->at->text == '.') {
    const char *word = ptx_take(p);
    size_t length = strlen(word);
    of_pointee |= !strncmp(word, ".ptr", 4);
    if (length >= 6 && !strcmp(word + length - 6, ".align")) {
      size_t alignment = ptx_integer(p);
      if (!of_pointee) declared.alignment = alignment;
    } else if (!of_pointee && !ptx_type_named(word + 1, &declared.type)) {
      ptx_reject(p, "unknown directive %s", word);
    }
  }
  declared.name = ptx_take(p);
  declared.bytes = declared.type.bits / 8;
  if (!declared.bytes) ptx_reject(p, "%s has no type", declared.name);
  if (!declared.alignment) declared.alignment = declared.bytes;
  while (ptx_accept(p, "[")) {
    declared.bytes *= ptx_sees(p, "]") ? 0 : ptx_integer(p);
    ptx_expect(p, "]");
  }
  return declared;
}

uint64_t ptx_place(parser *p, ptx_space space, size_t bytes, size_t alignment) {
  ptx_layout *layout = space == MODULE ? &p->module->layout : &p->program->layouts[space];
  size_t offset = (layout->bytes + alignment - 1) / alignment * alignment;
  if (space == SHARED && !bytes)
    offset = DYNAMIC_SHARED_OFFSET;
  else
    layout->bytes = offset + bytes;
  if (space == SHARED && layout->bytes > PTX_MAX_STATIC_SHARED)
    ptx_reject(p, "%s has more than 48 KiB of static shared memory", p->kernel->name);
  if (layout->bytes >> VARIABLE_SHIFT || (space == SHARED && layout->count == UINT8_MAX))
    ptx_reject(p, "so many variables are not simulated");
  *APPEND(&p->module->chunks, layout->variables, layout->count) = (ptx_extent){offset, bytes};
  return WINDOW(space) | (uint64_t)layout->count << VARIABLE_SHIFT | offset;
}

symbol *ptx_declare_variable(parser *p, ptx_space space, const declaration *declared) {
  symbol *variable = ptx_declare(p, declared->name, VARIABLE);
  variable->space = space;
  variable->bytes = declared->bytes;
  variable->alignment = declared->alignment;
  return variable;
}

/* A kernel has only the shared variables that it uses. */
uint64_t ptx_address_of(parser *p, symbol *variable) {
  if (!variable->address || (variable->space == SHARED && variable->kernel != p->kernel))
    variable->address = ptx_place(p, variable->space, variable->bytes, variable->alignment);
  variable->kernel = p->kernel;
  return variable->address;
}
