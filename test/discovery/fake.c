/* A library that loads as cuDNN does and computes nothing. Like the real main file of 8 and 9, it
 * opens its parts by bare name, reports the first one's version, and aborts if one is absent. */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#include <windows.h>
#define EXPORT __declspec(dllexport)
#define OPEN(name) (void *)LoadLibraryA(name)
#define SYMBOL(library, name) ((void (*)(void))GetProcAddress(library, name))
#define PAUSE() Sleep(1000)
#else
#include <dlfcn.h>
#include <unistd.h>
#define EXPORT
#define OPEN(name) dlopen(name, RTLD_NOW)
#define SYMBOL(library, name) dlsym(library, name)
#define PAUSE() sleep(1)
#endif

enum { SETTINGS_BYTES = 2048 };

/* Each copy of the file has its own "\nkey=value" lines written here. */
static volatile char settings[SETTINGS_BYTES] = "fake-settings";

static const char *setting(const char *key, char *value) {
  char text[SETTINGS_BYTES], start[32];
  for (int i = 0; i < SETTINGS_BYTES; i++) text[i] = settings[i];
  snprintf(start, sizeof start, "\n%s=", key);
  const char *found = strstr(text, start), *rest = found ? found + strlen(start) : "";
  snprintf(value, SETTINGS_BYTES, "%.*s", (int)strcspn(rest, "\n"), rest);
  return value;
}

static size_t number(const char *key) {
  char value[SETTINGS_BYTES];
  return strtoul(setting(key, value), NULL, 10);
}

static void append_to(const char *key) {
  char path[SETTINGS_BYTES];
  FILE *log = setting(key, path)[0] ? fopen(path, "a") : NULL;
  if (!log) return;
  fputc('x', log);
  fclose(log);
}

__attribute__((constructor)) static void on_load(void) {
  char value[SETTINGS_BYTES];
  append_to("log");
  setting("onLoad", value);
  if (strcmp(value, "abort") == 0) {
    fputs("the fake's last words\n", stderr);
    fflush(stderr);
    abort();
  }
  if (strcmp(value, "interrupt") == 0 && getenv("FAKE_INTERRUPT")) {
    signal(SIGINT, SIG_DFL);
    raise(SIGINT);
  }
  if (strcmp(value, "exit") == 0) exit(0);
  while (strcmp(value, "hang") == 0) PAUSE();
  while (strcmp(value, "flood") == 0) puts("more and more");
}

#ifdef FAKE_TOOLKIT
/* NVRTC and cuBLAS in one: it tells its release and its targets, and all else succeeds. */
static size_t answer(const char *function, size_t first, int *second) {
  char text[SETTINGS_BYTES];
  int version[] = {(int)number("cuda") / 1000, (int)number("cuda") % 1000 / 10};
  int count = 0, *out = (int *)first;
  if (strcmp(function, "GetErrorString") == 0) return (size_t) "A_FAKE_STATUS";
  if (strcmp(function, "CompileProgram") == 0) return number("status");
  if (strcmp(function, "GetProperty") == 0) *second = version[(int)first];
  if (strcmp(function, "Version") == 0) *out = version[0], *second = version[1];
  if (!strstr(function, "SupportedArchs")) return 0;
  bool listing = !strstr(function, "Num");
  for (char *arch = strtok((char *)setting("archs", text), " "); arch; arch = strtok(NULL, " ")) {
    if (listing) out[count] = atoi(arch);
    count++;
  }
  if (!listing) *out = count;
  return 0;
}

#define FAKE(symbol, name)                                                                         \
  EXPORT size_t symbol(size_t first, int *second) {                                                \
    return answer(#name, first, second);                                                           \
  }
#define CX_NVRTC_FUNCTION(first, result, name, parameters) FAKE(nvrtc##name, name)
#include "loader/nvrtc_functions.h"
#define CX_CUBLAS_FUNCTION(first, name, suffix, parameters) FAKE(cublas##name##suffix, name)
#include "loader/cublas_functions.h"
#elif !defined(FAKE_MAIN)
EXPORT size_t fakePartVersion(void) {
  return number("version");
}
#else
/* The version of the first part. */
static size_t open_parts(int *mixed) {
  char names[SETTINGS_BYTES];
  size_t first = 0;
  setting("parts", names);
  for (char *name = strtok(names, " "); name; name = strtok(NULL, " ")) {
    void *part = OPEN(name);
    if (!part || !SYMBOL(part, "fakePartVersion")) abort();
    size_t version = ((size_t(*)(void))SYMBOL(part, "fakePartVersion"))();
    if (!first) first = version;
    *mixed |= version != first;
  }
  return first;
}

static size_t version(void) {
  int mixed = 0;
  size_t of_parts = open_parts(&mixed);
  return of_parts ? of_parts : number("version");
}

static size_t version_check(void) {
  int mixed = 0;
  append_to("checkLog"); /* the real checks start CUDA */
  size_t first = open_parts(&mixed);
  return mixed ? (first >= 90000 ? 1002 : 14) : 0;
}

EXPORT size_t cudnnGraphVersionCheck(void) {
  return version_check();
}

EXPORT size_t cudnnOpsInferVersionCheck(void) {
  return version_check();
}

static size_t answer(const char *function) {
  if (strcmp(function, "GetVersion") == 0) return version();
  if (strcmp(function, "GetCudartVersion") == 0) return number("cuda");
  if (strcmp(function, "GetErrorString") == 0) return (size_t) "A_FAKE_STATUS";
  return 1;
}

/* Whether these names are right is for the specs on real libraries to say. */
#define CX_CUDNN_FUNCTION(first, last, result, name, parameters)                                   \
  EXPORT size_t cudnn##name(void) {                                                                \
    return answer(#name);                                                                          \
  }
#include "loader/cudnn_functions.h"
#endif
