/* The facts behind the doctor's report. */
#include "base/os.h"
#include "binding/lua_api.h"
#include "loader/cublas.h"
#include "loader/cudnn_discovery.h"
#include "loader/cudnn_open.h"
#include "loader/nvrtc.h"

void cx_open_doctor(lua_State *L);

static void set_text(lua_State *L, const char *key, const char *text) {
  if (!text) return;
  lua_pushstring(L, text);
  lua_setfield(L, -2, key);
}

static void set_flag(lua_State *L, const char *key, bool flag) {
  lua_pushboolean(L, flag);
  lua_setfield(L, -2, key);
}

static const char *cuda_text(cx_arena *arena, int cuda) {
  return cuda ? cx_format(arena, "%d.%d", cuda / 1000, cuda % 1000 / 10) : NULL;
}

static void set_list(lua_State *L, const char *key, const cx_strings *list) {
  lua_newtable(L);
  for (int i = 0; i < list->count; i++) {
    lua_pushstring(L, list->at[i]);
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, key);
}

static void push_candidate(lua_State *L, const cx_discovery *discovery,
                           const cx_candidate *candidate) {
  static const char *const causes[] = {[CX_CAUSE_UNREADABLE] = "unreadable",
                                       [CX_CAUSE_NO_CUBLAS] = "no-cublas",
                                       [CX_CAUSE_GRAPH_ONLY] = "graph-only",
                                       [CX_CAUSE_FOREIGN_SUBLIB] = "foreign-part"};
  cx_version version = candidate->verdict.version;
  bool selected = candidate == discovery->selected;
  lua_newtable(L);
  set_text(L, "path", candidate->file->path);
  set_text(L, "source", candidate->file->source);
  set_text(L, "version", version.known ? cx_version_text(discovery->arena, version) : NULL);
  set_text(L, "cuda", cuda_text(discovery->arena, candidate->verdict.cuda));
  set_flag(L, "usable", selected || !candidate->refusal);
  set_flag(L, "selected", selected);
  set_text(L, "reason", cx_discovery_reason(discovery, candidate));
  set_text(L, "misnamed", cx_discovery_misnamed_path(discovery, candidate));
  set_text(L, "warning", candidate->warning);
  set_text(L, "gpuError", candidate->gpu_error);
  set_text(L, "cause", causes[candidate->cause]);
  set_text(L, "foreignSublibrary", candidate->verdict.foreign_sublib);
  set_list(L, "foundAs", &candidate->file->found_as);
}

/* What only the doctor's fixes need to know. */
static void set_causes(lua_State *L, const cx_discovery *discovery) {
  const cx_candidate *chosen = discovery->selected;
  if (!chosen || chosen->warning) {
    cx_strings obstacles = {0};
    set_flag(L, "installed", cx_diagnose_variables(discovery, &obstacles));
    set_list(L, "obstacles", &obstacles);
  }
  set_text(L, "cudnnPath", discovery->request.cudnn_path);
  set_text(L, "closedFolder", cx_discovery_closed_folder(discovery));
  if (!chosen || !chosen->verdict.sublibs.count || !chosen->verdict.cuda) return;
  const cx_verdict *verdict = &chosen->verdict;
  cx_dependencies nvrtc =
      cx_locate_nvrtc(&chosen->finder, &verdict->sublibs, verdict->version, verdict->cuda);
  set_text(L, "missingNvrtc", nvrtc.missing);
  set_text(L, "hiddenNvrtc", nvrtc.hidden);
}

static void set_machine(lua_State *L, cx_arena *arena, const cx_machine *machine) {
  static const char *const states[] = {[CX_DRIVER_READY] = "ready",
                                       [CX_DRIVER_ABSENT] = "absent",
                                       [CX_DRIVER_STUB] = "stub",
                                       [CX_DRIVER_NO_GPU] = "no-gpu",
                                       [CX_DRIVER_HIDDEN] = "hidden",
                                       [CX_DRIVER_BROKEN] = "broken",
                                       [CX_DRIVER_STUB_WITH_GPU] = "broken",
                                       [CX_DRIVER_UNKNOWN] = "unknown"};
  lua_newtable(L);
  set_text(L, "state", states[machine->state]);
  set_text(L, "path", machine->driver_path);
  set_text(L, "version", cuda_text(arena, machine->driver_version));
  set_text(L, "reason", machine->reason);
  set_flag(L, "stub",
           machine->state == CX_DRIVER_STUB || machine->state == CX_DRIVER_STUB_WITH_GPU);
  if (machine->driver_path && machine->state != CX_DRIVER_READY)
    set_text(L, "alternative", cx_driver_alternative(arena, machine->driver_path));
  lua_setfield(L, -2, "driver");
  lua_newtable(L);
  for (int i = 0; i < machine->gpus.count; i++) {
    const cx_gpu *gpu = &machine->gpus.at[i];
    lua_newtable(L);
    set_text(L, "name", gpu->name);
    set_text(L, "capability",
             cx_format(arena, "%d.%d", gpu->capability / 10, gpu->capability % 10));
    lua_pushnumber(L, (lua_Number)gpu->memory_bytes);
    lua_setfield(L, -2, "memory");
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, "gpus");
}

