#include "loader/cudnn_discovery.h"

#include <string.h>

#include "base/os.h"
#include "loader/cudnn_open.h"
#include "loader/cudnn_support.h"

static void add_candidate(cx_discovery *discovery, const char *file, const char *source,
                          cx_group group) {
  cx_arena *arena = discovery->arena;
  cx_candidate candidate = {.path = cx_resolve(arena, file), .source = source, .group = group};
  candidate.refusal = "it has not been probed";
  for (int i = 0; i < discovery->candidates.count; i++) {
    cx_candidate *known = &discovery->candidates.at[i];
    if (strcmp(known->path, candidate.path) != 0) continue;
    if (!cx_strings_have(&known->found_as, file)) cx_strings_add(arena, &known->found_as, file);
    return;
  }
  cx_strings_add(arena, &candidate.found_as, file);
  discovery->cut_short |= discovery->candidates.count == CX_MAX_CANDIDATES;
  if (!discovery->cut_short && !arena->failed) CX_APPEND(arena, &discovery->candidates, candidate);
}

static void search_folder(cx_discovery *discovery, cx_place place, cx_group group) {
  cx_arena *arena = discovery->arena;
  cx_strings names = cx_folder_names(arena, place.folder, "cudnn");
  cx_sort_newest_first(&names);
  for (int i = 0; i < names.count; i++)
    if (cx_file_name_parse(arena, names.at[i]).role == CX_MAIN_FILE)
      add_candidate(discovery, cx_path_join(arena, place.folder, names.at[i]), place.source, group);
}

/* A sub-library alone is enough to rule out every other installation of its major. */
static void search_process(cx_discovery *discovery) {
  const char *sublibrary = NULL;
  for (int i = 0; i < discovery->mapped.count; i++) {
    const char *file = discovery->mapped.at[i];
    cx_file_role role = cx_file_name_parse(discovery->arena, cx_path_name(file)).role;
    if (role == CX_MAIN_FILE) add_candidate(discovery, file, "process", CX_GROUP_PROCESS);
    if (role == CX_SUBLIBRARY_FILE && !sublibrary) sublibrary = file;
  }
  if (sublibrary && !discovery->candidates.count)
    search_folder(discovery,
                  (cx_place){cx_path_folder(discovery->arena, sublibrary), "process", NULL},
                  CX_GROUP_PROCESS);
}

static bool was_searched(const cx_discovery *discovery, const char *folder) {
  for (int i = 0; i < discovery->places.count; i++)
    if (strcmp(discovery->places.at[i].folder, folder) == 0) return true;
  return false;
}

static void search_group(cx_discovery *discovery, cx_group group) {
  if (group == CX_GROUP_PROCESS && !discovery->loaded_by_search) search_process(discovery);
  if (group == CX_GROUP_CUDNN_PATH) {
    cx_file_kind kind = cx_kind_of_file(discovery->request.cudnn_path);
    if (kind != CX_FOLDER && kind != CX_ABSENT) {
      add_candidate(discovery, discovery->request.cudnn_path, "CUDNN_PATH", group);
      return;
    }
  }
  cx_places places = cx_places_of(discovery->arena, group);
  for (int i = 0; i < places.count; i++) {
    cx_place place = places.at[i];
    if (was_searched(discovery, place.folder)) continue;
    CX_APPEND(discovery->arena, &discovery->places, place);
    if (!place.skipped) search_folder(discovery, place, group);
  }
}

static void note_gpu_error(cx_candidate *candidate, cx_cause cause, const char *error) {
  candidate->cause = cause;
  candidate->gpu_error = error;
}

void cx_discovery_check_gpu_needs(cx_discovery *discovery, cx_candidate *candidate) {
  cx_arena *arena = discovery->arena;
  const cx_verdict *verdict = &candidate->verdict;
  const char *foreign = verdict->foreign_sublibrary;
  if (foreign)
    note_gpu_error(
        candidate, CX_CAUSE_FOREIGN_SUBLIBRARY,
        cx_format(arena,
                  "it has no %s sub-library of its own, and would take another installation's: %s",
                  cx_file_name_parse(arena, cx_path_name(foreign)).sublibrary,
                  cx_resolve(arena, foreign)));
  /* cuDNN reads this only with its first handle, so the probe cannot see what it does. */
  const char *config = cx_variable(arena, "CUDNN_LIB_CONFIG");
  if (config && strcmp(config, "GRAPH_JIT_ONLY") == 0 && verdict->version.number[CX_MAJOR] >= 9)
    note_gpu_error(candidate, CX_CAUSE_GRAPH_ONLY,
                   "CUDNN_LIB_CONFIG=GRAPH_JIT_ONLY switches most of its operations off");
  if (!verdict->sublibraries.count || !verdict->cuda) return;
  const char *missing =
      cx_locate_cublas(&candidate->finder, verdict->version, verdict->cuda).missing;
  if (missing)
    note_gpu_error(candidate, CX_CAUSE_NO_CUBLAS,
                   cx_format(arena, "it needs %s for GPU work, which was not found", missing));
}

