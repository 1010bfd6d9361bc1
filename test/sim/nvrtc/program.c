/* NVRTC's functions, from its manual. */
#include "../images.h"
#include "nvrtc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TRY(call)                                                                                  \
  do {                                                                                             \
    int try_status = (call);                                                                       \
    if (try_status) return try_status;                                                             \
  } while (0)

/* Source that never asks for its architecture is compiled for this one, so backends share it. */
enum { COMMON_ARCH = 90 };

struct program {
  compilation job;
  strings results;
  bool tried;
  char *ptx, *cubin;
};

void add_string(strings *list, const char *text) {
  list->at = realloc(list->at, (size_t)(list->count + 1) * sizeof *list->at); // NOLINT: aborts
  if (!list->at) abort();
  list->at[list->count++] = sim_copy(text, strlen(text) + 1);
}

void clear_strings(strings *list) {
  while (list->count) free(list->at[--list->count]);
  free(list->at);
  list->at = NULL;
}

static int enter(const char *function, bool releases) {
  static const int statuses[] = {NVRTC_OUT_OF_MEMORY, NVRTC_INVALID_OPTION, NVRTC_INVALID_INPUT,
                                 NVRTC_INTERNAL_ERROR, NVRTC_COMPILATION};
  int fault = sim_driver() ? sim_driver()->enter(function, releases) : 0;
  return fault < 0 ? statuses[-fault - 1] : fault;
}

static int misuse(const char *function, int status, const char *text) {
  if (sim_driver()) sim_driver()->violation(function, text);
  return status;
}

static int enter_with(const char *function, const program *given) {
  TRY(enter(function, false));
  return given ? 0 : misuse(function, NVRTC_INVALID_PROGRAM, "the program is NULL");
}

static int posed_version(void) {
  return (int)sim_setting("SIM_NVRTC_VERSION", release_version);
}

int supported_archs(int *archs) {
  /* Each with the first release that has it, and the first that has dropped it. */
  static const int known[][3] = {
      {30, 0, 11000},    {35, 0, 12000},    {37, 0, 12000},    {50, 0, 13000},    {52, 0, 13000},
      {53, 0, 13000},    {60, 8000, 13000}, {61, 8000, 13000}, {62, 8000, 13000}, {70, 9000, 13000},
      {72, 9010, 13000}, {75, 10000, 0},    {80, 11000, 0},    {86, 11010, 0},    {87, 11040, 0},
      {89, 11080, 0},    {90, 11080, 0},    {100, 12080, 0},   {103, 12090, 0},   {110, 13000, 0},
      {120, 12080, 0},   {121, 12090, 0}};
  int version = posed_version(), count = 0;
  for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
    if (version < known[i][1] || (known[i][2] && version >= known[i][2])) continue;
    if (archs) archs[count] = known[i][0];
    count++;
  }
  return count;
}

SIM_EXPORT int nvrtcVersion(int *major, int *minor) {
  if (!major || !minor) return NVRTC_INVALID_INPUT;
  *major = posed_version() / 1000;
  *minor = posed_version() % 1000 / 10;
  return 0;
}

SIM_EXPORT const char *nvrtcGetErrorString(int status) {
  static const char *const names[] = {"NVRTC_SUCCESS",
                                      "NVRTC_ERROR_OUT_OF_MEMORY",
                                      "NVRTC_ERROR_PROGRAM_CREATION_FAILURE",
                                      "NVRTC_ERROR_INVALID_INPUT",
                                      "NVRTC_ERROR_INVALID_PROGRAM",
                                      "NVRTC_ERROR_INVALID_OPTION",
                                      "NVRTC_ERROR_COMPILATION",
                                      "NVRTC_ERROR_BUILTIN_OPERATION_FAILURE",
                                      "NVRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION",
                                      "NVRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION",
                                      "NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID",
                                      "NVRTC_ERROR_INTERNAL_ERROR"};
  return status >= 0 && status <= NVRTC_INTERNAL_ERROR ? names[status] : "NVRTC_ERROR unknown";
}

