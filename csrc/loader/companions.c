#include "loader/companions.h"

#include <string.h>

#include "base/os.h"
#include "base/path.h"
#include "loader/binary.h"
#include "loader/places.h"

cx_finder cx_finder_for(cx_arena *arena, const char *path, const char *found_as) {
  cx_finder finder = {.arena = arena};
  const char *folder = cx_path_folder(arena, path), *other = cx_path_folder(arena, found_as);
  cx_add_folders_near(arena, folder, &finder.near);
  if (strcmp(folder, other) != 0) cx_add_folders_near(arena, other, &finder.near);
  cx_add_run_paths(arena, path, &finder.near);
  return finder;
}

/* Once it is open, the system loader knows a library by its SONAME and not by its file's name. */
static bool answers_to(const cx_binary *binary, const char *name) {
  return CX_WINDOWS || !binary->own_name || strcmp(binary->own_name, name) == 0;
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

static void require(const cx_finder *finder, const char *stem, int cuda,
                    cx_companions *companions) {
  const char *name =
      cx_format(finder->arena, CX_WINDOWS ? "%s64_%d.dll" : "lib%s.so.%d", stem, cuda / 1000);
  const char *path = cx_finder_locate(finder, name);
  if (path) cx_strings_add(finder->arena, &companions->files, path);
  if (!path && !companions->missing) companions->missing = name;
}

cx_companions cx_locate_blas(const cx_finder *finder, cx_version version, int cuda) {
  static const cx_version first_unbundled = {2, {8, 3}};
  cx_companions companions = {0};
  if (cx_version_compare(version, first_unbundled) < 0) return companions;
  require(finder, "cublasLt", cuda, &companions);
  if (version.number[CX_MAJOR] == 8) require(finder, "cublas", cuda, &companions);
  return companions;
}

/* NVRTC kept the name of 11.2 through the rest of CUDA 11. */
static const char *compiler_name(cx_arena *arena, int cuda) {
  int major = cuda / 1000, minor = cuda % 1000 / 10;
  if (major > 11) minor = 0;
  if (major == 11 && minor > 2) minor = 2;
  if (CX_WINDOWS) return cx_format(arena, "nvrtc64_%d%d_0.dll", major, minor);
  return major > 11 ? cx_format(arena, "libnvrtc.so.%d", major)
                    : cx_format(arena, "libnvrtc.so.%d.%d", major, minor);
}

static bool opens_as(cx_arena *arena, const char *library, const char *name, const char *soname) {
  const char *path = cx_loader_would_open(arena, library, name);
  cx_binary binary;
  return path && cx_binary_read(arena, path, &binary) == CX_OK && answers_to(&binary, soname);
}

/* Before 8.3 cuDNN asks for plain libnvrtc.so, and before 11.1 NVRTC for plain
 * libnvrtc-builtins.so. Neither is a SONAME, so opening the files first does not help. */
static bool finds_plain_names(cx_arena *arena, const cx_strings *parts, const char *nvrtc,
                              const char *soname, int cuda) {
  bool found = false;
  for (int i = 0; i < parts->count; i++)
    if (strstr(cx_path_name(parts->at[i]), "cnn_infer"))
      found = opens_as(arena, parts->at[i], "libnvrtc.so", soname);
  const char *builtins = cx_format(arena, "libnvrtc-builtins%s", soname + strlen("libnvrtc"));
  return found && (cuda >= 11010 || opens_as(arena, nvrtc, "libnvrtc-builtins.so", builtins));
}

cx_companions cx_locate_compiler(const cx_finder *finder, const cx_strings *parts,
                                 cx_version version, int cuda) {
  static const cx_version first_versioned = {2, {8, 3}};
  cx_arena *arena = finder->arena;
  const char *name = compiler_name(arena, cuda), *path = cx_finder_locate(finder, name);
  bool plain = !CX_WINDOWS && cx_version_compare(version, first_versioned) < 0;
  if (!path || (plain && !finds_plain_names(arena, parts, path, name, cuda)))
    return (cx_companions){.missing = plain ? "libnvrtc.so" : name, .hidden = path};
  cx_companions companions = {0};
  cx_strings_add(arena, &companions.files, path);
  /* NVRTC in turn opens this one by bare name. */
  const char *folder = cx_path_folder(arena, cx_resolve(arena, path));
  const char *builtins =
      cx_format(arena, CX_WINDOWS ? "nvrtc-builtins64_%d" : "libnvrtc-builtins.so.%d", cuda / 1000);
  cx_strings names = cx_folder_names(arena, folder, builtins);
  cx_sort_newest_first(&names);
  if (names.count)
    cx_strings_add(arena, &companions.files, cx_path_join(arena, folder, names.at[0]));
  return companions;
}
