/* Why each cuDNN was taken or refused, and the error when none can be used. */
#include <string.h>

#include "loader/cudnn_discovery.h"
#include "loader/cudnn_install.h"
#include "loader/cudnn_support.h"

static const char *reason_for_choice(const cx_discovery *discovery, const cx_candidate *chosen) {
  int rivals = 0;
  bool passed_over_newer = false;
  for (int i = 0; i < discovery->candidates.count; i++) {
    const cx_candidate *other = &discovery->candidates.at[i];
    if (other == chosen || other->refusal) continue;
    rivals++;
    passed_over_newer |= other->file->group == chosen->file->group && !other->warning &&
                         cx_version_compare(other->verdict.version, chosen->verdict.version) > 0;
  }
  if (chosen->file->group == CX_GROUP_PROCESS) return "it is already in the process";
  if (chosen->file->group == CX_GROUP_NAMED) return "CUDNN_PATH points to it";
  if (!rivals) return "it is the only usable installation";
  if (passed_over_newer && discovery->process_cuda)
    return "it is built for the CUDA that is already in the process";
  return "it is the newest that fits, in the first group that has one";
}

const char *cx_discovery_reason(const cx_discovery *discovery, const cx_candidate *candidate) {
  if (candidate == discovery->selected) return reason_for_choice(discovery, candidate);
  if (candidate->refusal) return candidate->refusal;
  if (candidate->warning) return cx_format(discovery->arena, "passed over: %s", candidate->warning);
  const char *advantage = cx_discovery_advantage(discovery, discovery->selected, candidate);
  return cx_format(discovery->arena, "shadowed: the chosen installation %s",
                   advantage ? advantage : "is already in the process");
}

const char *cx_discovery_misnamed_path(const cx_discovery *discovery,
                                       const cx_candidate *candidate) {
  const cx_found *file = candidate->file;
  for (int i = 0; i <= file->found_as.count; i++) {
    const char *path = i < file->found_as.count ? file->found_as.at[i] : file->path;
    cx_version named = cx_cudnn_file_name(discovery->arena, path).version;
    if (cx_version_compare(named, candidate->verdict.version) != 0) return path;
  }
  return NULL;
}

static const char *candidate_lines(const cx_discovery *discovery) {
  enum { MAX_LINES = 12, MAX_TEXT = 6000 };
  cx_arena *arena = discovery->arena;
  const cx_candidate *all = discovery->candidates.at;
  int count = discovery->candidates.count, shown = 0;
  const char *lines = "";
  for (; shown < count && shown < MAX_LINES && strlen(lines) < MAX_TEXT; shown++)
    lines = cx_format(arena, "%s  %s   %s\n", lines, all[shown].file->path, all[shown].refusal);
  return shown < count ? cx_format(arena, "%s  and %d more\n", lines, count - shown) : lines;
}

static const char *search_path_lines(const cx_discovery *discovery) {
  enum { MAX_LINES = 4 };
  const char *lines = "  CUDNNX_SEARCH_PATH is set, so no other place was searched\n";
  for (int i = 0, shown = 0; i < discovery->search.places.count && shown < MAX_LINES; i++) {
    const cx_place *place = &discovery->search.places.at[i];
    if (!place->skipped) continue;
    lines = cx_format(discovery->arena, "%s  %s was skipped: %s\n", lines, place->folder,
                      place->skipped);
    shown++;
  }
  return lines;
}

const char *cx_discovery_closed_folder(const cx_discovery *discovery) {
  if (CX_WINDOWS || !discovery->request.cudnn_path) return NULL;
  for (int i = 0; i < discovery->search.places.count; i++) {
    const cx_place *place = &discovery->search.places.at[i];
    const char *inside = cx_path_join(discovery->arena, place->folder, ".");
    if (!place->skipped && cx_kind_of_file(inside) == CX_ABSENT) return place->folder;
  }
  return NULL;
}

static cx_status cudnn_path_failure(const cx_discovery *discovery) {
  const char *path = discovery->request.cudnn_path, *finding = "which holds no cuDNN";
  const char *closed = cx_discovery_closed_folder(discovery);
  if (cx_kind_of_file(path) == CX_ABSENT) finding = "which does not exist";
  if (closed)
    finding = cx_format(discovery->arena, "but you have no permission to enter %s", closed);
  if (discovery->candidates.count) finding = "where no supported cuDNN was found";
  return cx_fail(CX_FAILED,
                 "CUDNN_PATH is %s, %s (supported: " CX_SUPPORTED_VERSIONS ").\n%s"
                 "Point it at cuDNN's file, its folder or the prefix above that, or unset it to "
                 "search the machine.\n`cudnnx doctor` says more.",
                 path, finding, candidate_lines(discovery));
}

cx_status cx_discovery_failure(const cx_discovery *discovery) {
  if (discovery->request.cudnn_path) return cudnn_path_failure(discovery);
  return cx_fail(CX_FAILED,
                 "no supported cuDNN was found (supported: " CX_SUPPORTED_VERSIONS ").\n%s%s"
                 "Install one (pip install nvidia-cudnn-cu12), point CUDNN_PATH at one, or set "
                 "CUDNNX_DEVICE=cpu.\n`cudnnx doctor --verbose` lists every place that was "
                 "searched.",
                 candidate_lines(discovery),
                 discovery->request.has_search_path ? search_path_lines(discovery) : "");
}
