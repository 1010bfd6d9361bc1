#include "loader/toolkit.h"

#include <string.h>

#include "base/path.h"

/* The result of one search. It and its table live in an arena that is never released. */
typedef struct result {
  struct result *next;
  cx_arena arena;
  const cx_toolkit_library *library;
  int capability;
  cx_status status;
  const char *path, *message;
  void *table;
} result;

/* Process-wide, under the process lock. */
static result *results;
static cx_cudnn_neighbours preferred;

static cx_status read_candidate(cx_arena *arena, const cx_found *file,
                                cx_toolkit_candidate *candidate) {
  *candidate = (cx_toolkit_candidate){
      .file = file, .finder = cx_finder_for(arena, file->path, file->found_as.at[0])};
  return cx_binary_read(arena, file->path, &candidate->binary);
}

void cx_probe_toolkit(cx_arena *arena, const cx_toolkit_library *library, const char *path,
                      const char *found_as, cx_record *answer) {
  cx_found file = {.path = path, .found_as = {&found_as, 1}};
  cx_toolkit_candidate candidate;
  void *table = cx_arena_take(arena, library->table_bytes);
  if (table && (read_candidate(arena, &file, &candidate) != CX_OK ||
                library->open(&candidate, table) != CX_OK ||
                library->describe(arena, table, answer) != CX_OK))
    cx_record_add(arena, answer, "error", cx_message());
}

static cx_record ask_probe(const cx_toolkit_search *search, const cx_toolkit_candidate *candidate) {
  cx_prober *prober = search->prober;
  const char *stem = search->library->stem, *path = candidate->file->path;
  const char *found_as = candidate->file->found_as.at[0];
  cx_question question = cx_finder_question(&candidate->finder, prober, path, stem);
  cx_record answer;
  if (cx_prober_recall(prober, question, search->afresh, &answer)) return answer;
  if (cx_prober_ask(prober, stem, path, found_as, "", &answer))
    cx_prober_remember(prober, question, answer);
  else if (search->table && !prober->interrupted && !prober->arena->failed)
    cx_probe_toolkit(prober->arena, search->library, path, found_as, &answer);
  return answer;
}

static const char *assess(const cx_toolkit_search *search, const cx_found *file,
                          cx_toolkit_candidate *candidate) {
  cx_arena *arena = search->prober->arena;
  if (read_candidate(arena, file, candidate) != CX_OK) return cx_format(arena, "%s", cx_message());
  const cx_toolkit_library *library = search->library;
  const char *refusal = library->check_files ? library->check_files(search, candidate) : NULL;
  if (refusal) return refusal;
  candidate->answer = ask_probe(search, candidate);
  candidate->cuda = (int)(cx_record_number(&candidate->answer, "cuda") % 1000000);
  refusal = cx_record_text(&candidate->answer, "error");
  if (refusal || !candidate->cuda || !search->capability) return refusal;
  return library->fit(search, candidate);
}

static cx_toolkit_candidate *best_candidate(const cx_toolkit_search *search) {
  cx_toolkit_candidate *best = NULL;
  for (int i = 0; i < search->candidates.count; i++) {
    cx_toolkit_candidate *next = &search->candidates.at[i];
    if (next->refusal) continue;
    if (!best || (next->native != best->native ? next->native : next->cuda > best->cuda))
      best = next;
  }
  return best;
}

/* Assesses the files that the search has just added. True once the search is over. */
static bool choose(cx_toolkit_search *search) {
  cx_arena *arena = search->prober->arena;
  for (int i = search->candidates.count; i < search->search.files.count && !arena->failed; i++) {
    cx_toolkit_candidate candidate;
    candidate.refusal = assess(search, search->search.files.at[i], &candidate);
    CX_APPEND(arena, &search->candidates, candidate);
  }
  if (arena->failed || search->prober->interrupted) return true;
  while ((search->selected = best_candidate(search))) {
    if (!search->table || search->library->open(search->selected, search->table) == CX_OK) break;
    search->selected->refusal = cx_format(arena, "%s", cx_message());
  }
  return search->selected != NULL;
}

/* CUDNN_PATH tells where cuDNN is even before it is loaded. */
static void search_beside_cudnn(cx_toolkit_search *search) {
  cx_arena *arena = search->prober->arena;
  cx_strings folders = {0};
  cx_places named =
      search->cudnn.folders.count ? (cx_places){0} : cx_places_of(arena, CX_GROUP_NAMED);
  for (int i = 0; i < named.count; i++)
    if (!named.at[i].skipped) cx_add_folders_near(arena, named.at[i].folder, &folders);
  if (!folders.count) folders = search->cudnn.folders;
  if (search->cudnn.cublas_lt)
    cx_search_folder(&search->search, cx_path_folder(arena, search->cudnn.cublas_lt),
                     "beside cuDNN", CX_GROUP_SEARCH_PATH);
  for (int i = 0; i < folders.count; i++)
    cx_search_folder(&search->search, folders.at[i], "beside cuDNN", CX_GROUP_SEARCH_PATH);
}

static void search_everywhere(cx_toolkit_search *search) {
  cx_process_lock();
  for (const result *earlier = results; earlier; earlier = earlier->next)
    if (earlier->library == search->library && earlier->path)
      cx_search_add(&search->search, earlier->path, "process", CX_GROUP_PROCESS);
  cx_process_unlock();
  if (choose(search)) return;
  cx_search_group(&search->search, CX_GROUP_PROCESS);
  if (choose(search)) return;
  search_beside_cudnn(search);
  for (cx_group group = CX_GROUP_SEARCH_PATH; !choose(search) && group <= CX_GROUP_USER; group++)
    cx_search_group(&search->search, group);
}