SIM_EXPORT int nvrtcCreateProgram(program **created, const char *source, const char *name,
                                  int header_count, const char *const *headers,
                                  const char *const *header_names) {
  TRY(enter(__func__, false));
  if (!created || !source || header_count < 0 || (header_count && !(headers && header_names)))
    return misuse(__func__, NVRTC_INVALID_INPUT, "an argument is missing");
  compilation *job = &(*created = sim_alloc(1, sizeof **created))->job;
  add_string(&job->source, source);
  add_string(&job->source, name && *name ? name : "default_program");
  for (int i = 0; i < header_count; i++) {
    add_string(&job->headers, headers[i]);
    add_string(&job->header_names, header_names[i]);
  }
  if (sim_driver()) sim_driver()->count_live("programs", 1);
  return 0;
}

static void forget_results(program *compiled) {
  clear_strings(&compiled->results);
  clear_strings(&compiled->job.options);
  free(compiled->ptx);
  free(compiled->cubin);
  compiled->ptx = compiled->cubin = NULL;
}

SIM_EXPORT int nvrtcDestroyProgram(program **destroyed) {
  TRY(enter(__func__, true));
  if (!destroyed || !*destroyed) return misuse(__func__, NVRTC_INVALID_PROGRAM, "no program");
  compilation *job = &(*destroyed)->job;
  forget_results(*destroyed);
  clear_strings(&job->source);
  clear_strings(&job->headers);
  clear_strings(&job->header_names);
  clear_strings(&job->expressions);
  free(*destroyed);
  *destroyed = NULL;
  if (sim_driver()) sim_driver()->count_live("programs", -1);
  return 0;
}

SIM_EXPORT int nvrtcAddNameExpression(program *unfinished, const char *expression) {
  TRY(enter_with(__func__, unfinished));
  if (!expression) return misuse(__func__, NVRTC_INVALID_INPUT, "the expression is NULL");
  if (unfinished->tried)
    return misuse(__func__, NVRTC_NO_NAME_EXPRESSIONS_AFTER_COMPILATION, "already compiled");
  add_string(&unfinished->job.expressions, expression);
  return 0;
}

typedef struct {
  int arch;
  bool cubin;
} target;

static const char *after(const char *text, const char *start) {
  return text && !strncmp(text, start, strlen(start)) ? text + strlen(start) : NULL;
}

/* False if the posed release would refuse it. */
static bool read_option(const char *option, compilation *job, target *wanted) {
  int version = posed_version(), archs[32];
  const char *name =
      after(option, option[0] && option[1] == '-' ? "--gpu-architecture=" : "-arch=");
  if (name) {
    const char *number = after(name, *name == 's' ? "sm_" : "compute_");
    *wanted =
        (target){number ? (int)strtol(number, NULL, 10) : 0, *name == 's' && version >= 11010};
    for (int i = supported_archs(archs); i--;)
      if (archs[i] == wanted->arch) return true;
    return false;
  }
  if (strstr(option, "-no-cache")) return version >= 12090;
  job->assembles |= strstr(option, "ptxas") != NULL;
  add_string(&job->options, option);
  return version >= (strstr(option, "c++17") ? 11000 : strstr(option, "c++14") ? 9000 : 0);
}

static bool mentions_arch(const strings *texts) {
  for (int i = 0; i < texts->count; i++)
    if (strstr(texts->at[i], "__CUDA_ARCH__")) return true;
  return false;
}

/* The PTX gets the version of the posed release, and the target that was asked for. */
static void make_images(program *compiled, target wanted) {
  if (compiled->results.count <= PTX) abort();
  const char *body = strstr(compiled->results.at[PTX], "\n.address_size");
  int version = sim_ptx_version(posed_version());
  if (asprintf(&compiled->ptx, ".version %d.%d\n.target sm_%d%s", version / 10, version % 10,
               wanted.arch, body ? body : "") < 0 ||
      (wanted.cubin &&
       asprintf(&compiled->cubin, SIM_CUBIN_MARK "%d\n%s", posed_version(), compiled->ptx) < 0))
    abort();
}

/* The variables that make it slow or faulty leave the product's probe alone, which names nothing.
 */