static void set_search(lua_State *L, const cx_discovery *discovery) {
  lua_newtable(L);
  for (int i = 0; i < discovery->candidates.count; i++) {
    push_candidate(L, discovery, &discovery->candidates.at[i]);
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, "candidates");
  lua_newtable(L);
  for (int i = 0; i < discovery->search.places.count; i++) {
    lua_newtable(L);
    set_text(L, "folder", discovery->search.places.at[i].folder);
    set_text(L, "source", discovery->search.places.at[i].source);
    set_text(L, "skipped", discovery->search.places.at[i].skipped);
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, "searched");
  set_flag(L, "cutShort", discovery->search.cut_short);
  set_text(L, "probeError", discovery->prober.unavailable);
  set_text(L, "cacheError", discovery->prober.store.problem);
}

static void push_toolkit_candidate(lua_State *L, const cx_toolkit_search *search,
                                   const cx_toolkit_candidate *candidate) {
  cx_arena *arena = search->prober->arena;
  lua_newtable(L);
  set_text(L, "path", candidate->file->path);
  set_text(L, "source", candidate->file->source);
  set_text(L, "version", cuda_text(arena, candidate->cuda));
  set_flag(L, "usable", !candidate->refusal);
  set_flag(L, "selected", candidate == search->selected);
  set_text(L, "reason", candidate->refusal);
  set_flag(L, "mixed", candidate->mixed);
  if (candidate->arch && !candidate->refusal)
    set_text(L, "target",
             cx_format(arena, "%s_%d", candidate->native ? "sm" : "compute", candidate->arch));
}

/* Reports on the first GPU that has none, or else on the first GPU. */
static void set_toolkit(lua_State *L, cx_discovery *discovery, const cx_toolkit_library *library) {
  const cx_machine *machine = &discovery->machine;
  const cx_candidate *cudnn = discovery->selected;
  cx_toolkit_search asked = {.library = library, .prober = &discovery->prober, .afresh = true};
  if (cudnn) asked.cudnn = (cx_cudnn_neighbours){cudnn->finder.near, cudnn->cublas_lt};
  if (machine->gpus.count) asked.driver_version = machine->driver_version;
  cx_toolkit_search shown = asked;
  for (int i = 0; i == 0 || (i < machine->gpus.count && shown.selected); i++) {
    if (machine->gpus.count) asked.capability = machine->gpus.at[i].capability;
    cx_toolkit_search search = asked;
    (void)cx_toolkit_search_run(&search);
    if (i == 0 || !search.selected) shown = search;
    asked.afresh = false;
  }
  lua_newtable(L);
  lua_newtable(L);
  for (int i = 0; i < shown.candidates.count; i++) {
    push_toolkit_candidate(L, &shown, &shown.candidates.at[i]);
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, "candidates");
  set_flag(L, "disabled", shown.disabled);
  set_text(L, "named", shown.disabled ? NULL : shown.named);
  int wanted = cx_toolkit_release_for(asked.driver_version, asked.capability);
  set_text(L, "wanted", shown.selected ? NULL : cuda_text(discovery->arena, wanted));
  if (shown.named && !shown.disabled && !shown.selected) {
    asked.ignore_variable = true;
    set_flag(L, "installed", cx_toolkit_search_run(&asked) == CX_OK && asked.selected);
  }
  lua_setfield(L, -2, library->stem);
}

static int push_discovery(lua_State *L) {
  static const char *const policies[] = {
      [CX_DEVICE_AUTO] = "auto", [CX_DEVICE_GPU] = "gpu", [CX_DEVICE_CPU] = "cpu"};
  cx_arena *arena = lua_touserdata(L, 1);
  cx_discovery discovery;
  const char *mixed_with;
  cx_status status = cx_diagnose(arena, &discovery, &mixed_with);
  lua_newtable(L);
  set_text(L, "failure", status == CX_OK ? NULL : cx_format(arena, "%s", cx_message()));
  set_text(L, "device", policies[discovery.request.policy]);
  set_text(L, "mixedWith", mixed_with);
  set_text(L, "badVariable", status == CX_BAD_INPUT ? discovery.request.bad_variable : NULL);
  if (discovery.prober.arena && !arena->failed) {
    set_machine(L, arena, &discovery.machine);
    set_toolkit(L, &discovery, &cx_nvrtc_library);
    set_toolkit(L, &discovery, &cx_cublas_library);
    set_search(L, &discovery);
    set_causes(L, &discovery);
  }
  if (discovery.prober.interrupted) return luaL_error(L, "interrupted!");
  return arena->failed ? luaL_error(L, "cudnnx: out of host memory") : 1;
}

/* Protected, so that the arena is released whatever Lua raises. */
static int discover(lua_State *L) {
  cx_arena arena = {0};
  lua_pushcfunction(L, push_discovery);
  lua_pushlightuserdata(L, &arena);
  int failed = lua_pcall(L, 1, 1, 0);
  cx_arena_release(&arena);
  return failed ? lua_error(L) : 1;
}

static int output_is_terminal(lua_State *L) {
  lua_pushboolean(L, cx_output_is_terminal());
  return 1;
}

static int folder_is_protected(lua_State *L) {
  lua_pushboolean(L, cx_folder_is_protected(luaL_checkstring(L, 1)));
  return 1;
}

void cx_open_doctor(lua_State *L) {
  static const luaL_Reg functions[] = {{"discover", discover},
                                       {"outputIsTerminal", output_is_terminal},
                                       {"folderIsProtected", folder_is_protected},
                                       {NULL, NULL}};
  luaL_register(L, NULL, functions);
}
