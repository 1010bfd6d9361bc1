/* Compiling with NVIDIA's own NVRTC. */
#include "nvrtc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *library;
static int version, oldest, newest;

/* Every function returns a status. */
#define REAL(name, ...) ((int (*)(__VA_ARGS__))sim_find_symbol(library, "nvrtc" #name))

const char *real_path(void) {
  const char *chosen = getenv("SIM_REAL_NVRTC");
  return chosen && *chosen ? chosen : SIM_REAL_NVRTC;
}

static bool open_real(void) {
  const char *path = real_path(), *slash = strrchr(path, '/');
  if (library) return true;
  if (!slash || !(library = sim_open_library(path))) return false;
  int major = 0, minor = 0, count = 0, archs[64];
  REAL(Version, int *, int *)(&major, &minor);
  version = major * 1000 + minor * 10;
  oldest = 35;
  newest = major < 11 ? 75 : 80;
  if (version >= 11020 && !REAL(GetNumSupportedArchs, int *)(&count) && count > 0 && count <= 64 &&
      !REAL(GetSupportedArchs, int *)(archs)) {
    oldest = archs[0];
    newest = archs[count - 1];
  }
  /* NVRTC asks for this by its bare name, and not every build looks beside itself. */
  char builtins[4096];
  (void)snprintf(builtins, sizeof builtins, "%.*s/libnvrtc-builtins.so.%d.%d", (int)(slash - path),
                 path, major, minor);
  (void)sim_open_library(builtins);
  return true;
}

static void add_output(strings *results, void *compiled, int (*measure)(void *, size_t *),
                       int (*get)(void *, char *)) {
  size_t size = 0;
  (void)measure(compiled, &size);
  char *text = sim_alloc(1, size + 1);
  if (size) (void)get(compiled, text);
  add_string(results, text);
  free(text);
}

static int compile(const compilation *job, const char *source, const strings *options,
                   strings *results) {
  void *made = NULL;
  int status = REAL(CreateProgram, void **, const char *, const char *, int, char **,
                    char **)(&made, source, job->source.at[SOURCE_NAME], job->headers.count,
                             job->headers.at, job->header_names.at);
  if (status) return status;
  for (int i = 0; !status && i < job->expressions.count; i++)
    status = REAL(AddNameExpression, void *, const char *)(made, job->expressions.at[i]);
  if (!status)
    status = REAL(CompileProgram, void *, int, char **)(made, options->count, options->at);
  add_output(results, made, REAL(GetProgramLogSize, void *, size_t *),
             REAL(GetProgramLog, void *, char *));
  if (!status)
    add_output(results, made, REAL(GetPTXSize, void *, size_t *), REAL(GetPTX, void *, char *));
  for (int i = 0; !status && i < job->expressions.count; i++) {
    const char *name = "";
    status = REAL(GetLoweredName, void *, const char *, const char **)(made, job->expressions.at[i],
                                                                       &name);
    add_string(results, name);
  }
  (void)REAL(DestroyProgram, void **)(&made);
  return status;
}

/* For a GPU that the real NVRTC does not know, the source still sees that GPU's __CUDA_ARCH__. */
int compile_for_real(const compilation *job, strings *results) {
  sim_lock();
  bool opened = open_real();
  sim_unlock();
  if (!opened) {
    add_string(results, "the simulated NVRTC cannot open the real one");
    return NVRTC_BUILTIN_OPERATION_FAILURE;
  }
  int arch = job->arch < oldest ? oldest : job->arch > newest ? newest : job->arch;
  char text[96];
  strings options = {0};
  for (int i = 0; i < job->options.count; i++) add_string(&options, job->options.at[i]);
  (void)snprintf(text, sizeof text, "-arch=%s_%d", job->assembles ? "sm" : "compute", arch);
  add_string(&options, text);
  if (version >= 12090) add_string(&options, "--no-cache"); /* or it would call the driver */
  (void)snprintf(text, sizeof text, "#undef __CUDA_ARCH__\n#define __CUDA_ARCH__ %d0\n#line 1\n",
                 job->arch);
  char *source = NULL;
  if (asprintf(&source, "%s%s", arch == job->arch ? "" : text, job->source.at[SOURCE]) < 0) abort();
  int status = compile(job, source, &options, results);
  free(source);
  clear_strings(&options);
  if (sim_driver()) sim_driver()->count("realNvrtcCompilations");
  return status;
}
