/* The system loader answers a bare name with any open library that has it as its SONAME, and looks
 * for symbols in that library's dependencies too. So the alias is a library with no code: `name` is
 * its SONAME, and `path` its one dependency. It is written to a temporary file and opened.
 * No segment is executable, so that this works on a noexec mount. */
#include "loader/search/alias.h"

#ifdef _WIN32
cx_status cx_library_alias(cx_arena *arena, const char *name, const char *path) {
  (void)arena;
  return cx_fail(CX_UNSUPPORTED, "%s cannot be opened as %s", path, name);
}
#else
#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os.h"
#include "base/os_files.h"

typedef struct {
  Elf64_Ehdr header;
  Elf64_Phdr segments[3];
  Elf64_Dyn dynamic[8];
  Elf64_Sym no_symbol;
  Elf64_Word hash[4];
  char strings[];
} empty_library;

/* The header starts as the real library's, which gives the processor and the ABI. */
static void describe(empty_library *alias, size_t bytes, size_t name_bytes) {
  Elf64_Ehdr *header = &alias->header;
  header->e_entry = header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
  header->e_phoff = offsetof(empty_library, segments);
  header->e_phnum = CX_COUNT(alias->segments);
  size_t at = offsetof(empty_library, dynamic), size = sizeof alias->dynamic;
  Elf64_Word writable = PF_R | PF_W;
  alias->segments[0] = (Elf64_Phdr){PT_LOAD, writable, 0, 0, 0, bytes, bytes, 1 << 16};
  alias->segments[1] = (Elf64_Phdr){PT_DYNAMIC, writable, at, at, at, size, size, 8};
  alias->segments[2] = (Elf64_Phdr){.p_type = PT_GNU_STACK, .p_flags = writable};
  const Elf64_Dyn dynamic[] = {{DT_SONAME, {0}},
                               {DT_NEEDED, {name_bytes}},
                               {DT_STRTAB, {offsetof(empty_library, strings)}},
                               {DT_STRSZ, {bytes - offsetof(empty_library, strings)}},
                               {DT_SYMTAB, {offsetof(empty_library, no_symbol)}},
                               {DT_SYMENT, {sizeof(Elf64_Sym)}},
                               {DT_HASH, {offsetof(empty_library, hash)}}};
  memcpy(alias->dynamic, dynamic, sizeof dynamic);
  alias->hash[0] = alias->hash[1] = 1; /* one empty bucket, and one symbol */
}

cx_status cx_library_alias(cx_arena *arena, const char *name, const char *path) {
  size_t name_bytes = strlen(name) + 1, path_bytes = strlen(path) + 1;
  size_t bytes = sizeof(empty_library) + name_bytes + path_bytes;
  empty_library *alias = cx_arena_take(arena, bytes);
  if (!alias) return cx_arena_status(arena);
  cx_buffer real;
  CX_TRY(cx_file_map(path, &real));
  if (real.size >= sizeof alias->header) memcpy(&alias->header, real.data, sizeof alias->header);
  cx_file_unmap(&real);
  describe(alias, bytes, name_bytes);
  memcpy(alias->strings, name, name_bytes);
  memcpy(alias->strings + name_bytes, path, path_bytes);

  /* Nobody else may be able to swap the file before it is opened. /tmp has the sticky bit. */
  const char *folder = cx_environment(arena, "TMPDIR");
  if (!folder || !cx_folder_is_private(folder)) folder = "/tmp";
  char *temporary = (char *)cx_format(arena, "%s/cudnnx-alias-XXXXXX", folder);
  CX_TRY(cx_arena_status(arena));
  int file = mkstemp(temporary);
  if (file < 0) return cx_fail(CX_FAILED, "no file can be made in %s", folder);
  cx_library *library;
  cx_status status = write(file, alias, bytes) == (ssize_t)bytes
                         ? cx_library_open(temporary, &library)
                         : cx_fail(CX_FAILED, "%s cannot be written", temporary);
  close(file);
  unlink(temporary);
  return status;
}
#endif
