#include "loader/search/places.h"

#include <stdlib.h>
#include <string.h>

#include "base/os.h"
#include "base/os_files.h"
#include "base/path.h"
#include "loader/search/binary.h"
#include "loader/search/locations.h"

enum { MAX_LIST_FILE_BYTES = 1 << 20, MAX_CONFIG_FILES = 256 };

static cx_strings lines_of(cx_arena *arena, const char *path) {
  size_t bytes;
  const char *text = cx_file_read(arena, path, MAX_LIST_FILE_BYTES, false, &bytes);
  cx_strings lines = cx_split(arena, text ? text : "", '\n');
  for (int i = 0; i < lines.count; i++) {
    const char *line = lines.at[i] + strspn(lines.at[i], " \t");
    size_t length = strcspn(line, "#\r");
    while (length && line[length - 1] == ' ') length--;
    lines.at[i] = cx_copy_text(arena, line, length);
  }
  return lines;
}

static int alphabetical(const void *first, const void *second) {
  return strcmp(*(const char *const *)first, *(const char *const *)second);
}

/* `pattern` is as ld.so.conf includes it: a file, or a folder and a star before an ending. */
static void add_included(cx_arena *arena, const char *pattern, cx_strings *files) {
  const char *full = pattern[0] == '/' ? pattern : cx_path_join(arena, "/etc", pattern);
  const char *folder = cx_path_folder(arena, full), *name = cx_path_name(full);
  const char *ending = name + (name[0] == '*');
  cx_strings names = cx_folder_names(arena, folder, ending);
  if (names.count) qsort((void *)names.at, (size_t)names.count, sizeof(char *), alphabetical);
  for (int i = 0; i < names.count; i++) {
    size_t start = name[0] == '*' ? strlen(names.at[i]) - strlen(ending) : 0;
    if (strcmp(names.at[i] + start, ending) == 0) /* not cuda.conf.disabled */
      cx_strings_add(arena, files, cx_path_join(arena, folder, names.at[i]));
  }
}

static void add_configured(cx_arena *arena, const char *config, cx_strings *folders) {
  static const char include[] = "include ";
  cx_strings files = {0};
  cx_strings_add(arena, &files, config);
  for (int f = 0; f < files.count && f < MAX_CONFIG_FILES; f++) {
    cx_strings lines = lines_of(arena, files.at[f]);
    for (int i = 0; i < lines.count; i++) {
      const char *line = lines.at[i];
      if (line[0] == '/') cx_strings_add(arena, folders, line);
      if (cx_starts_with(line, include)) add_included(arena, line + strlen(include), &files);
    }
  }
}

static bool is_module_variable(cx_arena *arena, const char *name, const char *package) {
  name = cx_lower_case(arena, name);
  if (strcmp(name, "cudnn_path") == 0) return false; /* it is a group of its own */
  for (const char *at = name; (at = strstr(at, package)); at++) {
    const char *suffix = at + strlen(package);
    if ((at == name || at[-1] == '_') &&
        cx_strings_have(&(cx_strings){module_suffixes, CX_COUNT(module_suffixes)},
                        suffix + (*suffix == '_')))
      return true;
  }
  return false;
}

/* The variables that a rule of the kind VARIABLES or MODULE stands for. */
static cx_strings variables_of(cx_arena *arena, const location *rule) {
  cx_strings names = {0};
  cx_strings entries = cx_environment_from(arena, rule->kind == VARIABLES ? rule->root : "");
  for (int i = 0; i < entries.count; i++) {
    const char *name = cx_copy_text(arena, entries.at[i], strcspn(entries.at[i], "="));
    if (rule->kind == VARIABLES || is_module_variable(arena, name, rule->root))
      cx_strings_add(arena, &names, name);
  }
  cx_sort_newest_first(&names);
  return names;
}

static void add_conda_list(cx_arena *arena, const char *home_variable, cx_strings *roots) {
  const char *home = cx_path_variable(arena, home_variable);
  if (!home) return;
  cx_strings lines = lines_of(arena, cx_path_join(arena, home, ".conda/environments.txt"));
  for (int i = 0; i < lines.count; i++)
    if (lines.at[i][0]) cx_strings_add(arena, roots, lines.at[i]);
}

