/* The readers of ELF and PE files, and the search for the names of sub-libraries. */
#include <string.h>

#include "fuzz.h"
#include "loader/cudnn_install.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  cx_arena arena = {0};
  cx_buffer file = {data, size};
  cx_binary binary;
  cx_set_message("%s", "");
  if (cx_binary_parse(&arena, file, &binary) == CX_OK) {
    EXPECT(binary.architecture[0] && binary.needed.count <= CX_MAX_NEEDED);
    EXPECT(!binary.soname || strlen(binary.soname) < size);
    for (int i = 0; i < binary.needed.count; i++)
      EXPECT(strlen(binary.needed.at[i]) < CX_MAX_NAME_BYTES);
  } else {
    EXPECT(cx_starts_with(cx_message(), "it is "));
  }
  /* A sub-library's name goes into a path, so it must never be more than a name. */
  cx_strings sublibs = cx_binary_named_sublibs(&arena, file);
  for (int i = 0; i < sublibs.count; i++)
    EXPECT(sublibs.at[i][0] && !strpbrk(sublibs.at[i], "/\\."));
  cx_arena_release(&arena);
  return 0;
}
