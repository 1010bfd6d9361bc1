/* What `cudnnx convert` needs and Lua lacks. */
#include "base/os_files.h"
#include "binding/call.h"

/* Acts as CUDNNX_DEVICE=cpu for this Lua state, unless it has already loaded. */
static int use_cpu(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  cx_context_use_cpu(call.context);
  return 0;
}

/* path. Returns 'file', 'folder', 'absent' or 'other', then the path that its links lead to. */
static int file_kind(lua_State *L) {
  const char *path = luaL_checkstring(L, 1);
  cx_file_kind kind = cx_kind_of_file(path);
  static const char *const names[] = {[CX_ABSENT] = "absent",
                                      [CX_DANGLING_LINK] = "other",
                                      [CX_FILE] = "file",
                                      [CX_FOLDER] = "folder",
                                      [CX_SPECIAL_FILE] = "other"};
  lua_pushstring(L, names[kind]);
  cx_arena arena = {0};
  const char *resolved = cx_resolve(&arena, path);
  lua_pushstring(L, arena.failed ? path : resolved);
  cx_arena_release(&arena);
  return 2;
}

/* path, like, write. Calls write with the name of an empty file, which then replaces `path` and has
 * the permissions of `like`. After an error or a signal, nothing has changed. */
static int replace_file(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  const char *path = luaL_checkstring(L, 1), *like = luaL_checkstring(L, 2), *temporary;
  luaL_checktype(L, 3, LUA_TFUNCTION);
  lua_settop(L, 3);
  cx_check(&call, cx_temporary_create(path, &temporary));
  lua_pushstring(L, temporary);
  bool written = lua_pcall(L, 1, 0, 0) == 0;
  cx_status status = written ? cx_temporary_commit(path, like) : CX_FAILED;
  cx_temporary_discard();
  if (!written) return lua_error(L);
  cx_check(&call, status);
  return 0;
}

void cx_open_command(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"useCpu", use_cpu}, {"fileKind", file_kind}, {"replaceFile", replace_file}, {NULL, NULL}};
  cx_register(L, functions);
}
