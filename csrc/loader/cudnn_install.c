#include "loader/cudnn_install.h"

#include <string.h>

#include "base/os.h"
#include "base/path.h"
#include "loader/search/places.h"

enum { FIRST_SPLIT_MAJOR = 8, MAX_SUBLIBS = 64 };

/* The files name some sub-libraries that NVIDIA does not always ship. Of those that are opened
 * late, cuDNN needs these three. Of those behind the API, we never call "ext". */
static const char *essential_sublibs[] = {"heuristic", "engines_precompiled",
                                          "engines_runtime_compiled"};
static const cx_strings essential = {essential_sublibs, CX_COUNT(essential_sublibs)};
static const char unused_sublib[] = "ext";

/* A name inside a path is a dependency, which the system loader finds without us. */
static bool is_inside_path(cx_buffer file, size_t offset) {
  return offset >= strlen("/lib") && cx_binary_has_at(file, offset - strlen("/lib"), "/lib");
}

cx_strings cx_binary_named_sublibs(cx_arena *arena, cx_buffer file) {
  enum { MAX_SUBLIB_LETTERS = 64 };
  static const char stem[] = "cudnn_";
  cx_strings sublibs = {0};
  for (size_t at = 0; at < file.size && sublibs.count < MAX_SUBLIBS; at++) {
    const unsigned char *next = memchr(file.data + at, stem[0], file.size - at);
    if (!next) break;
    at = (size_t)(next - file.data);
    if (!cx_binary_has_at(file, at, stem) || is_inside_path(file, at)) continue;
    size_t start = at + strlen(stem), end = start;
    while (end < file.size && end - start < MAX_SUBLIB_LETTERS &&
           (file.data[end] == '_' || (file.data[end] >= 'a' && file.data[end] <= 'z')))
      end++;
    if (end == start || !(cx_binary_has_at(file, end, ".so") || cx_binary_has_at(file, end, "64_")))
      continue;
    const char *sublib = cx_copy_text(arena, (const char *)file.data + start, end - start);
    if (!cx_strings_have(&sublibs, sublib)) cx_strings_add(arena, &sublibs, sublib);
  }
  return sublibs;
}

static cx_strings sublibs_named_by(cx_arena *arena, const char *path) {
  cx_buffer file;
  if (cx_file_map(path, &file) != CX_OK) return (cx_strings){0};
  cx_strings sublibs = cx_binary_named_sublibs(arena, file);
  cx_file_unmap(&file);
  return sublibs;
}

static const cx_sublib *find_sublib(const cx_install *install, const char *name) {
  for (int i = 0; i < install->sublibs.count; i++)
    if (strcmp(install->sublibs.at[i].name, name) == 0) return &install->sublibs.at[i];
  return NULL;
}

typedef struct {
  cx_arena *arena;
  cx_install *install;
  int major;
  cx_strings names;      /* in the folder, newest first */
  cx_strings required;   /* the sub-libraries that the main file opens */
  cx_version likely;     /* whose files to prefer when the folder holds several releases */
  const char *versioned; /* the file whose name gave the install's full version */
} reading;

/* `cp` without -P turns each link into a file, and cuDNN 9 then asks for the fully named ones. */
static cx_version likely_version(const reading *state) {
  cx_version likely = state->install->version;
  int found = 0;
  for (int i = 0; i < state->names.count && state->install->version.known == 1; i++) {
    cx_file_name name = cx_cudnn_file_name(state->arena, state->names.at[i]);
    if (name.role != CX_MAIN_FILE || name.version.known < CX_VERSION_FIELDS ||
        name.version.number[CX_MAJOR] != state->major)
      continue;
    likely = found++ ? state->install->version : name.version;
  }
  return likely;
}

static const char *best_file_for(const reading *state, const char *sublib) {
  const char *best = NULL;
  int best_rank = 0;
  for (int i = 0; i < state->names.count; i++) {
    if (!strstr(state->names.at[i], sublib)) continue;
    cx_file_name name = cx_cudnn_file_name(state->arena, state->names.at[i]);
    if (strcmp(name.sublib, sublib) != 0 || name.version.number[CX_MAJOR] != state->major) continue;
    bool exact = name.version.known == state->likely.known &&
                 cx_version_compare(name.version, state->likely) == 0;
    int rank = exact ? 3 : (name.version.known == 1 ? 2 : 1);
    if (rank <= best_rank) continue;
    best = state->names.at[i];
    best_rank = rank;
  }
  return best;
}

