#include "loader/open.h"

#include <ctype.h>
#include <string.h>

#include "base/path.h"
#include "loader/driver.h"

/* The system loader gets the first try. It cannot know the folders of a wheel's neighbours. */
static cx_status open_with_needs(const cx_finder *finder, const char *path,
                                 const cx_strings *needed, cx_library **library) {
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
    if (open_with_needs(finder, part->path, &part->needed, &library) == CX_OK) continue;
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
  if (open_with_needs(finder, install->path, &install->needed, &library) != CX_OK)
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
