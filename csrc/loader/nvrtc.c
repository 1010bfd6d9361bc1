#include "loader/nvrtc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "loader/machine.h"
#include "loader/search/alias.h"

enum { FIRST_WITH_CUBINS = 11010, FIRST_WITH_VERSIONED_BUILTINS = 11010, MAX_ARCHS = 256 };

static const cx_symbol functions[] = {
#define CX_NVRTC_FUNCTION(first, result, name, parameters)                                         \
  {"nvrtc" #name, first, offsetof(cx_nvrtc, name)},
#include "loader/nvrtc_functions.h"
};

/* The targets of the releases before 11.2, which cannot be asked. */
static const struct {
  int arch, first, last;
} old_archs[] = {
    {30, 0, 10020},     {35, 0, 11010},     {37, 0, 11010},    {50, 0, 11010},
    {52, 0, 11010},     {53, 0, 11010},     {60, 9000, 11010}, {61, 9000, 11010},
    {62, 9000, 11010},  {70, 9000, 11010},  {72, 9010, 11010}, {75, 10000, 11010},
    {80, 11000, 11010}, {86, 11010, 11010},
};

cx_status cx_nvrtc_check(const cx_nvrtc *nvrtc, unsigned status, const char *function) {
  enum { NVRTC_ERROR_OUT_OF_MEMORY = 1 };
  if (status == 0) return CX_OK;
  return cx_fail(status == NVRTC_ERROR_OUT_OF_MEMORY ? CX_NO_MEMORY : CX_FAILED,
                 "%s failed with %s (%u) in NVRTC %d.%d (%s)", function,
                 nvrtc->GetErrorString(status), status, nvrtc->version / 1000,
                 nvrtc->version % 1000 / 10, nvrtc->path);
}

/* 0 if it does not say. */
static int version_of(cx_library *library) {
  unsigned (*get)(int *, int *) =
      (unsigned (*)(int *, int *))cx_library_function(library, "nvrtcVersion");
  int major = 0, minor = 0;
  return get && get(&major, &minor) == 0 ? major * 1000 + minor * 10 : 0;
}

void cx_nvrtc_open_builtins(const cx_finder *finder, cx_library *library) {
  int version = version_of(library);
  const char *name = cx_format(
      finder->arena, CX_WINDOWS ? "nvrtc-builtins64_%d%d.dll" : "libnvrtc-builtins.so.%d.%d",
      version / 1000, version % 1000 / 10);
  const char *path = cx_finder_locate_near(finder, name);
  if (!path || cx_library_open(path, &library) != CX_OK) return; /* compiling will say so */
  if (!CX_WINDOWS && version < FIRST_WITH_VERSIONED_BUILTINS)
    (void)cx_library_alias(finder->arena, "libnvrtc-builtins.so", path);
}

static cx_status open_nvrtc(const cx_toolkit_candidate *candidate, void *table) {
  cx_nvrtc *nvrtc = table;
  cx_library *library;
  const char *path = candidate->file->path;
  if (cx_finder_open(&candidate->finder, path, &candidate->binary.needed, &library) != CX_OK)
    return cx_fail(CX_FAILED, "it cannot be loaded: %s", cx_message());
  *nvrtc = (cx_nvrtc){.path = path,
                      .version = version_of(library),
                      .cubin = candidate->native,
                      .arch = candidate->arch};
  (void)snprintf(nvrtc->target_option, sizeof nvrtc->target_option, "--gpu-architecture=%s_%d",
                 nvrtc->cubin ? "sm" : "compute", nvrtc->arch);
  const char *missing = cx_bind(library, functions, CX_COUNT(functions), nvrtc->version, nvrtc);
  if (missing) return cx_fail(CX_FAILED, "it lacks %s", missing);
  if (!nvrtc->version) return cx_fail(CX_FAILED, "it gives no version: it may be a stub");
  cx_nvrtc_open_builtins(&candidate->finder, library);
  return CX_OK;
}

static cx_status list_archs(cx_arena *arena, const cx_nvrtc *nvrtc, cx_record *answer) {
  int count = 0, archs[MAX_ARCHS];
  for (int i = 0; i < CX_COUNT(old_archs); i++)
    if (old_archs[i].first <= nvrtc->version && nvrtc->version <= old_archs[i].last)
      archs[count++] = old_archs[i].arch;
  if (nvrtc->GetSupportedArchs) {
    CX_TRY(CX_NVRTC(nvrtc, GetNumSupportedArchs, &count));
    if (count > MAX_ARCHS) return cx_fail(CX_FAILED, "it lists %d targets", count);
    CX_TRY(CX_NVRTC(nvrtc, GetSupportedArchs, archs));
  }
  for (int i = 0; i < count; i++) cx_record_add_number(arena, answer, "arch", archs[i]);
  return CX_OK;
}

/* Only compiling shows whether NVRTC finds a builtins library that it can use. */
static cx_status describe(cx_arena *arena, const void *table, cx_record *answer) {
  const cx_nvrtc *nvrtc = table;
  cx_record_add_number(arena, answer, "cuda", nvrtc->version);
  CX_TRY(list_archs(arena, nvrtc, answer));
  nvrtcProgram program;
  CX_TRY(CX_NVRTC(nvrtc, CreateProgram, &program, "__global__ void empty() {}", "probe.cu", 0, NULL,
                  NULL));
  unsigned status = nvrtc->CompileProgram(program, 0, NULL);
  size_t bytes = 0;
  char *log =
      status && !nvrtc->GetProgramLogSize(program, &bytes) ? cx_arena_take(arena, bytes + 1) : NULL;
  if (log) nvrtc->GetProgramLog(program, log);
  nvrtc->DestroyProgram(&program);
  if (status == 0) return CX_OK;
  return cx_fail(CX_FAILED, "it cannot compile an empty kernel (%s): %.*s",
                 nvrtc->GetErrorString(status), log ? (int)strcspn(log, "\n") : 0, log ? log : "");
}

/* A driver loads a cubin from any release of its own major, but no PTX that is newer than itself.
 */
static const char *fit(const cx_toolkit_search *search, cx_toolkit_candidate *candidate) {
  cx_arena *arena = search->prober->arena;
  int cuda = candidate->cuda, driver = search->driver_version, capability = search->capability;
  cx_strings archs = cx_record_all(arena, &candidate->answer, "arch");
  for (int i = 0; i < archs.count; i++) {
    long arch = strtol(archs.at[i], NULL, 10);
    if (arch <= capability && arch > candidate->arch) candidate->arch = (int)arch;
  }
  if (!candidate->arch)
    return cx_format(arena, "it no longer compiles for compute capability %d.%d", capability / 10,
                     capability % 10);
  const char *refusal = cx_driver_refusal(arena, driver, cuda);
  candidate->native = candidate->arch == capability && cuda >= FIRST_WITH_CUBINS;
  if (refusal || candidate->native || cuda <= driver) return refusal;
  return cx_format(arena,
                   "it has no cubin for compute capability %d.%d, and its PTX is too new for a "
                   "driver that stops at CUDA %d.%d",
                   capability / 10, capability % 10, driver / 1000, driver % 1000 / 10);
}

const cx_toolkit_library cx_nvrtc_library = {.name = "NVRTC",
                                             .stem = "nvrtc",
                                             .variable = "CUDNNX_NVRTC",
                                             .wheel = "cuda-nvrtc",
                                             .table_bytes = sizeof(cx_nvrtc),
                                             .open = open_nvrtc,
                                             .describe = describe,
                                             .fit = fit};

cx_status cx_nvrtc_open(int driver_version, int capability, const cx_nvrtc **nvrtc) {
  const void *table;
  cx_status status = cx_toolkit_open(&cx_nvrtc_library, driver_version, capability, &table);
  *nvrtc = table;
  return status;
}
