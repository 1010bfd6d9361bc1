#include "loader/cudnn_discovery.h"

#include <string.h>

#include "base/os.h"
#include "loader/cudnn_open.h"
#include "loader/cudnn_support.h"

static void add_candidate(cx_survey *survey, const char *file, const char *source, cx_group group) {
  cx_arena *arena = survey->arena;
  cx_candidate candidate = {.path = cx_resolve(arena, file), .source = source, .group = group};
  candidate.refusal = "it has not been tried";
  for (int i = 0; i < survey->candidates.count; i++) {
    cx_candidate *known = &survey->candidates.at[i];
    if (strcmp(known->path, candidate.path) != 0) continue;
    if (!cx_strings_have(&known->found_as, file)) cx_strings_add(arena, &known->found_as, file);
    return;
  }
  cx_strings_add(arena, &candidate.found_as, file);
  survey->cut_short |= survey->candidates.count == CX_MAX_CANDIDATES;
  if (!survey->cut_short && !arena->failed) CX_APPEND(arena, &survey->candidates, candidate);
}

static void search_folder(cx_survey *survey, cx_place place, cx_group group) {
  cx_arena *arena = survey->arena;
  cx_strings names = cx_folder_names(arena, place.folder, "cudnn");
  cx_sort_newest_first(&names);
  for (int i = 0; i < names.count; i++)
    if (cx_file_name_parse(arena, names.at[i]).role == CX_MAIN_FILE)
      add_candidate(survey, cx_path_join(arena, place.folder, names.at[i]), place.source, group);
}

/* A part alone is enough to rule out every other copy of its major. */
static void search_process(cx_survey *survey) {
  const char *part = NULL;
  for (int i = 0; i < survey->mapped.count; i++) {
    const char *file = survey->mapped.at[i];
    cx_file_role role = cx_file_name_parse(survey->arena, cx_path_name(file)).role;
    if (role == CX_MAIN_FILE) add_candidate(survey, file, "process", CX_GROUP_PROCESS);
    if (role == CX_PART_FILE && !part) part = file;
  }
  if (part && !survey->candidates.count)
    search_folder(survey, (cx_place){cx_path_folder(survey->arena, part), "process", NULL},
                  CX_GROUP_PROCESS);
}

static bool was_searched(const cx_survey *survey, const char *folder) {
  for (int i = 0; i < survey->places.count; i++)
    if (strcmp(survey->places.at[i].folder, folder) == 0) return true;
  return false;
}

static void search_group(cx_survey *survey, cx_group group) {
  if (group == CX_GROUP_PROCESS && !survey->loaded_by_search) search_process(survey);
  if (group == CX_GROUP_CUDNN_PATH) {
    cx_file_kind kind = cx_kind_of_file(survey->request.cudnn_path);
    if (kind != CX_FOLDER && kind != CX_ABSENT) {
      add_candidate(survey, survey->request.cudnn_path, "CUDNN_PATH", group);
      return;
    }
  }
  cx_places places = cx_places_of(survey->arena, group);
  for (int i = 0; i < places.count; i++) {
    cx_place place = places.at[i];
    if (was_searched(survey, place.folder)) continue;
    CX_APPEND(survey->arena, &survey->places, place);
    if (!place.skipped) search_folder(survey, place, group);
  }
}

static void note_gpu_fault(cx_candidate *candidate, cx_cause cause, const char *fault) {
  candidate->cause = cause;
  candidate->gpu_fault = fault;
}

void cx_survey_check_gpu_needs(cx_survey *survey, cx_candidate *candidate) {
  cx_arena *arena = survey->arena;
  const cx_verdict *verdict = &candidate->verdict;
  const char *foreign = verdict->foreign_part;
  if (foreign)
    note_gpu_fault(candidate, CX_CAUSE_FOREIGN_PART,
                   cx_format(arena,
                             "it has no %s part of its own, and would take another copy's: %s",
                             cx_file_name_parse(arena, cx_path_name(foreign)).part,
                             cx_resolve(arena, foreign)));
  /* cuDNN reads this only with its first handle, so the probe cannot see what it does. */
  const char *config = cx_variable(arena, "CUDNN_LIB_CONFIG");
  if (config && strcmp(config, "GRAPH_JIT_ONLY") == 0 && verdict->version.number[CX_MAJOR] >= 9)
    note_gpu_fault(candidate, CX_CAUSE_GRAPH_ONLY,
                   "CUDNN_LIB_CONFIG=GRAPH_JIT_ONLY switches most of its operations off");
  if (!verdict->parts.count || !verdict->cuda) return;
  const char *missing = cx_locate_blas(&candidate->finder, verdict->version, verdict->cuda).missing;
  if (missing)
    note_gpu_fault(candidate, CX_CAUSE_NO_CUBLAS,
                   cx_format(arena, "it needs %s for GPU work, which was not found", missing));
}

