/* A file is a header, the code, and then the symbol with its final zero. */
#include "cuda/jit_cache.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/store.h"

enum { MAX_FILES = 2048, MAX_FILE_BYTES = 1 << 20 };

/* Its size keeps the code aligned. */
typedef struct {
  uint64_t checksum; /* of the key, and of all that follows */
  uint64_t code_bytes;
} header;

const char *cx_kernel_folder(cx_arena *arena) {
  const char *store = cx_store_open(arena).folder;
  const char *folder = store ? cx_path_join(arena, store, "kernels") : NULL;
  bool usable =
      folder && !arena->failed && cx_folder_create_private(folder) && cx_folder_is_private(folder);
  return usable ? folder : NULL;
}

static const char *path_of(cx_arena *arena, const char *folder, uint64_t key) {
  return cx_path_join(arena, folder, cx_format(arena, "%016" PRIx64 ".kernel", key));
}

static uint64_t checksum_of(uint64_t key, const char *file, size_t bytes) {
  return cx_hash(key, file + sizeof(uint64_t), bytes - sizeof(uint64_t));
}

bool cx_read_image(cx_arena *arena, const char *folder, uint64_t key, cx_image *image) {
  size_t bytes;
  header head;
  const char *file = cx_file_read(arena, path_of(arena, folder, key), MAX_FILE_BYTES, true, &bytes);
  if (!file || bytes <= sizeof head) return false;
  memcpy(&head, file, sizeof head);
  if (head.checksum != checksum_of(key, file, bytes) || head.code_bytes >= bytes - sizeof head)
    return false;
  const char *code = file + sizeof head;
  *image = (cx_image){code + head.code_bytes, code, (size_t)head.code_bytes};
  return true;
}

/* Drops files at random, which needs no record of their use. */
static void make_room(cx_arena *arena, const char *folder, uint64_t random) {
  cx_strings names = cx_folder_names(arena, folder, ".kernel");
  for (int i = 0; i <= names.count - MAX_FILES; i++) {
    const char *name = names.at[(random / 2 + (uint64_t)i) % (uint64_t)names.count];
    const char *path = cx_path_join(arena, folder, name);
    if (!arena->failed) cx_file_remove(path);
  }
}

void cx_write_image(cx_arena *arena, const char *folder, uint64_t key, const cx_image *image) {
  header head = {.code_bytes = image->bytes};
  size_t symbol_bytes = strlen(image->symbol) + 1;
  size_t bytes = sizeof head + image->bytes + symbol_bytes;
  if (bytes > MAX_FILE_BYTES) return;
  make_room(arena, folder, key);
  const char *path = path_of(arena, folder, key);
  char *file = cx_arena_take(arena, bytes);
  if (!file || arena->failed) return;
  memcpy(file, &head, sizeof head);
  memcpy(file + sizeof head, image->code, image->bytes);
  memcpy(file + sizeof head + image->bytes, image->symbol, symbol_bytes);
  head.checksum = checksum_of(key, file, bytes);
  memcpy(file, &head, sizeof head);
  (void)cx_file_replace(arena, path, file, bytes);
}