static cx_status add_sublib(reading *state, const char *name) {
  cx_arena *arena = state->arena;
  cx_install *install = state->install;
  const char *file = best_file_for(state, name);
  if (!file) return CX_OK;
  cx_sublib sublib = {.name = name,
                      .path = cx_resolve(arena, cx_path_join(arena, install->folder, file)),
                      .for_gpu = state->required.count && !cx_strings_have(&state->required, name)};
  cx_version version = cx_cudnn_file_name(arena, sublib.path).version;
  if (cx_version_compare(version, install->version) != 0) {
    if (sublib.for_gpu && !cx_strings_have(&essential, name))
      return CX_OK; /* left by another release */
    return cx_fail(CX_FAILED, "its sub-libraries are of different versions: %s and %s",
                   state->versioned, sublib.path);
  }
  if (version.known > install->version.known) {
    install->version = version;
    state->versioned = sublib.path;
  }
  cx_binary binary;
  if (cx_binary_read(arena, sublib.path, &binary) != CX_OK) {
    install->unreadable = binary.unreadable;
    return cx_fail(CX_FAILED, "its sub-library %s is unusable: %s", file, cx_message());
  }
  if (binary.soname && !strstr(cx_lower_case(arena, binary.soname), name))
    return cx_fail(CX_FAILED, "its sub-library %s is %s under another name", file, binary.soname);
  sublib.needed = binary.needed;
  CX_APPEND(arena, &install->sublibs, sublib);
  return CX_OK;
}

static cx_status missing_sublib(const cx_install *install, const char *name) {
  bool graph_only = find_sublib(install, "graph") && !find_sublib(install, "ops") &&
                    !find_sublib(install, "cnn") && !find_sublib(install, "adv");
  return cx_fail(CX_FAILED, CX_WINDOWS ? "%scudnn_%s64_%d.dll %s" : "%slibcudnn_%s.so.%d %s",
                 graph_only ? "it is a graph-only install: " : "", name,
                 install->version.number[CX_MAJOR], "is missing from its folder");
}

static bool needs_one_from(cx_arena *arena, const cx_install *install, int index, int first) {
  const cx_strings *needed = &install->sublibs.at[index].needed;
  for (int i = 0; i < needed->count; i++) {
    const cx_sublib *other = find_sublib(install, cx_cudnn_file_name(arena, needed->at[i]).sublib);
    if (other && other >= &install->sublibs.at[first]) return true;
  }
  return false;
}

static void order_sublibs(cx_arena *arena, cx_install *install) {
  for (int placed = 0; placed < install->sublibs.count; placed++) {
    int next = placed;
    while (next + 1 < install->sublibs.count && needs_one_from(arena, install, next, placed))
      next++;
    cx_sublib sublib = install->sublibs.at[next];
    install->sublibs.at[next] = install->sublibs.at[placed];
    install->sublibs.at[placed] = sublib;
  }
}

static cx_status read_sublibs(cx_arena *arena, cx_install *install) {
  reading state = {.arena = arena,
                   .install = install,
                   .major = install->version.number[CX_MAJOR],
                   .names = cx_folder_names(arena, install->folder, "cudnn"),
                   .required = sublibs_named_by(arena, install->path),
                   .versioned = install->path};
  cx_sort_newest_first(&state.names);
  state.likely = likely_version(&state);
  cx_strings seen = {0};
  for (int i = 0; i < state.names.count && seen.count < MAX_SUBLIBS; i++) {
    cx_file_name name = cx_cudnn_file_name(arena, state.names.at[i]);
    if (name.role != CX_SUBLIB_FILE || cx_strings_have(&seen, name.sublib)) continue;
    cx_strings_add(arena, &seen, name.sublib);
    CX_TRY(add_sublib(&state, name.sublib));
  }
  for (int i = 0; i < state.required.count; i++)
    if (!find_sublib(install, state.required.at[i]) &&
        strcmp(state.required.at[i], unused_sublib) != 0)
      return missing_sublib(install, state.required.at[i]);
  order_sublibs(arena, install);
  return CX_OK;
}

