#include "loader/cudnn_discovery.h"

#include <string.h>

#include "base/os.h"
#include "loader/cudnn_open.h"
#include "loader/cudnn_support.h"

static void note_gpu_error(cx_candidate *candidate, cx_cause cause, const char *error) {
  candidate->cause = cause;
  candidate->gpu_error = error;
}

void cx_discovery_check_gpu_needs(cx_discovery *discovery, cx_candidate *candidate) {
  cx_arena *arena = discovery->arena;
  const cx_verdict *verdict = &candidate->verdict;
  const char *foreign = verdict->foreign_sublib;
  if (foreign)
    note_gpu_error(
        candidate, CX_CAUSE_FOREIGN_SUBLIB,
        cx_format(arena,
                  "it has no %s sub-library of its own, and would take another installation's: %s",
                  cx_cudnn_file_name(arena, foreign).sublib, cx_resolve(arena, foreign)));
  /* cuDNN reads this only with its first handle, so the probe cannot see what it does. */
  const char *config = cx_variable(arena, "CUDNN_LIB_CONFIG");
  if (config && strcmp(config, "GRAPH_JIT_ONLY") == 0 && verdict->version.number[CX_MAJOR] >= 9)
    note_gpu_error(candidate, CX_CAUSE_GRAPH_ONLY,
                   "CUDNN_LIB_CONFIG=GRAPH_JIT_ONLY switches most of its operations off");
  if (!verdict->sublibs.count || !verdict->cuda) return;
  cx_dependencies cublas = cx_locate_cublas(&candidate->finder, verdict->version, verdict->cuda);
  candidate->cublas_lt = cublas.files.count && !cublas.missing ? cublas.files.at[0] : NULL;
  if (cublas.missing)
    note_gpu_error(
        candidate, CX_CAUSE_NO_CUBLAS,
        cx_format(arena, "it needs %s for GPU work, which was not found", cublas.missing));
}

/* Compiling all of cuDNN's PTX is slow and unsupported, so it is done only on request. */
static bool may_compile_ptx(cx_arena *arena, const cx_candidate *candidate) {
  const char *disabled = cx_variable(arena, "CUDA_DISABLE_PTX_JIT");
  return candidate->file->group == CX_GROUP_NAMED && !(disabled && strcmp(disabled, "1") == 0);
}

static const char *refusal_of(cx_discovery *discovery, cx_candidate *candidate) {
  cx_arena *arena = discovery->arena;
  const cx_verdict *verdict = &candidate->verdict;
  if (verdict->unreadable) candidate->cause = CX_CAUSE_UNREADABLE;
  if (verdict->error) return verdict->error;
  for (int i = 0; i < discovery->failed.count && i < discovery->failures.count; i++)
    if (strcmp(discovery->failed.at[i], candidate->file->path) == 0)
      return discovery->failures.at[i];
  if (!cx_version_rules_allow(&discovery->request.versions, verdict->version))
    return cx_format(arena, "cuDNN %s is excluded by CUDNNX_VERSION=%s",
                     cx_version_text(arena, verdict->version), discovery->request.version_text);
  const char *foreign =
      cx_foreign_mapped_sublib(arena, verdict->version.number[CX_MAJOR], &verdict->sublibs);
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
  const char *found_as = candidate->file->found_as.at[0];
  candidate->finder = cx_finder_for(discovery->arena, candidate->file->path, found_as);
  candidate->verdict = cx_verdict_of(&discovery->prober, &candidate->finder, &discovery->machine,
                                     candidate->file->path, found_as, discovery->afresh);
  for (int i = 0; i < candidate->verdict.sublibs.count; i++)
    cx_add_run_paths(discovery->arena, candidate->verdict.sublibs.at[i], &candidate->finder.near);
  candidate->refusal = refusal_of(discovery, candidate);
}

