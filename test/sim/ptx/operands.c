/* Registers, constants and addresses, as instructions name them. */
#include "parser.h"

int ptx_constant(parser *p, uint64_t value) {
  int index = 0;
  while (index < p->constant_count && p->constants[index] != value) index++;
  if (index == p->constant_count) *APPEND(&p->scratch, p->constants, p->constant_count) = value;
  return ~index;
}

static int special_register(parser *p) {
  static const char *const names[FIXED_REGISTERS - REG_TID] = {
      "%tid.x",       "%tid.y",       "%tid.z",       "%ntid.x",      "%ntid.y",
      "%ntid.z",      "%ctaid.x",     "%ctaid.y",     "%ctaid.z",     "%nctaid.x",
      "%nctaid.y",    "%nctaid.z",    "%laneid",      "%warpid",      "%lanemask_eq",
      "%lanemask_lt", "%lanemask_le", "%lanemask_gt", "%lanemask_ge", "%dynamic_smem_size",
      "%clock64"};
  for (int i = 0; i < COUNT_OF(names); i++) {
    if (!ptx_accept(p, names[i])) continue;
    p->program->special_registers |= 1U << (REG_TID + i);
    return REG_TID + i;
  }
  return REG_NONE;
}

static uint64_t displacement(parser *p) {
  return ptx_accept(p, "+") || ptx_sees(p, "-") ? ptx_integer(p) : 0;
}

/* Only shared addresses differ from generic ones, since they must fit in 32 bits. */
int ptx_source(parser *p, ptx_type type) {
  if (ptx_sees_number(p)) return ptx_constant(p, ptx_number(p, type));
  if (ptx_accept(p, "WARP_SZ")) return ptx_constant(p, WARP_SIZE);
  symbol *named = ptx_lookup(p, p->at->text);
  if (named && named->kind == VARIABLE) {
    ptx_take(p);
    uint64_t address = ptx_address_of(p, named) + displacement(p);
    return ptx_constant(p, named->space == SHARED ? (uint32_t)address : address);
  }
  int special = special_register(p);
  return special ? special : ptx_register(p, ptx_take(p));
}

int ptx_result(parser *p) {
  return ptx_accept(p, "_") ? REG_SINK : ptx_register(p, ptx_take(p));
}

void ptx_address(parser *p, ptx_instruction *instruction) {
  ptx_expect(p, "[");
  instruction->base = ptx_source(p, (ptx_type){UNSIGNED, 64});
  instruction->offset = displacement(p);
  ptx_expect(p, "]");
}