cx_status cx_install_read(cx_arena *arena, const char *path, cx_install *install) {
  *install = (cx_install){.path = path, .folder = cx_path_folder(arena, path)};
  cx_binary binary;
  cx_status status = cx_binary_read(arena, path, &binary);
  install->unreadable = binary.unreadable;
  CX_TRY(status);
  const char *soname = binary.soname ? binary.soname : cx_path_name(path);
  cx_file_name own = cx_cudnn_file_name(arena, soname);
  if (binary.soname &&
      (own.role == CX_SUBLIB_FILE || !strstr(cx_lower_case(arena, soname), "cudnn")))
    return cx_fail(CX_FAILED, "it is not cuDNN, but %s under cuDNN's name", soname);
  cx_version named = cx_cudnn_file_name(arena, path).version;
  bool adds_detail = named.known > own.version.known && cx_version_compare(named, own.version) == 0;
  install->version = adds_detail ? named : own.version;
  install->needed = binary.needed;
  if (install->version.number[CX_MAJOR] >= FIRST_SPLIT_MAJOR) CX_TRY(read_sublibs(arena, install));
  return cx_arena_status(arena);
}

/* Those of its major that it lacks, and that the system loader could find elsewhere. */
static cx_strings foreign_sublibs(cx_arena *arena, const cx_install *install) {
  cx_strings paths = {0}, folders = cx_loader_folders(arena);
  cx_strings_add(arena, &folders, install->folder);
  for (int f = 0; f < folders.count; f++) {
    cx_strings names = cx_folder_names(arena, folders.at[f], "cudnn_");
    for (int i = 0; i < names.count; i++) {
      cx_file_name name = cx_cudnn_file_name(arena, names.at[i]);
      if (name.role == CX_SUBLIB_FILE && !find_sublib(install, name.sublib) &&
          cx_version_compare(name.version, install->version) == 0)
        cx_strings_add(arena, &paths, cx_path_join(arena, folders.at[f], names.at[i]));
    }
  }
  return paths;
}

cx_status cx_install_check_late_sublibs(cx_arena *arena, const cx_install *install,
                                        const char **foreign_sublib) {
  *foreign_sublib = NULL;
  const cx_sublib *opener = find_sublib(install, "graph");
  if (!opener) return CX_OK;
  cx_strings foreign = foreign_sublibs(arena, install);
  bool suspect = foreign.count > 0;
  for (int i = 0; i < essential.count; i++) suspect |= !find_sublib(install, essential.at[i]);
  if (!suspect) return CX_OK; /* the opener can be 150 MB, so it is not read without cause */
  cx_strings named = sublibs_named_by(arena, opener->path);
  for (int i = 0; i < essential.count; i++)
    if (cx_strings_have(&named, essential.at[i]) && !find_sublib(install, essential.at[i]))
      return missing_sublib(install, essential.at[i]);
  for (int i = 0; i < foreign.count && !*foreign_sublib; i++) {
    const char *sublib = cx_cudnn_file_name(arena, foreign.at[i]).sublib;
    if (cx_strings_have(&named, sublib)) *foreign_sublib = foreign.at[i];
  }
  return CX_OK;
}

bool cx_install_is_leftover(cx_arena *arena, const cx_install *install, const cx_sublib *sublib) {
  const cx_sublib *opener = find_sublib(install, "graph");
  if (!sublib->for_gpu || !opener || cx_strings_have(&essential, sublib->name)) return false;
  cx_strings named = sublibs_named_by(arena, opener->path);
  return !cx_strings_have(&named, sublib->name) && !arena->failed;
}

cx_strings cx_install_sublib_paths(cx_arena *arena, const cx_install *install) {
  cx_strings paths = {0};
  for (int i = 0; i < install->sublibs.count; i++)
    cx_strings_add(arena, &paths, install->sublibs.at[i].path);
  return paths;
}

const char *cx_foreign_mapped_sublib(cx_arena *arena, int major, const cx_strings *own) {
  cx_strings mapped = own->count ? cx_mapped_files(arena) : (cx_strings){0};
  for (int i = 0; i < mapped.count; i++) {
    cx_file_name name = cx_cudnn_file_name(arena, mapped.at[i]);
    if (name.role != CX_SUBLIB_FILE || name.version.number[CX_MAJOR] != major) continue;
    const char *path = cx_resolve(arena, mapped.at[i]);
    if (!cx_strings_have(own, path)) return path;
  }
  return NULL;
}
