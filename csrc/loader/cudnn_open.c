#include "loader/cudnn_open.h"

#include <ctype.h>
#include <string.h>

#include "loader/cudnn_support.h"

/* Only the system loader's message tells why a library did not open. */
static bool lacks_driver_function(const char *message) {
  static const char start[] = "undefined symbol: cu";
  const char *found = strstr(message, start);
  return found && isupper((unsigned char)found[strlen(start)]);
}

static cx_status sublib_failure(const cx_sublib *sublib) {
  const char *hint = "";
  if (strstr(cx_message(), "undefined symbol"))
    hint = "; its sub-libraries may be of different versions";
  if (lacks_driver_function(cx_message())) hint = "; it needs a newer NVIDIA driver";
  return cx_fail(CX_FAILED, "its sub-library %s cannot be loaded: %s%s", cx_path_name(sublib->path),
                 cx_message(), hint);
}

typedef enum { API_SUBLIBS, GPU_SUBLIBS, GPU_SUBLIBS_IN_PROBE } sublib_set;

static cx_status open_sublibs(const cx_finder *finder, const cx_install *install, sublib_set set) {
  for (int i = 0; i < install->sublibs.count; i++) {
    const cx_sublib *sublib = &install->sublibs.at[i];
    cx_library *library;
    if (sublib->for_gpu != (set != API_SUBLIBS)) continue;
    if (cx_finder_open(finder, sublib->path, &sublib->needed, &library) == CX_OK) continue;
    bool of_driver = strstr(cx_message(), CX_DRIVER_NAME) || lacks_driver_function(cx_message());
    if (set == GPU_SUBLIBS_IN_PROBE && of_driver) continue;
    if (!cx_install_is_leftover(finder->arena, install, sublib)) return sublib_failure(sublib);
  }
  return CX_OK;
}

/* "ops_infer" gives cudnnOpsInferVersionCheck. */
static const char *version_check_name(cx_arena *arena, const char *sublib) {
  const char *name = "cudnn";
  cx_strings words = cx_split(arena, sublib, '_');
  for (int i = 0; i < words.count; i++)
    if (words.at[i][0])
      name = cx_format(arena, "%s%c%s", name, toupper(words.at[i][0]), words.at[i] + 1);
  return cx_format(arena, "%sVersionCheck", name);
}

/* Fails if the process holds a sub-library from any other installation of the same major. */
static cx_status check_unmixed(cx_arena *arena, const cx_install *install) {
  cx_strings own = cx_install_sublib_paths(arena, install);
  const char *foreign = cx_foreign_mapped_sublib(arena, install->version.number[CX_MAJOR], &own);
  CX_TRY(cx_arena_status(arena));
  if (!foreign) return CX_OK;
  return cx_fail(CX_FAILED, "it would be mixed with a sub-library of another installation: %s",
                 foreign);
}

/* They also make the main file open each sub-library now, so that a mixture can be caught. */
static cx_status run_version_checks(cx_arena *arena, const cx_install *install,
                                    const cx_cudnn *cudnn) {
  enum { CUDNN_STATUS_VERSION_MISMATCH = 14, CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH = 1002 };
  for (int i = 0; i < install->sublibs.count; i++) {
    const char *name = version_check_name(arena, install->sublibs.at[i].name);
    cx_enum (*check)(void) = (cx_enum(*)(void))cx_library_function(cudnn->library, name);
    cx_enum status = check ? check() : 0;
    if (status == 0) continue;
    CX_TRY(check_unmixed(arena, install));
    bool mismatch = status == CUDNN_STATUS_VERSION_MISMATCH ||
                    status == CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH;
    return cx_fail(CX_FAILED, "%s%s gave %s for %s",
                   mismatch ? "its sub-libraries are of different versions: " : "", name,
                   cudnn->GetErrorString(status), install->sublibs.at[i].path);
  }
  return CX_OK;
}

cx_status cx_open_install(const cx_finder *finder, const cx_install *install, cx_cudnn *cudnn) {
  cx_arena *arena = finder->arena;
  cx_library *library;
  *cudnn = (cx_cudnn){0};
  CX_TRY(open_sublibs(finder, install, API_SUBLIBS));
  if (cx_finder_open(finder, install->path, &install->needed, &library) != CX_OK)
    return cx_fail(CX_FAILED, "it cannot be loaded: %s", cx_message());
  cx_status bound = cx_cudnn_bind(cudnn, library, install->path);
  if (cudnn->GetVersion)
    CX_TRY(cx_version_check_supported(arena, cx_version_decode(cudnn->reported_version)));
  CX_TRY(bound);
  return check_unmixed(arena, install);
}