/* Compiling a whole cuDNN's PTX is slow and unsupported, so only an installation that was asked for
 * may. */
static bool may_compile_ptx(cx_arena *arena, const cx_candidate *candidate) {
  const char *disabled = cx_variable(arena, "CUDA_DISABLE_PTX_JIT");
  return candidate->group == CX_GROUP_CUDNN_PATH && !(disabled && strcmp(disabled, "1") == 0);
}

static const char *refusal_of(cx_discovery *discovery, cx_candidate *candidate) {
  cx_arena *arena = discovery->arena;
  const cx_verdict *verdict = &candidate->verdict;
  if (verdict->unreadable) candidate->cause = CX_CAUSE_UNREADABLE;
  if (verdict->error) return verdict->error;
  for (int i = 0; i < discovery->failed.count && i < discovery->failures.count; i++)
    if (strcmp(discovery->failed.at[i], candidate->path) == 0) return discovery->failures.at[i];
  if (!cx_version_rules_allow(&discovery->request.versions, verdict->version))
    return cx_format(arena, "cuDNN %s is excluded by CUDNNX_VERSION=%s",
                     cx_version_text(arena, verdict->version), discovery->request.version_text);
  const char *foreign = cx_foreign_mapped_sublibrary(arena, verdict->version.number[CX_MAJOR],
                                                     &verdict->sublibraries);
  if (foreign && !discovery->loaded)
    return cx_format(arena,
                     "it would be mixed with a sub-library of another installation: %s, which is "
                     "already in the process",
                     foreign);
  cx_fit fit = cx_fit_of(arena, &discovery->machine, verdict->version, verdict->cuda,
                         may_compile_ptx(arena, candidate));
  if (fit.refusal) return fit.refusal;
  candidate->warning = fit.warning;
  candidate->compiles_ptx = fit.compiles_ptx && may_compile_ptx(arena, candidate);
  if (!discovery->machine.gpus.count) return NULL;
  cx_discovery_check_gpu_needs(discovery, candidate);
  return candidate->gpu_error;
}

static void assess(cx_discovery *discovery, cx_candidate *candidate) {
  const char *found_as = candidate->found_as.at[0];
  candidate->finder = cx_finder_for(discovery->arena, candidate->path, found_as);
  candidate->verdict = cx_verdict_of(&discovery->prober, &candidate->finder, &discovery->machine,
                                     candidate->path, found_as, discovery->afresh);
  for (int i = 0; i < candidate->verdict.sublibraries.count; i++)
    cx_add_run_paths(discovery->arena, candidate->verdict.sublibraries.at[i],
                     &candidate->finder.near);
  candidate->refusal = refusal_of(discovery, candidate);
}

const char *cx_discovery_advantage(const cx_discovery *discovery, const cx_candidate *a,
                                   const cx_candidate *b) {
  if (!a->warning != !b->warning) return b->warning ? "has no such drawback" : NULL;
  if (a->group != b->group) return a->group < b->group ? "comes earlier in the search" : NULL;
  bool a_matches = discovery->process_cuda && a->verdict.cuda / 1000 == discovery->process_cuda;
  bool b_matches = discovery->process_cuda && b->verdict.cuda / 1000 == discovery->process_cuda;
  if (a_matches != b_matches)
    return a_matches ? "is built for the CUDA that is already in the process" : NULL;
  int order = cx_version_compare(a->verdict.version, b->verdict.version);
  if (order) return order > 0 ? "is newer" : NULL;
  return a < b ? "was found first" : NULL;
}

static cx_candidate *best_candidate(const cx_discovery *discovery) {
  cx_candidate *best = NULL;
  for (int i = 0; i < discovery->candidates.count; i++) {
    cx_candidate *candidate = &discovery->candidates.at[i];
    if (discovery->loaded && strcmp(discovery->loaded, candidate->path) == 0) return candidate;
    if (!candidate->refusal && (!best || cx_discovery_advantage(discovery, candidate, best)))
      best = candidate;
  }
  return best;
}

static int major_named(cx_arena *arena, const char *path) {
  return cx_file_name_parse(arena, cx_path_name(path)).version.number[CX_MAJOR];
}

