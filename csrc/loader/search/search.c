#include "loader/search/search.h"

#include <string.h>

#include "base/os.h"
#include "base/path.h"

void cx_search_add(cx_search *search, const char *file, const char *source, cx_group group) {
  cx_arena *arena = search->arena;
  const char *path = cx_resolve(arena, file);
  for (int i = 0; i < search->files.count; i++) {
    cx_found *known = search->files.at[i];
    if (strcmp(known->path, path) != 0) continue;
    if (!cx_strings_have(&known->found_as, file)) cx_strings_add(arena, &known->found_as, file);
    return;
  }
  search->cut_short |= search->files.count == CX_MAX_FOUND;
  cx_found *found = search->cut_short ? NULL : cx_arena_take(arena, sizeof *found);
  if (!found) return;
  *found = (cx_found){.path = path, .source = source, .group = group};
  cx_strings_add(arena, &found->found_as, file);
  /* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers, so that none moves */
  if (!arena->failed) CX_APPEND(arena, &search->files, found);
}

void cx_search_folder(cx_search *search, const char *folder, const char *source, cx_group group) {
  cx_arena *arena = search->arena;
  cx_strings names = cx_folder_names(arena, folder, search->stem);
  cx_sort_newest_first(&names);
  for (int i = 0; i < names.count; i++)
    if (cx_file_name_parse(arena, search->stem, names.at[i]).role == CX_MAIN_FILE)
      cx_search_add(search, cx_path_join(arena, folder, names.at[i]), source, group);
}

/* A sub-library in the process is enough to rule out every other installation of its major. */
static void search_process(cx_search *search) {
  cx_strings mapped = cx_mapped_files(search->arena);
  const char *sublib = NULL;
  for (int i = 0; i < mapped.count; i++) {
    const char *file = mapped.at[i];
    cx_file_role role = cx_file_name_parse(search->arena, search->stem, cx_path_name(file)).role;
    if (role == CX_MAIN_FILE) cx_search_add(search, file, "process", CX_GROUP_PROCESS);
    if (role == CX_SUBLIB_FILE && !sublib) sublib = file;
  }
  if (sublib && !search->files.count)
    cx_search_folder(search, cx_path_folder(search->arena, sublib), "process", CX_GROUP_PROCESS);
}

static void search_places(cx_search *search, cx_places places, cx_group group) {
  for (int i = 0; i < places.count; i++) {
    cx_place place = places.at[i];
    bool known = false;
    for (int k = 0; k < search->places.count && !known; k++)
      known = strcmp(search->places.at[k].folder, place.folder) == 0;
    if (known) continue;
    CX_APPEND(search->arena, &search->places, place);
    if (!place.skipped) cx_search_folder(search, place.folder, place.source, group);
  }
}

void cx_search_group(cx_search *search, cx_group group) {
  if (group == CX_GROUP_PROCESS) search_process(search);
  search_places(search, cx_places_of(search->arena, group), group);
}

void cx_search_named(cx_search *search, const char *variable) {
  const char *path = cx_path_variable(search->arena, variable);
  cx_file_kind kind = path ? cx_kind_of_file(path) : CX_ABSENT;
  if (kind == CX_FOLDER || kind == CX_ABSENT)
    search_places(search, cx_places_named(search->arena, variable), CX_GROUP_NAMED);
  else
    cx_search_add(search, path, variable, CX_GROUP_NAMED);
}

cx_finder cx_finder_for(cx_arena *arena, const char *path, const char *found_as) {
  cx_finder finder = {.arena = arena};
  const char *folder = cx_path_folder(arena, path), *other = cx_path_folder(arena, found_as);
  cx_add_folders_near(arena, folder, &finder.near);
  if (strcmp(folder, other) != 0) cx_add_folders_near(arena, other, &finder.near);
  cx_add_run_paths(arena, path, &finder.near);
  return finder;
}

cx_question cx_finder_question(const cx_finder *finder, const cx_prober *prober, const char *path,
                               const char *detail) {
  cx_question question = cx_question_about(prober, cx_format(finder->arena, "%s %s", path, detail));
  cx_question_depends_on(&question, path);
  for (int i = 0; i < finder->near.count; i++)
    cx_question_depends_on(&question, finder->near.at[i]);
  return question;
}

/* Once it is open, the system loader knows a library by its SONAME and not by its file's name. */
static bool answers_to(const cx_binary *binary, const char *name) {
  return CX_WINDOWS || !binary->soname || strcmp(binary->soname, name) == 0;
}

static const char *locate_in(cx_arena *arena, const char *folder, const char *name) {
  const char *path = cx_path_join(arena, folder, name);
  cx_binary binary;
  bool loads = cx_kind_of_file(path) == CX_FILE && cx_binary_read(arena, path, &binary) == CX_OK;
  return loads && answers_to(&binary, name) ? path : NULL;
}

static const char *locate_among(cx_arena *arena, cx_strings folders, const char *name) {
  const char *path = NULL;
  for (int i = 0; i < folders.count && !path; i++) path = locate_in(arena, folders.at[i], name);
  return path;
}

const char *cx_finder_locate_near(const cx_finder *finder, const char *name) {
  return locate_among(finder->arena, finder->near, name);
}

const char *cx_finder_locate(const cx_finder *finder, const char *name) {
  cx_arena *arena = finder->arena;
  cx_strings of_program = {0};
  const char *path = cx_mapped_library(arena, name);
  if (!path) path = cx_finder_locate_near(finder, name);
  if (!path) path = locate_among(arena, cx_loader_folders(arena), name);
  if (!path) cx_add_run_paths(arena, cx_resolve(arena, "/proc/self/exe"), &of_program);
  if (!path) path = locate_among(arena, of_program, name);
  for (cx_group group = CX_GROUP_NAMED; group <= CX_GROUP_USER && !path; group++) {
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

const char *cx_bind(cx_library *library, const cx_symbol *symbols, int count, int release,
                    void *table) {
  for (int i = 0; i < count; i++) {
    if (release < symbols[i].first) continue;
    cx_function function = cx_library_function(library, symbols[i].name);
    if (!function) return symbols[i].name;
    memcpy((char *)table + symbols[i].offset, &function, sizeof function);
  }
  return NULL;
}