cx_status cx_open_gpu_sublibs(const cx_finder *finder, const cx_install *install,
                              const cx_cudnn *cudnn, bool in_probe) {
  CX_TRY(run_version_checks(finder->arena, install, cudnn));
  CX_TRY(open_sublibs(finder, install, in_probe ? GPU_SUBLIBS_IN_PROBE : GPU_SUBLIBS));
  return check_unmixed(finder->arena, install);
}

int cx_cudnn_cudart_version(const cx_cudnn *cudnn) {
  size_t (*get)(void) =
      (size_t(*)(void))cx_library_function(cudnn->library, "cudnnGetCudartVersion");
  return get ? (int)get() : 0;
}

static void require(const cx_finder *finder, const char *stem, int cuda,
                    cx_dependencies *dependencies) {
  cx_arena *arena = finder->arena;
  const char *name =
      cx_format(arena, CX_WINDOWS ? "%s64_%d.dll" : "lib%s.so.%d", stem, cuda / 1000);
  /* The cuBLAS that the user names for cudnnx serves cuDNN too, so that the two are not mixed. */
  cx_finder named = {.arena = arena};
  cx_places places = cx_places_named(arena, "CUDNNX_CUBLAS");
  for (int i = 0; i < places.count; i++)
    if (!places.at[i].skipped) cx_strings_add(arena, &named.near, places.at[i].folder);
  const char *path = cx_finder_locate(cx_finder_locate_near(&named, name) ? &named : finder, name);
  if (path) cx_strings_add(arena, &dependencies->files, path);
  if (!path && !dependencies->missing) dependencies->missing = name;
}

cx_dependencies cx_locate_cublas(const cx_finder *finder, cx_version version, int cuda) {
  static const cx_version first_unbundled = {2, {8, 3}};
  cx_dependencies dependencies = {0};
  if (cx_version_compare(version, first_unbundled) < 0) return dependencies;
  require(finder, "cublasLt", cuda, &dependencies);
  if (version.number[CX_MAJOR] == 8) require(finder, "cublas", cuda, &dependencies);
  return dependencies;
}

/* NVRTC kept the name of 11.2 through the rest of CUDA 11. */
static const char *nvrtc_name(cx_arena *arena, int cuda) {
  int major = cuda / 1000, minor = cuda % 1000 / 10;
  if (major > 11) minor = 0;
  if (major == 11 && minor > 2) minor = 2;
  if (CX_WINDOWS) return cx_format(arena, "nvrtc64_%d%d_0.dll", major, minor);
  return major > 11 ? cx_format(arena, "libnvrtc.so.%d", major)
                    : cx_format(arena, "libnvrtc.so.%d.%d", major, minor);
}

/* Before 8.3 cuDNN asks for plain libnvrtc.so. That is no SONAME, so opening the file first does
 * not help. An alias would, but other packages open that name too, and may need another release. */
static bool finds_plain_name(cx_arena *arena, const cx_strings *sublibs, const char *soname) {
  for (int i = 0; i < sublibs->count; i++)
    if (strstr(cx_path_name(sublibs->at[i]), "cnn_infer"))
      return cx_loader_would_give(arena, sublibs->at[i], "libnvrtc.so", soname);
  return false;
}

cx_dependencies cx_locate_nvrtc(const cx_finder *finder, const cx_strings *sublibs,
                                cx_version version, int cuda) {
  static const cx_version first_versioned = {2, {8, 3}};
  cx_arena *arena = finder->arena;
  const char *name = nvrtc_name(arena, cuda), *path = cx_finder_locate(finder, name);
  bool plain = !CX_WINDOWS && cx_version_compare(version, first_versioned) < 0;
  if (!path || (plain && !finds_plain_name(arena, sublibs, name)))
    return (cx_dependencies){.missing = plain ? "libnvrtc.so" : name, .hidden = path};
  cx_dependencies dependencies = {0};
  cx_strings_add(arena, &dependencies.files, path);
  return dependencies;
}
