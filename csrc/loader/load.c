#include "loader/load.h"

#include <string.h>

#include "loader/diagnose.h"
#include "loader/open.h"

/* Process-wide, under the process lock. The arena is never released. */
static struct {
  cx_arena arena;
  cx_cudnn cudnn;
  cx_install install;
  cx_strings near;
  cx_companions companions;
  const char *gpu_fault;
  bool by_search, gpu_ready;
} loaded;

/* The probe has already opened it in a clean process; this one may hold something in its way. */
static cx_status open_selected(cx_survey *survey) {
  cx_arena *arena = survey->arena;
  cx_candidate *chosen = survey->selected;
  cx_install install;
  cx_cudnn cudnn;
  CX_TRY(cx_install_read(arena, chosen->path, &install));
  CX_TRY(cx_open_install(&survey->finder, &install, &cudnn));
  cx_version version = cx_version_decode(cudnn.reported_version);
  if (chosen->verdict.tried ? cx_version_compare(version, chosen->verdict.version) != 0
                            : !cx_version_rules_allow(&survey->request.versions, version))
    return cx_fail(CX_FAILED, "once loaded it reports version %s", cx_version_text(arena, version));
  int cuda = cx_cuda_of(&cudnn);
  if (!chosen->verdict.tried) {
    chosen->verdict.version = version;
    chosen->verdict.cuda = cuda;
    cx_survey_locate_companions(survey, chosen);
  }
  CX_TRY(cx_arena_status(arena));
  loaded.cudnn = cudnn;
  loaded.install = install;
  loaded.near = survey->finder.near;
  loaded.companions = chosen->companions;
  loaded.gpu_fault = chosen->gpu_fault;
  loaded.by_search = chosen->group != CX_GROUP_PROCESS;
  return CX_OK;
}

/* A cached answer never has the last word on a failure, and a copy that fails gives way. */
static cx_status search_and_open(cx_arena *arena, const cx_request *request) {
  cx_survey next = {.arena = arena, .request = *request};
  for (;;) {
    cx_survey survey = next;
    CX_TRY(cx_survey_run(&survey));
    bool final = survey.afresh || !survey.prober.used_cache;
    if (!survey.selected && final) return cx_survey_failure(&survey);
    next.afresh = true;
    if (!survey.selected) continue;
    if (open_selected(&survey) == CX_OK) return CX_OK;
    if (final) {
      cx_strings_add(arena, &next.failures, cx_format(arena, "%s", cx_message()));
      cx_strings_add(arena, &next.failed, survey.selected->path);
    }
    cx_prober_forget(&survey.prober, survey.selected->verdict.question);
    CX_TRY(cx_arena_status(arena));
  }
}

cx_status cx_load(cx_runtime *runtime) {
  cx_arena arena = {0};
  cx_request request;
  cx_process_lock();
  cx_status status = cx_request_read(&arena, &request);
  bool wanted = request.policy != CX_DEVICE_CPU;
  if (status == CX_OK && wanted && !loaded.cudnn.library) {
    status = search_and_open(&arena, &request);
    if (status == CX_OK) {
      loaded.arena = arena;
      arena = (cx_arena){0};
    } else if (arena.failed) {
      status = cx_arena_status(&arena);
    }
  }
  cx_process_unlock();
  cx_arena_release(&arena);
  *runtime = (cx_runtime){request.policy, status == CX_OK && wanted ? &loaded.cudnn : NULL};
  return status;
}

static cx_status open_gpu_libraries(cx_arena *arena) {
  if (loaded.gpu_fault) return cx_fail(CX_FAILED, "%s", loaded.gpu_fault);
  const cx_strings *files = &loaded.companions.files;
  for (int i = 0; i < files->count; i++) {
    cx_library *library;
    bool optional = strstr(cx_path_name(files->at[i]), "nvrtc") != NULL;
    if (cx_library_open(files->at[i], &library) == CX_OK)
      cx_cudnn_note_companion(&loaded.cudnn, library);
    else if (!optional)
      return CX_FAILED;
  }
  cx_finder finder = {.arena = arena, .near = loaded.near};
  return cx_open_gpu_parts(&finder, &loaded.install, &loaded.cudnn);
}

cx_status cx_load_gpu_libraries(void) {
  cx_arena arena = {0};
  cx_process_lock();
  cx_status status = CX_OK;
  if (loaded.cudnn.library && !loaded.gpu_ready) {
    status = open_gpu_libraries(&arena);
    loaded.gpu_ready = status == CX_OK;
  }
  if (status != CX_OK)
    cx_set_message("%s cannot do GPU work: %s. `cudnnx doctor` gives a fix.", loaded.install.path,
                   cx_message());
  cx_process_unlock();
  cx_arena_release(&arena);
  return status;
}

cx_status cx_diagnose(cx_arena *arena, cx_survey *survey, const char **mixture) {
  *survey = (cx_survey){.arena = arena, .afresh = true, .every_group = true};
  *mixture = NULL;
  CX_TRY(cx_request_read(arena, &survey->request));
  if (survey->request.policy == CX_DEVICE_CPU) return CX_OK;
  cx_process_lock();
  survey->loaded = loaded.install.path;
  survey->loaded_by_search = loaded.by_search;
  if (survey->loaded && cx_check_unmixed(arena, &loaded.install) != CX_OK)
    *mixture = cx_format(arena, "%s", cx_message());
  cx_process_unlock();
  CX_TRY(cx_survey_run(survey));
  return survey->selected ? CX_OK : cx_survey_failure(survey);
}