/* Whether its file alone shows that it would lose. Trying a cuDNN 8.0 takes seconds. */
static bool is_outdone(const cx_discovery *discovery, const cx_candidate *candidate) {
  const cx_candidate *best = discovery->selected;
  cx_binary binary;
  if (discovery->every_group || discovery->process_cuda || !best || best->warning ||
      cx_binary_read(discovery->arena, candidate->path, &binary) != CX_OK || !binary.soname)
    return false;
  int major = major_named(discovery->arena, binary.soname);
  return major > 0 && major < best->verdict.version.number[CX_MAJOR];
}

/* Those that claim the newest major go first, so that the others may not need a try. */
static void assess_from(cx_discovery *discovery, int first) {
  cx_arena *arena = discovery->arena;
  cx_candidate *all = discovery->candidates.at;
  int count = discovery->candidates.count, newest = 0;
  for (int i = first; i < count; i++)
    if (major_named(arena, all[i].path) > newest) newest = major_named(arena, all[i].path);
  for (int i = first; i < count && !arena->failed; i++)
    if (major_named(arena, all[i].path) == newest) assess(discovery, &all[i]);
  discovery->selected = best_candidate(discovery);
  for (int i = first; i < count && !arena->failed; i++)
    if (major_named(arena, all[i].path) != newest && !is_outdone(discovery, &all[i]))
      assess(discovery, &all[i]);
  discovery->selected = best_candidate(discovery);
}

static int cuda_in_process(const cx_strings *mapped) {
  const char *prefix = CX_WINDOWS ? "cudart64_" : "libcudart.so.";
  for (int i = 0; i < mapped->count; i++) {
    const char *name = cx_path_name(mapped->at[i]);
    if (!cx_starts_with(name, prefix)) continue;
    const char *digits = name + strlen(prefix);
    int major = 0; /* Windows runs major and minor together: 80, 102, 110, but 12 */
    for (; *digits >= '0' && *digits <= '9' && major < 5; digits++)
      major = major * 10 + (*digits - '0');
    return major;
  }
  return 0;
}

cx_status cx_discovery_run(cx_discovery *discovery) {
  cx_arena *arena = discovery->arena;
  discovery->prober = cx_prober_start(arena, discovery->request.probe_seconds);
  discovery->machine = cx_machine_inspect(&discovery->prober, discovery->afresh);
  discovery->mapped = cx_mapped_files(arena);
  discovery->process_cuda = cuda_in_process(&discovery->mapped);

  cx_group first = CX_GROUP_PROCESS, last = CX_GROUP_USER;
  if (discovery->request.has_search_path) first = last = CX_GROUP_SEARCH_PATH;
  if (discovery->request.cudnn_path) first = last = CX_GROUP_CUDNN_PATH;
  for (cx_group group = first; group <= last; group++) {
    int known = discovery->candidates.count;
    search_group(discovery, group);
    assess_from(discovery, known);
    if (discovery->selected && !discovery->selected->warning && !discovery->every_group) break;
  }
  if (discovery->loaded) {
    int known = discovery->candidates.count;
    add_candidate(discovery, discovery->loaded, "process", CX_GROUP_PROCESS);
    assess_from(discovery, known);
  }
  if (discovery->prober.interrupted) return cx_fail(CX_FAILED, "interrupted!");
  if (discovery->selected && !discovery->machine.gpus.count)
    cx_discovery_check_gpu_needs(discovery, discovery->selected);
  return cx_arena_status(arena);
}

bool cx_diagnose_variables(const cx_discovery *discovery, cx_strings *obstacles) {
  static const char *const names[] = {"CUDNNX_VERSION", "CUDNN_PATH", "CUDNNX_SEARCH_PATH"};
  enum { VERSION = 1, PATH = 2, SEARCH_PATH = 4 };
  const cx_request *asked = &discovery->request;
  unsigned set = (asked->version_text ? VERSION : 0) | (asked->cudnn_path ? PATH : 0) |
                 (asked->has_search_path ? SEARCH_PATH : 0);
  unsigned unset = 0;
  bool cured = false;
  while (!cured && unset < set) {
    if (++unset & ~set) continue;
    cx_discovery trial = {.arena = discovery->arena, .request = *asked};
    if (unset & VERSION) trial.request.versions.count = 0;
    if (unset & PATH) trial.request.cudnn_path = NULL;
    if (unset & SEARCH_PATH) trial.request.has_search_path = false;
    cured = cx_discovery_run(&trial) == CX_OK && trial.selected && !trial.selected->warning;
  }
  for (int i = 0; i < CX_COUNT(names); i++)
    if (unset >> i & 1) cx_strings_add(discovery->arena, obstacles, names[i]);
  return cured;
}
