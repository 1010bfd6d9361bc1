/* Shows the kernels' source and instantiations, so that CI can compile them all. */
#include "binding/call.h"
#include "cuda/jit_compile.h"

#define CX_FAMILY(name) void cx_list_##name##_kernels(cx_variants *list);
#include "backends/cuda/families.h"

static void push_variants(lua_State *L, const cx_variants *list) {
  lua_newtable(L);
  for (int i = 0; i < list->count; i++) {
    const cx_kernel *kernel = list->at[i].kernel;
    lua_newtable(L);
    lua_pushstring(L, kernel->file);
    lua_setfield(L, -2, "file");
    lua_pushstring(L, kernel->name);
    lua_setfield(L, -2, "template");
    lua_pushstring(L, cx_variant_name(list->arena, &list->at[i]));
    lua_setfield(L, -2, "name");
    lua_rawseti(L, -2, i + 1);
  }
}

/* Gives a list of { file, template, name }, each file's text by its name, and NVRTC's options. */
static int kernels(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  cx_arena arena = {0};
  cx_variants list = {.arena = &arena};
#define CX_FAMILY(name) cx_list_##name##_kernels(&list);
#include "backends/cuda/families.h"
  push_variants(L, &list);
  cx_status status = cx_arena_status(&arena);
  cx_arena_release(&arena);
  cx_check(&call, status);

  lua_newtable(L);
  for (const cx_source *file = cx_kernel_sources; file->name; file++) {
    lua_pushstring(L, file->text);
    lua_setfield(L, -2, file->name);
  }
  lua_newtable(L);
  for (int i = 0; cx_kernel_options[i]; i++) {
    lua_pushstring(L, cx_kernel_options[i]);
    lua_rawseti(L, -2, i + 1);
  }
  return 3;
}

void cx_open_kernels(lua_State *L) {
  static const luaL_Reg functions[] = {{"kernels", kernels}, {NULL, NULL}};
  cx_register(L, functions);
}