cx_status cx_toolkit_search_run(cx_toolkit_search *search) {
  cx_arena *arena = search->prober->arena;
  const cx_toolkit_library *library = search->library;
  search->search = (cx_search){.arena = arena, .stem = library->stem};
  search->named = search->ignore_variable ? NULL : cx_variable(arena, library->variable);
  search->disabled = search->named && strcmp(cx_lower_case(arena, search->named), "none") == 0;
  if (!search->named) {
    search_everywhere(search);
  } else if (!search->disabled) {
    cx_search_named(&search->search, library->variable);
    choose(search);
  }
  return search->prober->interrupted ? cx_fail(CX_FAILED, "interrupted!") : cx_arena_status(arena);
}

int cx_toolkit_release_for(int driver_version, int capability) {
  int last_for_gpu = capability < 35 ? 10020 : (capability < 50 ? 11080 : 12090);
  if (driver_version < 11000) return driver_version;
  int last_for_driver = driver_version < 12000 ? 11080 : driver_version;
  return capability < 75 && last_for_gpu < last_for_driver ? last_for_gpu : last_for_driver;
}

static const char *install_command(cx_arena *arena, const cx_toolkit_search *search) {
  int cuda = cx_toolkit_release_for(search->driver_version, search->capability);
  int major = cuda / 1000;
  if (major < 11)
    return cx_format(arena, "conda install -c conda-forge cudatoolkit=%d.%d", major,
                     cuda % 1000 / 10);
  return cx_format(arena,
                   major < 13 ? "pip install nvidia-%s-cu%d" : "pip install \"nvidia-%s==%d.*\"",
                   search->library->wheel, major);
}

static cx_status search_failure(const cx_toolkit_search *search) {
  enum { MAX_LINES = 6 };
  cx_arena *arena = search->prober->arena;
  const char *name = search->library->name, *variable = search->library->variable, *lines = "";
  if (search->disabled)
    return cx_fail(CX_UNSUPPORTED, "%s is none: unset it to use %s", variable, name);
  for (int i = 0; i < search->candidates.count && i < MAX_LINES; i++)
    lines = cx_format(arena, "%s  %s   %s\n", lines, search->candidates.at[i].file->path,
                      search->candidates.at[i].refusal);
  if (search->named)
    return cx_fail(CX_BAD_INPUT,
                   "%s is %s, where no usable %s was found.\n%sCorrect it, or unset it to search "
                   "the machine. `cudnnx doctor` says more.",
                   variable, search->named, name, lines);
  return cx_fail(CX_UNSUPPORTED,
                 "no %s that suits this GPU and driver was found.\n%sInstall one (%s), or point %s "
                 "at one. `cudnnx doctor` says more.",
                 name, lines, install_command(arena, search), variable);
}

/* Fails only if there is nothing to remember. */
static cx_status find(cx_arena *arena, int driver_version, result *made) {
  double seconds;
  CX_TRY(cx_probe_timeout(arena, &seconds));
  cx_prober prober = cx_prober_start(arena, seconds);
  cx_toolkit_search asked = {.library = made->library,
                             .prober = &prober,
                             .cudnn = preferred,
                             .driver_version = driver_version,
                             .capability = made->capability,
                             .table = cx_arena_take(arena, made->library->table_bytes)};
  cx_toolkit_search search = asked;
  CX_TRY(cx_toolkit_search_run(&search));
  if (!search.selected && prober.used_cache) {
    search = asked;
    search.afresh = true;
    CX_TRY(cx_toolkit_search_run(&search));
  }
  made->table = search.selected ? search.table : NULL;
  made->path = search.selected ? search.selected->file->path : NULL;
  made->status = search.selected ? CX_OK : search_failure(&search);
  made->message = search.selected ? NULL : cx_format(arena, "%s", cx_message());
  return cx_arena_status(arena);
}

static cx_status result_for(const cx_toolkit_library *library, int driver_version, int capability,
                            const result **found) {
  for (*found = results; *found; *found = (*found)->next)
    if ((*found)->library == library && (*found)->capability == capability) return CX_OK;
  cx_arena arena = {0};
  result *made = cx_arena_take(&arena, sizeof *made);
  if (!made) return cx_fail(CX_NO_MEMORY, "out of host memory");
  *made = (result){.next = results, .library = library, .capability = capability};
  cx_status status = find(&arena, driver_version, made);
  if (status != CX_OK) {
    cx_arena_release(&arena);
    return status;
  }
  made->arena = arena;
  *found = results = made;
  return CX_OK;
}

cx_status cx_toolkit_open(const cx_toolkit_library *library, int driver_version, int capability,
                          const void **table) {
  const result *found;
  *table = NULL;
  cx_process_lock();
  cx_status status = result_for(library, driver_version, capability, &found);
  cx_process_unlock();
  CX_TRY(status);
  *table = found->table;
  return found->status == CX_OK ? CX_OK : cx_fail(found->status, "%s", found->message);
}

void cx_toolkit_prefer(cx_cudnn_neighbours cudnn) {
  cx_process_lock();
  preferred = cudnn;
  cx_process_unlock();
}
