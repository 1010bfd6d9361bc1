#include "base/store.h"

#include <inttypes.h>

#include "base/hash.h"

enum { MAX_FILES_OF_A_KIND = 2048, MAX_FILE_BYTES = 1 << 20 };

static const char *default_folder(cx_arena *arena) {
  const char *caches = cx_path_variable(arena, CX_WINDOWS ? "LOCALAPPDATA" : "XDG_CACHE_HOME");
  if (caches && cx_path_is_absolute(caches)) return cx_path_join(arena, caches, "cudnnx");
  const char *home = cx_path_variable(arena, "HOME");
  return home && cx_path_is_absolute(home) ? cx_path_join(arena, home, ".cache/cudnnx") : NULL;
}

static void create_with_parents(cx_arena *arena, const char *folder) {
  cx_strings missing = {0};
  while (cx_kind_of_file(folder) == CX_ABSENT && !cx_strings_have(&missing, folder) &&
         !arena->failed) {
    cx_strings_add(arena, &missing, folder);
    folder = cx_path_folder(arena, folder);
  }
  while (missing.count && cx_folder_create_private(missing.at[missing.count - 1])) missing.count--;
}

/* Nobody who writes one of these means a folder of that name. */
static bool means_off(cx_arena *arena, const char *value) {
  static const char *words[] = {"off", "0", "false", "no", "none"};
  return cx_strings_have(&(cx_strings){words, CX_COUNT(words)}, cx_lower_case(arena, value));
}

cx_store cx_store_open(cx_arena *arena) {
  const char *folder = cx_path_variable(arena, "CUDNNX_CACHE_DIR");
  if (folder && means_off(arena, folder)) return (cx_store){0};
  if (!folder) folder = default_folder(arena);
  if (!folder || arena->failed) return (cx_store){.problem = "there is no home folder"};
  create_with_parents(arena, folder);
  if (cx_folder_is_private(folder)) return (cx_store){.folder = folder};
  const char *fault = cx_kind_of_file(folder) == CX_FOLDER
                          ? "belongs to someone else, or others can write to it"
                          : "cannot be created";
  return (cx_store){.problem = cx_format(arena, "%s %s", folder, fault)};
}

static const char *path_of(cx_arena *arena, cx_store_entry entry) {
  return cx_path_join(arena, entry.folder,
                      cx_format(arena, "%016" PRIx64 "%s", entry.name, entry.ending));
}

/* A file is a checksum of the key and the result, and then the result. */
const char *cx_store_read(cx_arena *arena, cx_store_entry entry, size_t *bytes) {
  uint64_t checksum;
  const char *file = cx_file_read(arena, path_of(arena, entry), MAX_FILE_BYTES, true, bytes);
  if (!file || *bytes < sizeof checksum) return NULL;
  memcpy(&checksum, file, sizeof checksum);
  *bytes -= sizeof checksum;
  const char *data = file + sizeof checksum;
  return checksum == cx_hash(entry.key, data, *bytes) ? data : NULL;
}

/* Chance needs no record of each file's use. */
static void make_room(cx_store_entry entry) {
  cx_arena arena = {0};
  cx_strings names = cx_folder_names(&arena, entry.folder, entry.ending);
  for (int i = 0; i <= names.count - MAX_FILES_OF_A_KIND; i++) {
    const char *name = names.at[(entry.name / 2 + (uint64_t)i) % (uint64_t)names.count];
    const char *path = cx_path_join(&arena, entry.folder, name);
    if (!arena.failed) cx_file_remove(path);
  }
  cx_arena_release(&arena);
}

bool cx_store_write(cx_arena *arena, cx_store_entry entry, const void *data, size_t bytes) {
  uint64_t checksum = cx_hash(entry.key, data, bytes);
  if (sizeof checksum + bytes > MAX_FILE_BYTES) return false;
  make_room(entry);
  const char *path = path_of(arena, entry);
  char *file = cx_arena_take(arena, sizeof checksum + bytes);
  if (!file || arena->failed) return false;
  memcpy(file, &checksum, sizeof checksum);
  memcpy(file + sizeof checksum, data, bytes);
  return cx_file_replace(arena, path, file, sizeof checksum + bytes);
}

void cx_store_remove(cx_arena *arena, cx_store_entry entry) {
  const char *path = path_of(arena, entry);
  if (!arena->failed) cx_file_remove(path);
}