/* Compiling a whole cuDNN's PTX is slow and unsupported, so only a copy that was asked for may. */
static bool may_compile_ptx(cx_arena *arena, const cx_candidate *candidate) {
  const char *disabled = cx_variable(arena, "CUDA_DISABLE_PTX_JIT");
  return candidate->group == CX_GROUP_CUDNN_PATH && !(disabled && strcmp(disabled, "1") == 0);
}

static const char *refusal_of(cx_survey *survey, cx_candidate *candidate) {
  cx_arena *arena = survey->arena;
  const cx_verdict *verdict = &candidate->verdict;
  if (verdict->unreadable) candidate->cause = CX_CAUSE_UNREADABLE;
  if (verdict->fault) return verdict->fault;
  for (int i = 0; i < survey->failed.count && i < survey->failures.count; i++)
    if (strcmp(survey->failed.at[i], candidate->path) == 0) return survey->failures.at[i];
  if (!cx_version_rules_allow(&survey->request.versions, verdict->version))
    return cx_format(arena, "cuDNN %s is excluded by CUDNNX_VERSION=%s",
                     cx_version_text(arena, verdict->version), survey->request.version_text);
  const char *foreign =
      cx_foreign_mapped_part(arena, verdict->version.number[CX_MAJOR], &verdict->parts);
  if (foreign && !survey->loaded)
    return cx_format(
        arena, "it would be mixed with a part of another copy: %s, which is already in the process",
        foreign);
  cx_fit fit = cx_fit_of(arena, &survey->machine, verdict->version, verdict->cuda,
                         may_compile_ptx(arena, candidate));
  if (fit.refusal) return fit.refusal;
  candidate->doubt = fit.doubt;
  candidate->compiles_ptx = fit.compiles_ptx && may_compile_ptx(arena, candidate);
  if (!survey->machine.gpus.count) return NULL;
  cx_survey_check_gpu_needs(survey, candidate);
  return candidate->gpu_fault;
}

static void assess(cx_survey *survey, cx_candidate *candidate) {
  const char *found_as = candidate->found_as.at[0];
  candidate->finder = cx_finder_for(survey->arena, candidate->path, found_as);
  candidate->verdict = cx_judge(&survey->prober, &candidate->finder, &survey->machine,
                                candidate->path, found_as, survey->afresh);
  for (int i = 0; i < candidate->verdict.parts.count; i++)
    cx_add_run_paths(survey->arena, candidate->verdict.parts.at[i], &candidate->finder.near);
  candidate->refusal = refusal_of(survey, candidate);
}

const char *cx_survey_advantage(const cx_survey *survey, const cx_candidate *a,
                                const cx_candidate *b) {
  if (!a->doubt != !b->doubt) return b->doubt ? "is not in doubt" : NULL;
  if (a->group != b->group) return a->group < b->group ? "comes earlier in the search" : NULL;
  bool a_matches = survey->process_cuda && a->verdict.cuda / 1000 == survey->process_cuda;
  bool b_matches = survey->process_cuda && b->verdict.cuda / 1000 == survey->process_cuda;
  if (a_matches != b_matches)
    return a_matches ? "is built for the CUDA that is already in the process" : NULL;
  int order = cx_version_compare(a->verdict.version, b->verdict.version);
  if (order) return order > 0 ? "is newer" : NULL;
  return a < b ? "was found first" : NULL;
}

static cx_candidate *best_candidate(const cx_survey *survey) {
  cx_candidate *best = NULL;
  for (int i = 0; i < survey->candidates.count; i++) {
    cx_candidate *candidate = &survey->candidates.at[i];
    if (survey->loaded && strcmp(survey->loaded, candidate->path) == 0) return candidate;
    if (!candidate->refusal && (!best || cx_survey_advantage(survey, candidate, best)))
      best = candidate;
  }
  return best;
}

