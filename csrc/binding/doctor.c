/* core.survey() and core.outputIsTerminal(): the facts behind the doctor's report. */
#include "base/os.h"
#include "binding/lua_api.h"
#include "loader/cudnn_discovery.h"
#include "loader/cudnn_open.h"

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

static void push_candidate(lua_State *L, const cx_survey *survey, const cx_candidate *candidate) {
  static const char *const causes[] = {[CX_CAUSE_UNREADABLE] = "unreadable",
                                       [CX_CAUSE_NO_CUBLAS] = "no-cublas",
                                       [CX_CAUSE_GRAPH_ONLY] = "graph-only",
                                       [CX_CAUSE_FOREIGN_PART] = "foreign-part"};
  cx_version version = candidate->verdict.version;
  bool selected = candidate == survey->selected;
  lua_newtable(L);
  set_text(L, "path", candidate->path);
  set_text(L, "source", candidate->source);
  set_text(L, "version", version.known ? cx_version_text(survey->arena, version) : NULL);
  set_text(L, "cuda", cuda_text(survey->arena, candidate->verdict.cuda));
  set_flag(L, "usable", selected || !candidate->refusal);
  set_flag(L, "selected", selected);
  set_text(L, "reason", cx_survey_reason(survey, candidate));
  set_text(L, "misnamed", cx_survey_misnomer(survey, candidate));
  set_text(L, "doubt", candidate->doubt);
  set_text(L, "gpuFault", candidate->gpu_fault);
  set_text(L, "cause", causes[candidate->cause]);
  set_text(L, "foreignPart", candidate->verdict.foreign_part);
  set_list(L, "foundAs", &candidate->found_as);
}

/* What only the doctor's fixes need to know. */
static void set_causes(lua_State *L, const cx_survey *survey) {
  const cx_candidate *chosen = survey->selected;
  if (!chosen || chosen->doubt) {
    cx_strings obstacles = {0};
    set_flag(L, "installed", cx_diagnose_variables(survey, &obstacles));
    set_list(L, "obstacles", &obstacles);
  }
  set_text(L, "cudnnPath", survey->request.cudnn_path);
  set_text(L, "closedFolder", cx_survey_closed_folder(survey));
  if (!chosen || !chosen->verdict.parts.count || !chosen->verdict.cuda) return;
  const cx_verdict *verdict = &chosen->verdict;
  cx_companions nvrtc =
      cx_locate_compiler(&chosen->finder, &verdict->parts, verdict->version, verdict->cuda);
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

static void set_search(lua_State *L, const cx_survey *survey) {
  lua_newtable(L);
  for (int i = 0; i < survey->candidates.count; i++) {
    push_candidate(L, survey, &survey->candidates.at[i]);
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, "candidates");
  lua_newtable(L);
  for (int i = 0; i < survey->places.count; i++) {
    lua_newtable(L);
    set_text(L, "folder", survey->places.at[i].folder);
    set_text(L, "source", survey->places.at[i].source);
    set_text(L, "skipped", survey->places.at[i].skipped);
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, "searched");
  set_flag(L, "cutShort", survey->cut_short);
  set_text(L, "probeFault", survey->prober.unavailable);
  set_text(L, "cacheFault", survey->prober.store.problem);
}

static int push_survey(lua_State *L) {
  static const char *const policies[] = {
      [CX_DEVICE_AUTO] = "auto", [CX_DEVICE_GPU] = "gpu", [CX_DEVICE_CPU] = "cpu"};
  cx_arena *arena = lua_touserdata(L, 1);
  cx_survey survey;
  const char *mixed_with;
  cx_status status = cx_diagnose(arena, &survey, &mixed_with);
  if (survey.prober.interrupted) return luaL_error(L, "interrupted!");
  lua_newtable(L);
  set_text(L, "failure", status == CX_OK ? NULL : cx_format(arena, "%s", cx_message()));
  set_text(L, "device", policies[survey.request.policy]);
  set_text(L, "mixedWith", mixed_with);
  set_text(L, "badVariable", status == CX_BAD_INPUT ? survey.request.bad_variable : NULL);
  if (survey.prober.arena && !arena->failed) {
    set_machine(L, arena, &survey.machine);
    set_search(L, &survey);
    set_causes(L, &survey);
  }
  return arena->failed ? luaL_error(L, "cudnnx: out of host memory") : 1;
}

/* Protected, so that the arena is released whatever Lua raises. */
static int survey(lua_State *L) {
  cx_arena arena = {0};
  lua_pushcfunction(L, push_survey);
  lua_pushlightuserdata(L, &arena);
  int failed = lua_pcall(L, 1, 1, 0);
  cx_arena_release(&arena);
  return failed ? lua_error(L) : 1;
}

static int output_is_terminal(lua_State *L) {
  lua_pushboolean(L, cx_output_is_terminal());
  return 1;
}

void cx_open_doctor(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"survey", survey}, {"outputIsTerminal", output_is_terminal}, {NULL, NULL}};
  luaL_register(L, NULL, functions);
}
