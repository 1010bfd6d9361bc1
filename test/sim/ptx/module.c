/* The top level of a module: its variables, and the headers of its functions. */
#include "parser.h"

#include <stdlib.h>
#include <string.h>

static void skip_braces(parser *p) {
  while (!ptx_accept(p, "{")) ptx_take(p);
  for (int depth = 1; depth;) {
    char letter = *ptx_take(p);
    depth += (letter == '{') - (letter == '}');
  }
}

static uint64_t initial_value(parser *p, ptx_type type) {
  if (ptx_sees_number(p)) return ptx_number(p, type);
  bool wrapped = ptx_accept(p, "generic") && ptx_accept(p, "(");
  const char *name = ptx_take(p);
  const symbol *variable = ptx_lookup(p, name);
  if (!variable || variable->space != MODULE) ptx_reject(p, "%s has no address to store", name);
  if (wrapped) ptx_expect(p, ")");
  return variable->address + (ptx_accept(p, "+") ? ptx_integer(p) : 0);
}

static void module_variable(parser *p) {
  declaration declared = ptx_declaration(p);
  ptx_module *module = p->module;
  size_t before = module->layout.bytes, width = declared.type.bits / 8;
  size_t offset = STORAGE_OFFSET(ptx_address_of(p, ptx_declare_variable(p, MODULE, &declared)));
  char *data = sim_alloc(1, module->layout.bytes);
  if (before) memcpy(data, module->data, before);
  free(module->data);
  module->data = data;
  (void)ptx_accept(p, "=");
  while (!ptx_accept(p, ";")) {
    if (ptx_accept(p, "{") || ptx_accept(p, "}") || ptx_accept(p, ",")) continue;
    uint64_t value = initial_value(p, declared.type);
    if (offset == module->layout.bytes) ptx_reject(p, "%s has too many values", declared.name);
    memcpy(data + offset, &value, width);
    offset += width;
  }
}

static void formals(parser *p, function *owner) {
  if (!ptx_accept(p, "(") || ptx_accept(p, ")")) return;
  do {
    ptx_expect(p, ".param");
    declaration declared = ptx_declaration(p);
    *APPEND(&p->scratch, owner->formals, owner->formal_count) = declared;
  } while (ptx_accept(p, ","));
  ptx_expect(p, ")");
}

/* A definition replaces the prototype before it. */
static void function_header(parser *p, bool is_entry) {
  function *header = ptx_allocate(&p->scratch, sizeof *header);
  header->is_entry = is_entry;
  formals(p, header);
  header->name = ptx_take(p);
  formals(p, header);
  (void)ptx_accept(p, ".noreturn");
  if (!ptx_accept(p, ";")) {
    header->directives = p->at;
    skip_braces(p);
    *APPEND(&p->scratch, p->functions, p->function_count) = header;
  }
  if (header->directives || !ptx_lookup(p, header->name))
    ptx_declare(p, header->name, FUNCTION)->function = header;
}

static void directive(parser *p) {
  if (ptx_accept(p, ".visible") || ptx_accept(p, ".extern") || ptx_accept(p, ".weak")) return;
  if (ptx_accept(p, ".version") || ptx_accept(p, ".target") || ptx_accept(p, ".file") ||
      ptx_accept(p, ".pragma")) {
    ptx_skip_line(p);
  } else if (ptx_accept(p, ".address_size")) {
    ptx_expect(p, "64");
  } else if (ptx_accept(p, ".section")) {
    skip_braces(p);
  } else if (ptx_accept(p, ".global") || ptx_accept(p, ".const")) {
    module_variable(p);
  } else if (ptx_accept(p, ".shared")) {
    declaration declared = ptx_declaration(p);
    ptx_declare_variable(p, SHARED, &declared);
    ptx_expect(p, ";");
  } else if (ptx_sees(p, ".entry") || ptx_sees(p, ".func")) {
    function_header(p, !strcmp(ptx_take(p), ".entry"));
  } else {
    ptx_reject(p, "unknown directive %s", p->at->text);
  }
}

static bool parse(parser *p, const char *text) {
  if (setjmp(p->failure)) return false;
  ptx_declare(p, "", LABEL);
  ptx_tokenize(p, text);
  while (!ptx_sees(p, "")) directive(p);
  for (int i = 0; i < p->function_count; i++) {
    if (!p->functions[i]->is_entry) continue;
    ptx_kernel *kernel = ptx_decode_kernel(p, p->functions[i]);
    kernel->next = p->module->kernels;
    p->module->kernels = kernel;
  }
  return true;
}

ptx_module *ptx_load(const char *text, char why[PTX_MESSAGE]) {
  parser p = {.module = sim_alloc(1, sizeof *p.module), .why = why};
  bool parsed = parse(&p, text);
  ptx_release(p.scratch);
  if (parsed) return p.module;
  ptx_unload(p.module);
  return NULL;
}

void ptx_unload(ptx_module *module) {
  ptx_release(module->chunks);
  free(module->data);
  free(module);
}

ptx_kernel *ptx_kernels(const ptx_module *module) {
  return module->kernels;
}