static bool is_named(cx_arena *arena, const char *path, const char *start) {
  if (!CX_WINDOWS) return cx_starts_with(cx_path_name(path), start);
  return cx_starts_with(cx_lower_case(arena, cx_path_name(path)), cx_lower_case(arena, start));
}

const char *cx_mapped_library(cx_arena *arena, const char *name) {
  cx_strings mapped = cx_mapped_files(arena);
  for (int i = 0; i < mapped.count; i++)
    if (is_named(arena, mapped.at[i], name)) return mapped.at[i];
  return NULL;
}

static cx_strings roots_of(cx_arena *arena, const location *rule) {
  cx_strings roots = {0};
  if (rule->kind == FIXED) cx_strings_add(arena, &roots, rule->root);
  const char *path = rule->kind == VARIABLE ? cx_path_variable(arena, rule->root) : NULL;
  if (path) cx_strings_add(arena, &roots, path);
  if (rule->kind == VARIABLE_LIST) roots = cx_path_list_variable(arena, rule->root);
  if (rule->kind == LOADER_CONFIG) add_configured(arena, rule->root, &roots);
  if (rule->kind == CONDA_LIST) add_conda_list(arena, rule->root, &roots);
  const char *mapped = rule->kind == MAPPED ? cx_mapped_library(arena, rule->root) : NULL;
  if (mapped) cx_strings_add(arena, &roots, cx_path_folder(arena, mapped));
  return roots;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the table of shapes */
static void add_shape(cx_arena *arena, cx_place place, shape whole, cx_places *places) {
  if (whole == LIBRARIES) CX_APPEND(arena, places, place);
  for (int s = 0; s < CX_COUNT(shapes); s++) {
    if (shapes[s].whole != whole) continue;
    cx_strings folders = cx_folders_matching(arena, place.folder, shapes[s].pattern);
    for (int i = 0; i < folders.count; i++)
      add_shape(arena, (cx_place){folders.at[i], place.source, NULL}, shapes[s].inner, places);
  }
}

static void add_root(cx_arena *arena, const location *rule, const char *root, cx_places *places) {
  cx_place place = {root, rule->source ? rule->source : rule->root, NULL};
  if (rule->group == CX_GROUP_NAMED) root = cx_resolve(arena, root); /* it was asked for */
  if (!cx_path_is_absolute(root)) {
    place.skipped = "a relative path";
    CX_APPEND(arena, places, place);
    return;
  }
  cx_strings folders = cx_folders_matching(arena, root, rule->pattern);
  for (int i = 0; i < folders.count; i++)
    add_shape(arena, (cx_place){folders.at[i], place.source, NULL}, rule->shape, places);
  if (folders.count || cx_starts_with(rule->pattern, "..")) return;
  if (rule->pattern[0]) place.folder = cx_path_join(arena, root, rule->pattern);
  place.skipped = "no such folder";
  CX_APPEND(arena, places, place);
}

/* CMake's CUDNN_LIBRARY names the file, and some modules give a list. */
static void add_variables(cx_arena *arena, const location *rule, cx_places *places) {
  cx_strings names = variables_of(arena, rule);
  for (int n = 0; n < names.count; n++) {
    location named = *rule;
    named.root = names.at[n];
    cx_strings roots = cx_path_list_variable(arena, named.root);
    for (int i = 0; i < roots.count; i++) {
      bool file = cx_kind_of_file(roots.at[i]) == CX_FILE;
      add_root(arena, &named, file ? cx_path_folder(arena, roots.at[i]) : roots.at[i], places);
    }
  }
}

cx_places cx_places_of(cx_arena *arena, cx_group group) {
  if (group == CX_GROUP_NAMED) return cx_places_named(arena, "CUDNN_PATH");
  cx_places places = {0};
  for (const location *rule = locations; rule < locations + CX_COUNT(locations); rule++) {
    if (rule->group != group) continue;
    if (rule->kind == VARIABLES || rule->kind == MODULE) add_variables(arena, rule, &places);
    cx_strings roots = roots_of(arena, rule);
    for (int i = 0; i < roots.count; i++) add_root(arena, rule, roots.at[i], &places);
  }
  return places;
}

cx_places cx_places_named(cx_arena *arena, const char *variable) {
  location rule = {CX_GROUP_NAMED, VARIABLE, variable, "", ANYTHING, NULL};
  cx_places places = {0};
  const char *root = cx_path_variable(arena, variable);
  if (root && cx_kind_of_file(root) == CX_FILE) {
    root = cx_path_folder(arena, cx_resolve(arena, root));
    rule.shape = LIBRARIES;
  }
  if (root) add_root(arena, &rule, root, &places);
  return places;
}

static void add_run_path(cx_arena *arena, const char *list, const char *library,
                         cx_strings *folders) {
  static const char *const origins[] = {"$ORIGIN", "${ORIGIN}"};
  cx_strings entries = list ? cx_split(arena, list, ':') : (cx_strings){0};
  for (int i = 0; i < entries.count; i++) {
    const char *folder = entries.at[i];
    for (int o = 0; o < CX_COUNT(origins); o++)
      if (cx_starts_with(folder, origins[o]))
        folder =
            cx_format(arena, "%s%s", cx_path_folder(arena, library), folder + strlen(origins[o]));
    if (cx_path_is_absolute(folder) && !cx_strings_have(folders, folder))
      cx_strings_add(arena, folders, folder);
  }
}

void cx_add_run_paths(cx_arena *arena, const char *library, cx_strings *folders) {
  cx_binary binary;
  if (cx_binary_read(arena, library, &binary) == CX_OK)
    add_run_path(arena, binary.runpath ? binary.runpath : binary.rpath, library, folders);
}

static cx_strings search_order(cx_arena *arena, const char *library) {
  cx_strings folders = {0}, entries = cx_path_list_variable(arena, CX_LOADER_PATH_VARIABLE);
  cx_binary binary = {0};
  if (library) (void)cx_binary_read(arena, library, &binary);
  const char *windows = CX_WINDOWS ? cx_path_variable(arena, "SystemRoot") : NULL;
  if (windows) cx_strings_add(arena, &folders, cx_path_join(arena, windows, "System32"));
  if (!binary.runpath) add_run_path(arena, binary.rpath, library, &folders);
  for (int i = 0; i < entries.count; i++)
    if (cx_path_is_absolute(entries.at[i])) cx_strings_add(arena, &folders, entries.at[i]);
  if (CX_WINDOWS) return folders;
  add_run_path(arena, binary.runpath, library, &folders);
  add_configured(arena, "/etc/ld.so.conf", &folders);
  for (int i = 0; i < CX_COUNT(default_loader_folders); i++)
    cx_strings_add(arena, &folders, default_loader_folders[i]);
  return folders;
}

cx_strings cx_loader_folders(cx_arena *arena) {
  return search_order(arena, NULL);
}

bool cx_loader_would_give(cx_arena *arena, const char *library, const char *name,
                          const char *soname) {
  cx_strings folders = search_order(arena, library);
  for (int i = 0; i < folders.count; i++) {
    const char *path = cx_path_join(arena, folders.at[i], name);
    cx_binary binary;
    if (cx_kind_of_file(path) != CX_FILE) continue;
    if (cx_binary_read(arena, path, &binary) == CX_OK)
      return binary.soname && strcmp(binary.soname, soname) == 0;
    if (!binary.foreign && !binary.unreadable) return false; /* it gives up at a damaged file */
  }
  return false;
}

bool cx_bare_name_is_safe(cx_arena *arena, const char *name) {
  const char *list = CX_WINDOWS ? NULL : cx_environment(arena, CX_LOADER_PATH_VARIABLE);
  if (!list || !list[0]) return true; /* on Windows the seam leaves the current folder out */
  cx_strings entries = cx_split(arena, list, ':');
  for (int i = 0; i < entries.count; i++) {
    const char *folder = entries.at[i][0] ? entries.at[i] : ".";
    if (!cx_path_is_absolute(folder) && cx_file_stamp(cx_path_join(arena, folder, name)))
      return false;
  }
  return true;
}

void cx_add_folders_near(cx_arena *arena, const char *folder, cx_strings *folders) {
  for (int p = 0; p < CX_COUNT(near_patterns); p++) {
    cx_strings found = cx_folders_matching(arena, folder, near_patterns[p]);
    for (int i = 0; i < found.count; i++)
      if (!cx_strings_have(folders, found.at[i])) cx_strings_add(arena, folders, found.at[i]);
  }
}
