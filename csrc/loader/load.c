#include "loader/load.h"

#include <stdio.h>
#include <string.h>

#include "loader/cudnn_discovery.h"
#include "loader/cudnn_open.h"
#include "loader/cudnn_support.h"
#include "loader/nvrtc.h"

/* Process-wide, under the process lock. The arena is never released. */
static struct {
  cx_arena arena;
  cx_cudnn cudnn;
  cx_install install;
  cx_strings near;
  int cuda;
  const char *gpu_error;
  bool by_search, gpu_ready;
} loaded;

static cx_status read_policy(cx_arena *arena, cx_device_policy *policy) {
  static const char *const names[] = {
      [CX_DEVICE_AUTO] = "auto", [CX_DEVICE_GPU] = "gpu", [CX_DEVICE_CPU] = "cpu"};
  const char *text = cx_variable(arena, "CUDNNX_DEVICE");
  const char *name = text ? cx_lower_case(arena, text) : "auto";
  CX_TRY(cx_arena_status(arena));
  for (int i = 0; i < CX_COUNT(names); i++) {
    *policy = (cx_device_policy)i;
    if (strcmp(name, names[i]) == 0) return CX_OK;
  }
  *policy = CX_DEVICE_AUTO;
  return cx_fail(CX_BAD_INPUT, "CUDNNX_DEVICE is \"%s\": set it to auto, gpu or cpu", text);
}

/* Such as "7,8", which reads like a choice. */
static bool contradicts_itself(const cx_version_rules *rules) {
  for (int floor = 0; floor < rules->count; floor++)
    for (int ceiling = 0; ceiling < rules->count; ceiling++)
      if (!rules->at[floor].lower && !rules->at[ceiling].higher &&
          cx_version_compare(rules->at[floor].version, rules->at[ceiling].version) > 0)
        return true;
  return false;
}

static cx_status read_search(cx_arena *arena, cx_request *request) {
  request->cudnn_path = cx_path_variable(arena, "CUDNN_PATH");
  request->has_search_path = cx_variable(arena, "CUDNNX_SEARCH_PATH") != NULL;
  request->bad_variable = "CUDNNX_VERSION";
  request->version_text = cx_variable(arena, "CUDNNX_VERSION");
  if (request->version_text && !cx_version_rules_parse(request->version_text, &request->versions))
    return cx_fail(CX_BAD_INPUT,
                   "CUDNNX_VERSION is \"%s\": write a version or a range, such as 8, 8.9, >=7.6 "
                   "or >=7.6,<9",
                   request->version_text);
  if (contradicts_itself(&request->versions))
    return cx_fail(
        CX_BAD_INPUT,
        "CUDNNX_VERSION is \"%s\", which no version can match: a comma means \"and\", as "
        "in >=7,<=8",
        request->version_text);
  request->bad_variable = "CUDNNX_PROBE_TIMEOUT";
  return cx_probe_timeout(arena, &request->probe_seconds);
}

/* A failure names the variable. Under CX_DEVICE_CPU the others are not read. */
static cx_status read_request(cx_arena *arena, cx_request *request) {
  *request = (cx_request){.bad_variable = "CUDNNX_DEVICE"};
  CX_TRY(read_policy(arena, &request->policy));
  cx_status status = request->policy == CX_DEVICE_CPU ? CX_OK : read_search(arena, request);
  CX_TRY(cx_arena_status(arena));
  return status;
}

/* It opened in the probe, but can still fail here, where other libraries are already loaded. */
static cx_status open_selected(cx_discovery *discovery) {
  cx_arena *arena = discovery->arena;
  cx_candidate *chosen = discovery->selected;
  cx_install install;
  cx_cudnn cudnn;
  CX_TRY(cx_install_read(arena, chosen->file->path, &install));
  CX_TRY(cx_open_install(&chosen->finder, &install, &cudnn));
  cx_version version = cx_version_decode(cudnn.reported_version);
  if (chosen->verdict.tried ? cx_version_compare(version, chosen->verdict.version) != 0
                            : !cx_version_rules_allow(&discovery->request.versions, version))
    return cx_fail(CX_FAILED, "once loaded it reports version %s", cx_version_text(arena, version));
  int cuda = cx_cudnn_cudart_version(&cudnn);
  if (!chosen->verdict.tried) {
    chosen->verdict.version = version;
    chosen->verdict.cuda = cuda;
    cx_discovery_check_gpu_needs(discovery, chosen);
  }
  CX_TRY(cx_arena_status(arena));
  loaded.cudnn = cudnn;
  loaded.install = install;
  loaded.near = chosen->finder.near;
  loaded.cuda = cuda;
  cx_toolkit_prefer((cx_cudnn_neighbours){chosen->finder.near, chosen->cublas_lt});
  loaded.gpu_error = chosen->gpu_error;
  loaded.by_search = chosen->file->group != CX_GROUP_PROCESS;
  if (chosen->compiles_ptx)
    (void)fprintf(
        stderr,
        "cudnnx: the cuDNN that CUDNN_PATH names (%d.%d.%d) is older than the GPU, so the "
        "driver must compile its PTX, which can take many minutes. "
        "CUDA_CACHE_MAXSIZE=4294967296 lets it keep the result.\n",
        cudnn.major, cudnn.minor, cudnn.patch);
  return CX_OK;
}