const char *cx_discovery_advantage(const cx_discovery *discovery, const cx_candidate *a,
                                   const cx_candidate *b) {
  if (!a->warning != !b->warning) return b->warning ? "has no such drawback" : NULL;
  if (a->file->group != b->file->group)
    return a->file->group < b->file->group ? "comes earlier in the search" : NULL;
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
    if (discovery->loaded && strcmp(discovery->loaded, candidate->file->path) == 0)
      return candidate;
    if (!candidate->refusal && (!best || cx_discovery_advantage(discovery, candidate, best)))
      best = candidate;
  }
  return best;
}

static int major_named(cx_arena *arena, const char *path) {
  return cx_cudnn_file_name(arena, path).version.number[CX_MAJOR];
}

/* Whether its SONAME shows that it would not be chosen. Probing a cuDNN 8.0 takes seconds. */
static bool is_outdone(const cx_discovery *discovery, const cx_candidate *candidate) {
  const cx_candidate *best = discovery->selected;
  cx_binary binary;
  if (discovery->every_group || discovery->process_cuda || !best || best->warning ||
      cx_binary_read(discovery->arena, candidate->file->path, &binary) != CX_OK || !binary.soname)
    return false;
  int major = major_named(discovery->arena, binary.soname);
  return major > 0 && major < best->verdict.version.number[CX_MAJOR];
}

/* Those whose names give the newest major go first, so that the others may need no probe. */
static void assess_new_files(cx_discovery *discovery) {
  cx_arena *arena = discovery->arena;
  int first = discovery->candidates.count;
  for (int i = first; i < discovery->search.files.count && !arena->failed; i++) {
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a list with a count has items */
    cx_candidate candidate = {.file = discovery->search.files.at[i],
                              .refusal = "it has not been probed"};
    CX_APPEND(arena, &discovery->candidates, candidate);
  }
  cx_candidate *all = discovery->candidates.at;
  int count = discovery->candidates.count, newest = 0;
  for (int i = first; i < count; i++)
    if (major_named(arena, all[i].file->path) > newest)
      newest = major_named(arena, all[i].file->path);
  for (int i = first; i < count && !arena->failed; i++)
    if (major_named(arena, all[i].file->path) == newest) assess(discovery, &all[i]);
  discovery->selected = best_candidate(discovery);
  for (int i = first; i < count && !arena->failed; i++)
    if (major_named(arena, all[i].file->path) != newest && !is_outdone(discovery, &all[i]))
      assess(discovery, &all[i]);
  discovery->selected = best_candidate(discovery);
}

static int cuda_in_process(cx_arena *arena) {
  const char *prefix = CX_WINDOWS ? "cudart64_" : "libcudart.so.";
  const char *file = cx_mapped_library(arena, prefix);
  const char *digits = file ? cx_path_name(file) + strlen(prefix) : "";
  int major = 0; /* Windows runs major and minor together: 80, 102, 110, but 12 */
  for (; *digits >= '0' && *digits <= '9' && major < 5; digits++)
    major = major * 10 + (*digits - '0');
  return major;
}

cx_status cx_discovery_run(cx_discovery *discovery) {
  cx_arena *arena = discovery->arena;
  discovery->prober = cx_prober_start(arena, discovery->request.probe_seconds);
  discovery->machine = cx_machine_inspect(&discovery->prober, discovery->afresh);
  discovery->search = (cx_search){.arena = arena, .stem = "cudnn"};
  discovery->process_cuda = cuda_in_process(arena);

  cx_group first = CX_GROUP_PROCESS, last = CX_GROUP_USER;
  if (discovery->request.has_search_path) first = last = CX_GROUP_SEARCH_PATH;
  if (discovery->request.cudnn_path) first = last = CX_GROUP_NAMED;
  for (cx_group group = first; group <= last; group++) {
    if (group == CX_GROUP_NAMED)
      cx_search_named(&discovery->search, "CUDNN_PATH");
    else if (group != CX_GROUP_PROCESS || !discovery->loaded_by_search)
      cx_search_group(&discovery->search, group);
    assess_new_files(discovery);
    if (discovery->selected && !discovery->selected->warning && !discovery->every_group) break;
  }
  if (discovery->loaded) {
    cx_search_add(&discovery->search, discovery->loaded, "process", CX_GROUP_PROCESS);
    assess_new_files(discovery);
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
