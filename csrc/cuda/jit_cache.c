/* An entry is the size of the code, which also keeps it aligned, the code, and then the symbol. */
#include "cuda/jit_cache.h"

#include <string.h>

#include "base/store.h"

const char *cx_kernel_folder(cx_arena *arena) {
  const char *store = cx_store_open(arena).folder;
  const char *folder = store ? cx_path_join(arena, store, "kernels") : NULL;
  bool usable =
      folder && !arena->failed && cx_folder_create_private(folder) && cx_folder_is_private(folder);
  return usable ? folder : NULL;
}

static cx_store_entry entry_of(const char *folder, uint64_t key) {
  return (cx_store_entry){folder, ".kernel", key, key};
}

bool cx_read_image(cx_arena *arena, const char *folder, uint64_t key, cx_image *image) {
  size_t bytes;
  uint64_t code_bytes;
  const char *data = cx_store_read(arena, entry_of(folder, key), &bytes);
  if (!data || bytes <= sizeof code_bytes) return false;
  memcpy(&code_bytes, data, sizeof code_bytes);
  if (code_bytes >= bytes - sizeof code_bytes) return false;
  const char *code = data + sizeof code_bytes;
  *image = (cx_image){code + code_bytes, code, (size_t)code_bytes};
  return true;
}

void cx_write_image(cx_arena *arena, const char *folder, uint64_t key, const cx_image *image) {
  uint64_t code_bytes = image->bytes;
  size_t symbol_bytes = strlen(image->symbol) + 1;
  size_t bytes = sizeof code_bytes + image->bytes + symbol_bytes;
  char *data = cx_arena_take(arena, bytes);
  if (!data) return;
  memcpy(data, &code_bytes, sizeof code_bytes);
  memcpy(data + sizeof code_bytes, image->code, image->bytes);
  memcpy(data + bytes - symbol_bytes, image->symbol, symbol_bytes);
  (void)cx_store_write(arena, entry_of(folder, key), data, bytes);
}