static int major_named(cx_arena *arena, const char *path) {
  return cx_file_name_parse(arena, cx_path_name(path)).version.number[CX_MAJOR];
}

/* Whether its file alone shows that it would lose. Trying a cuDNN 8.0 takes seconds. */
static bool is_outdone(const cx_survey *survey, const cx_candidate *candidate) {
  const cx_candidate *best = survey->selected;
  cx_binary binary;
  if (survey->every_group || survey->process_cuda || !best || best->doubt ||
      cx_binary_read(survey->arena, candidate->path, &binary) != CX_OK || !binary.own_name)
    return false;
  int major = major_named(survey->arena, binary.own_name);
  return major > 0 && major < best->verdict.version.number[CX_MAJOR];
}

/* Those that claim the newest major go first, so that the others may not need a try. */
static void assess_from(cx_survey *survey, int first) {
  cx_arena *arena = survey->arena;
  cx_candidate *all = survey->candidates.at;
  int count = survey->candidates.count, newest = 0;
  for (int i = first; i < count; i++)
    if (major_named(arena, all[i].path) > newest) newest = major_named(arena, all[i].path);
  for (int i = first; i < count && !arena->failed; i++)
    if (major_named(arena, all[i].path) == newest) assess(survey, &all[i]);
  survey->selected = best_candidate(survey);
  for (int i = first; i < count && !arena->failed; i++)
    if (major_named(arena, all[i].path) != newest && !is_outdone(survey, &all[i]))
      assess(survey, &all[i]);
  survey->selected = best_candidate(survey);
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

cx_status cx_survey_run(cx_survey *survey) {
  cx_arena *arena = survey->arena;
  survey->prober = cx_prober_start(arena, survey->request.probe_seconds);
  survey->machine = cx_machine_inspect(&survey->prober, survey->afresh);
  survey->mapped = cx_mapped_files(arena);
  survey->process_cuda = cuda_in_process(&survey->mapped);

  cx_group first = CX_GROUP_PROCESS, last = CX_GROUP_USER;
  if (survey->request.has_search_path) first = last = CX_GROUP_SEARCH_PATH;
  if (survey->request.cudnn_path) first = last = CX_GROUP_CUDNN_PATH;
  for (cx_group group = first; group <= last; group++) {
    int known = survey->candidates.count;
    search_group(survey, group);
    assess_from(survey, known);
    if (survey->selected && !survey->selected->doubt && !survey->every_group) break;
  }
  if (survey->loaded) {
    int known = survey->candidates.count;
    add_candidate(survey, survey->loaded, "process", CX_GROUP_PROCESS);
    assess_from(survey, known);
  }
  if (survey->prober.interrupted) return cx_fail(CX_FAILED, "interrupted!");
  if (survey->selected && !survey->machine.gpus.count)
    cx_survey_check_gpu_needs(survey, survey->selected);
  return cx_arena_status(arena);
}

bool cx_diagnose_variables(const cx_survey *survey, cx_strings *obstacles) {
  static const char *const names[] = {"CUDNNX_VERSION", "CUDNN_PATH", "CUDNNX_SEARCH_PATH"};
  enum { VERSION = 1, PATH = 2, SEARCH_PATH = 4 };
  const cx_request *asked = &survey->request;
  unsigned set = (asked->version_text ? VERSION : 0) | (asked->cudnn_path ? PATH : 0) |
                 (asked->has_search_path ? SEARCH_PATH : 0);
  unsigned unset = 0;
  bool cured = false;
  while (!cured && unset < set) {
    if (++unset & ~set) continue;
    cx_survey trial = {.arena = survey->arena, .request = *asked};
    if (unset & VERSION) trial.request.versions.count = 0;
    if (unset & PATH) trial.request.cudnn_path = NULL;
    if (unset & SEARCH_PATH) trial.request.has_search_path = false;
    cured = cx_survey_run(&trial) == CX_OK && trial.selected && !trial.selected->doubt;
  }
  for (int i = 0; i < CX_COUNT(names); i++)
    if (unset >> i & 1) cx_strings_add(survey->arena, obstacles, names[i]);
  return cured;
}