static int misbehave(program *compiled) {
  const char *refused = getenv("SIM_NVRTC_REFUSES");
  if (!compiled->job.expressions.count) return 0;
  for (int i = (int)(sim_setting("SIM_NVRTC_SECONDS", 0) * 100); i > 0; i--) (void)usleep(10000);
  if (!refused || !after(compiled->job.expressions.at[0], refused)) return 0;
  add_string(&compiled->results, "error: this kernel is refused\n");
  return NVRTC_COMPILATION;
}

SIM_EXPORT int nvrtcCompileProgram(program *compiled, int count, const char *const *options) {
  TRY(enter_with(__func__, compiled));
  if (count && !options) return misuse(__func__, NVRTC_INVALID_INPUT, "the options are NULL");
  forget_results(compiled);
  compiled->tried = true;
  compilation *job = &compiled->job;
  target wanted = {posed_version() >= 13000 ? 75 : posed_version() >= 11000 ? 52 : 30, false};
  for (int i = 0; i < count; i++) {
    if (read_option(options[i], job, &wanted)) continue;
    char log[200];
    (void)snprintf(log, sizeof log, "nvrtc: error: invalid option or value: %s\n", options[i]);
    add_string(&compiled->results, log);
    return NVRTC_INVALID_OPTION;
  }
  TRY(misbehave(compiled));
  bool specific = job->assembles || mentions_arch(&job->source) || mentions_arch(&job->headers);
  job->arch = specific ? wanted.arch : COMMON_ARCH;
  if (sim_driver()) sim_driver()->count("nvrtcCompilations");
  TRY(compile_cached(job, &compiled->results));
  make_images(compiled, wanted);
  return 0;
}

static int give(const char *function, const char *text, size_t *size, char *to) {
  if (!size && !to) return misuse(function, NVRTC_INVALID_INPUT, "nowhere to put the answer");
  size_t bytes = text ? strlen(text) + 1 : 0;
  if (size) *size = bytes;
  if (to && text) memcpy(to, text, bytes);
  return 0;
}

static int read_log(const char *function, const program *compiled, size_t *size, char *to) {
  TRY(enter_with(function, compiled));
  return give(function, compiled->results.count ? compiled->results.at[LOG] : "", size, to);
}

static int read_ptx(const char *function, const program *compiled, size_t *size, char *to) {
  TRY(enter_with(function, compiled));
  if (!compiled->ptx) return misuse(function, NVRTC_INVALID_PROGRAM, "it has not been compiled");
  return give(function, compiled->ptx, size, to);
}

/* A virtual architecture gives a cubin of no bytes. */
int read_cubin(const char *function, const program *compiled, size_t *size, char *to) {
  TRY(enter_with(function, compiled));
  if (!compiled->ptx) return misuse(function, NVRTC_INVALID_PROGRAM, "it has not been compiled");
  return give(function, compiled->cubin, size, to);
}

SIM_EXPORT int nvrtcGetProgramLogSize(const program *compiled, size_t *size) {
  return read_log(__func__, compiled, size, NULL);
}

SIM_EXPORT int nvrtcGetProgramLog(const program *compiled, char *log) {
  return read_log(__func__, compiled, NULL, log);
}

SIM_EXPORT int nvrtcGetPTXSize(const program *compiled, size_t *size) {
  return read_ptx(__func__, compiled, size, NULL);
}

SIM_EXPORT int nvrtcGetPTX(const program *compiled, char *ptx) {
  return read_ptx(__func__, compiled, NULL, ptx);
}

SIM_EXPORT int nvrtcGetLoweredName(const program *compiled, const char *expression,
                                   const char **name) {
  TRY(enter_with(__func__, compiled));
  if (!compiled->ptx)
    return misuse(__func__, NVRTC_NO_LOWERED_NAMES_BEFORE_COMPILATION, "it has not been compiled");
  for (int i = 0; expression && name && i < compiled->job.expressions.count; i++) {
    if (strcmp(compiled->job.expressions.at[i], expression) != 0) continue;
    *name = compiled->results.at[LOWERED_NAMES + i];
    return 0;
  }
  return misuse(__func__, NVRTC_NAME_EXPRESSION_NOT_VALID, "the expression was never added");
}
