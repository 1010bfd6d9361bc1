#include "loader/cudnn_open.h"

#include <ctype.h>
#include <string.h>

#include "base/path.h"
#include "loader/cudnn_support.h"
#include "loader/driver.h"
#include "loader/search/places.h"

/* Only the system loader's message tells why a library did not open. */
static bool lacks_driver_function(const char *message) {
  static const char start[] = "undefined symbol: cu";
  const char *found = strstr(message, start);
  return found && isupper((unsigned char)found[strlen(start)]);
}

static bool is_fault_of_driver(const char *message) {
  return strstr(message, CX_DRIVER_NAME) || lacks_driver_function(message);
}

static cx_status part_failure(const cx_part *part) {
  const char *hint = "";
  if (strstr(cx_message(), "undefined symbol")) hint = "; its parts may be of different versions";
  if (lacks_driver_function(cx_message())) hint = "; it needs a newer NVIDIA driver";
  return cx_fail(CX_FAILED, "its part %s cannot be loaded: %s%s", cx_path_name(part->path),
                 cx_message(), hint);
}

typedef enum { API_PARTS, GPU_PARTS, GPU_PARTS_ON_TRIAL } part_set;

static cx_status open_parts(const cx_finder *finder, const cx_install *install, part_set set) {
  for (int i = 0; i < install->parts.count; i++) {
    const cx_part *part = &install->parts.at[i];
    cx_library *library;
    if (part->for_gpu != (set != API_PARTS)) continue;
    if (cx_finder_open(finder, part->path, &part->needed, &library) == CX_OK) continue;
    if (set == GPU_PARTS_ON_TRIAL && is_fault_of_driver(cx_message())) continue;
    if (!cx_install_is_leftover(finder->arena, install, part)) return part_failure(part);
  }
  return CX_OK;
}

/* "ops_infer" gives cudnnOpsInferVersionCheck. */
static const char *version_check_name(cx_arena *arena, const char *part) {
  const char *name = "cudnn";
  cx_strings words = cx_split(arena, part, '_');
  for (int i = 0; i < words.count; i++)
    if (words.at[i][0])
      name = cx_format(arena, "%s%c%s", name, toupper(words.at[i][0]), words.at[i] + 1);
  return cx_format(arena, "%sVersionCheck", name);
}

/* These also make the main file choose each part now, while its choice can still be checked. */
static cx_status run_version_checks(cx_arena *arena, const cx_install *install,
                                    const cx_cudnn *cudnn) {
  enum { MISMATCH_IN_8 = 14, MISMATCH_IN_9 = 1002 };
  for (int i = 0; i < install->parts.count; i++) {
    const char *name = version_check_name(arena, install->parts.at[i].name);
    cx_enum (*check)(void) = (cx_enum(*)(void))cx_library_function(cudnn->library, name);
    cx_enum status = check ? check() : 0;
    if (status == 0) continue;
    CX_TRY(cx_check_unmixed(arena, install));
    bool mismatch = status == MISMATCH_IN_8 || status == MISMATCH_IN_9;
    return cx_fail(CX_FAILED, "%s%s gave %s for %s",
                   mismatch ? "its parts are of different versions: " : "", name,
                   cudnn->GetErrorString(status), install->parts.at[i].path);
  }
  return CX_OK;
}

cx_status cx_open_install(const cx_finder *finder, const cx_install *install, cx_cudnn *cudnn) {
  cx_arena *arena = finder->arena;
  cx_library *library;
  *cudnn = (cx_cudnn){0};
  CX_TRY(open_parts(finder, install, API_PARTS));
  if (cx_finder_open(finder, install->path, &install->needed, &library) != CX_OK)
    return cx_fail(CX_FAILED, "it cannot be loaded: %s", cx_message());
  cx_status bound = cx_cudnn_bind(cudnn, library, install->path);
  if (cudnn->GetVersion)
    CX_TRY(cx_version_check_supported(arena, cx_version_decode(cudnn->reported_version)));
  CX_TRY(bound);
  return cx_check_unmixed(arena, install);
}

static cx_status check_and_open(const cx_finder *finder, const cx_install *install,
                                const cx_cudnn *cudnn, part_set set) {
  CX_TRY(run_version_checks(finder->arena, install, cudnn));
  CX_TRY(open_parts(finder, install, set));
  return cx_check_unmixed(finder->arena, install);
}

cx_status cx_open_gpu_parts(const cx_finder *finder, const cx_install *install,
                            const cx_cudnn *cudnn) {
  return check_and_open(finder, install, cudnn, GPU_PARTS);
}

cx_status cx_try_gpu_parts(const cx_finder *finder, const cx_install *install,
                           const cx_cudnn *cudnn) {
  return check_and_open(finder, install, cudnn, GPU_PARTS_ON_TRIAL);
}

cx_status cx_check_unmixed(cx_arena *arena, const cx_install *install) {
  cx_strings own = cx_install_part_paths(arena, install);
  const char *foreign = cx_foreign_mapped_part(arena, install->version.number[CX_MAJOR], &own);
  CX_TRY(cx_arena_status(arena));
  if (!foreign) return CX_OK;
  return cx_fail(CX_FAILED, "it would be mixed with a part of another copy: %s", foreign);
}

int cx_cuda_of(const cx_cudnn *cudnn) {
  size_t (*get)(void) =
      (size_t(*)(void))cx_library_function(cudnn->library, "cudnnGetCudartVersion");
  return get ? (int)get() : 0;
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
  return path && cx_binary_read(arena, path, &binary) == CX_OK && cx_answers_to(&binary, soname);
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