/* If the cache leads to a failure, the search is repeated without it. If the choice still fails to
 * open, it is left out and the next best is tried. */
static cx_status search_and_open(cx_arena *arena, const cx_request *request) {
  cx_discovery next = {.arena = arena, .request = *request};
  for (;;) {
    cx_discovery discovery = next;
    CX_TRY(cx_discovery_run(&discovery));
    bool final = discovery.afresh || !discovery.prober.used_cache;
    if (!discovery.selected && final) return cx_discovery_failure(&discovery);
    next.afresh = true;
    if (!discovery.selected) continue;
    if (open_selected(&discovery) == CX_OK) return CX_OK;
    if (final) {
      cx_strings_add(arena, &next.failures, cx_format(arena, "%s", cx_message()));
      cx_strings_add(arena, &next.failed, discovery.selected->file->path);
    }
    cx_prober_forget(&discovery.prober, discovery.selected->verdict.question);
    CX_TRY(cx_arena_status(arena));
  }
}

cx_status cx_read_device_policy(cx_device_policy *policy) {
  cx_arena arena = {0};
  cx_status status = read_policy(&arena, policy);
  cx_arena_release(&arena);
  return status;
}

cx_status cx_load(cx_runtime *runtime) {
  cx_arena arena = {0};
  cx_request request;
  cx_process_lock();
  cx_status status = read_request(&arena, &request);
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

static cx_status open_cublas(cx_dependencies cublas) {
  if (cublas.missing) return cx_fail(CX_FAILED, "%s was not found", cublas.missing);
  for (int i = 0; i < cublas.files.count; i++) {
    cx_library *library;
    CX_TRY(cx_library_open(cublas.files.at[i], &library));
    cx_cudnn_note_dependency(&loaded.cudnn, library);
  }
  return CX_OK;
}

static bool open_nvrtc(cx_arena *arena, cx_dependencies nvrtc) {
  cx_library *library;
  if (!nvrtc.files.count || cx_library_open(nvrtc.files.at[0], &library) != CX_OK) return false;
  cx_finder finder = cx_finder_for(arena, cx_resolve(arena, nvrtc.files.at[0]), nvrtc.files.at[0]);
  cx_nvrtc_open_builtins(&finder, library);
  return true;
}

/* They are located now, because cuDNN will get any that has entered the process since the load. */
static cx_status open_gpu_libraries(cx_arena *arena) {
  if (loaded.gpu_error) return cx_fail(CX_FAILED, "%s", loaded.gpu_error);
  cx_finder finder = {arena, loaded.near};
  cx_strings sublibs = cx_install_sublib_paths(arena, &loaded.install);
  if (sublibs.count && loaded.cuda) {
    cx_version version = cx_version_decode(loaded.cudnn.reported_version);
    cx_dependencies cublas = cx_locate_cublas(&finder, version, loaded.cuda);
    cx_dependencies nvrtc = cx_locate_nvrtc(&finder, &sublibs, version, loaded.cuda);
    CX_TRY(cx_arena_status(arena));
    CX_TRY(open_cublas(cublas));
    loaded.cudnn.can.has_nvrtc = open_nvrtc(arena, nvrtc);
  }
  CX_TRY(cx_arena_status(arena));
  return cx_open_gpu_sublibs(&finder, &loaded.install, &loaded.cudnn, false);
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

cx_status cx_diagnose(cx_arena *arena, cx_discovery *discovery, const char **mixed_with) {
  *discovery = (cx_discovery){.arena = arena, .afresh = true, .every_group = true};
  *mixed_with = NULL;
  CX_TRY(read_request(arena, &discovery->request));
  if (discovery->request.policy == CX_DEVICE_CPU) return CX_OK;
  cx_process_lock();
  discovery->loaded = loaded.install.path;
  discovery->loaded_by_search = loaded.by_search;
  cx_process_unlock();
  CX_TRY(cx_discovery_run(discovery));
  if (!discovery->selected) return cx_discovery_failure(discovery);
  const cx_verdict *verdict = &discovery->selected->verdict;
  *mixed_with =
      cx_foreign_mapped_sublib(arena, verdict->version.number[CX_MAJOR], &verdict->sublibs);
  return CX_OK;
}
