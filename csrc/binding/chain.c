/* Several element-wise functions in one pass over memory. */
#include "binding/call.h"
#include "cuda/jit.h"
#include "ops/map.h"

enum { LINKS = 2, RESULT };

static int read_item(const cx_call *call, int list, int place, const char *name, int last) {
  lua_rawgeti(call->L, list, place);
  int value = (int)cx_read_integer(call, lua_gettop(call->L), name, 0, last);
  lua_pop(call->L, 1);
  return value;
}

/* From the top of the stack. */
static void read_link(const cx_call *call, cx_chain *chain, int i, cx_type type) {
  int list = lua_gettop(call->L), place = 1, inputs = chain->info.operands - 1;
  luaL_checktype(call->L, list, LUA_TTABLE);
  int number = read_item(call, list, place++, "the row", CX_ROW_COUNT - 1);
  const cx_row_info *row = &cx_map_rows[number];
  if (row->results > 1 || row->operands > 1 + CX_LINK_INPUTS || row->scalars > CX_LINK_SCALARS ||
      !(row->types >> type & 1))
    cx_refuse(call, "%s cannot be part of a chain", row->name);
  chain->links[i] = number << CX_VALUE_BITS * CX_LINK_INPUTS;
  for (int k = 0; k < row->operands - 1; k++) {
    int value = read_item(call, list, place++, "a link's input", inputs + i - 1);
    chain->links[i] |= (value < inputs ? value : value - inputs + CX_MAX_INPUTS)
                       << CX_VALUE_BITS * k;
  }
  for (int k = 0; k < row->scalars; k++) {
    lua_rawgeti(call->L, list, place++);
    chain->scalars[i][k].real = cx_read_number(call, list + 1, "a link's scalar");
    lua_pop(call->L, 1);
  }
}

/* mapChain(who, links, result, inputs...), for reals. A link lists a row's number, its inputs and
 * its scalars. Those inputs count from 0: first the chain's own, and then the links' results. */
static int map_chain(lua_State *L) {
  cx_call call;
  cx_view views[1 + CX_MAX_INPUTS];
  char letters[2 + CX_MAX_INPUTS] = "";
  cx_begin(&call, L);
  int operands = lua_gettop(L) - LINKS;
  size_t count = lua_istable(L, LINKS) ? lua_objlen(L, LINKS) : 0;
  if (count < 1 || count > CX_MAX_LINKS || operands < 2 || operands > CX_COUNT(views))
    cx_refuse(&call, "a chain takes 1 to %d links and 1 to %d inputs", CX_MAX_LINKS, CX_MAX_INPUTS);
  cx_chain chain = {.info = {"chain", ~0u, letters, 1, operands, 0}, .count = (int)count};
  cx_map work = {.row = CX_CHAIN, .chain = &chain};
  for (int k = 0; k < operands; k++) {
    cx_read_tensor(&call, RESULT + k, k ? "an operand" : "the result", &views[k]);
    letters[k] = views[k].type == views[0].type ? 'x' : 'w';
    work.operands[k] = &views[k];
  }
  cx_check(&call, cx_check_map(&work));
  for (int i = 0; i < chain.count; i++) {
    lua_rawgeti(L, LINKS, i + 1);
    read_link(&call, &chain, i, work.type);
    lua_pop(L, 1);
  }
  cx_check(&call, cx_apply_map(call.context, &work));
  return 0;
}

/* hasKernels(who, tensor): false on a GPU without NVRTC. */
static int has_kernels(lua_State *L) {
  cx_call call;
  cx_view view;
  cx_stream_context *ctx;
  cx_begin(&call, L);
  cx_read_tensor(&call, 2, "the tensor", &view);
  cx_check(&call, cx_context_stream(call.context, view.device, &ctx));
  lua_pushboolean(L, view.device == CX_HOST || cx_has_nvrtc(&ctx->stream));
  return 1;
}

void cx_open_chain(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"mapChain", map_chain}, {"hasKernels", has_kernels}, {NULL, NULL}};
  cx_register(L, functions);
}
