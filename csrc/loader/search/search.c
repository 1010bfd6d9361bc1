#include "loader/search/search.h"

#include <string.h>

#include "base/os.h"
#include "base/path.h"
#include "loader/search/binary.h"
#include "loader/search/places.h"

cx_finder cx_finder_for(cx_arena *arena, const char *path, const char *found_as) {
  cx_finder finder = {.arena = arena};
  const char *folder = cx_path_folder(arena, path), *other = cx_path_folder(arena, found_as);
  cx_add_folders_near(arena, folder, &finder.near);
  if (strcmp(folder, other) != 0) cx_add_folders_near(arena, other, &finder.near);
  cx_add_run_paths(arena, path, &finder.near);
  return finder;
}

bool cx_answers_to(const cx_binary *binary, const char *name) {
  return CX_WINDOWS || !binary->soname || strcmp(binary->soname, name) == 0;
}

static const char *locate_in(cx_arena *arena, const char *folder, const char *name) {
  const char *path = cx_path_join(arena, folder, name);
  cx_binary binary;
  bool loads = cx_kind_of_file(path) == CX_FILE && cx_binary_read(arena, path, &binary) == CX_OK;
  return loads && cx_answers_to(&binary, name) ? path : NULL;
}

static const char *locate_among(cx_arena *arena, cx_strings folders, const char *name) {
  const char *path = NULL;
  for (int i = 0; i < folders.count && !path; i++) path = locate_in(arena, folders.at[i], name);
  return path;
}

const char *cx_finder_locate(const cx_finder *finder, const char *name) {
  cx_arena *arena = finder->arena;
  cx_strings mapped = cx_mapped_files(arena), of_program = {0};
  for (int i = 0; i < mapped.count; i++)
    if (cx_starts_with(cx_path_name(mapped.at[i]), name)) return mapped.at[i];
  const char *path = locate_among(arena, finder->near, name);
  if (!path) path = locate_among(arena, cx_loader_folders(arena), name);
  if (!path) cx_add_run_paths(arena, cx_resolve(arena, "/proc/self/exe"), &of_program);
  if (!path) path = locate_among(arena, of_program, name);
  for (cx_group group = CX_GROUP_CUDNN_PATH; group <= CX_GROUP_USER && !path; group++) {
    cx_places places = cx_places_of(arena, group);
    for (int i = 0; i < places.count && !path; i++)
      if (!places.at[i].skipped) path = locate_in(arena, places.at[i].folder, name);
  }
  return path;
}

cx_status cx_finder_open(const cx_finder *finder, const char *path, const cx_strings *needed,
                         cx_library **library) {
  if (cx_library_open(path, library) == CX_OK) return CX_OK;
  const char *absent = NULL;
  for (int round = 0; round < 2; round++) { /* cuBLAS needs cuBLASLt, which may be listed later */
    for (int i = 0; i < needed->count; i++) {
      const char *name = needed->at[i], *file = cx_finder_locate(finder, name);
      if (file) cx_library_open(file, library);
      if (!file && !absent && !cx_starts_with(name, "api-ms-")) absent = name;
    }
  }
  if (cx_library_open(path, library) == CX_OK) return CX_OK;
  /* Windows does not say which dependency it lacked. */
  if (CX_WINDOWS && absent) cx_set_message("%s (%s was not found)", cx_message(), absent);
  return CX_FAILED;
}
