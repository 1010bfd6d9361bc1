/* Drives the C below the binding, and prints lines of fields that are separated by tabs.
 *   without_lua survey|load|convolve|lock [NAME=VALUE...]
 * The variables are arguments because Wine rewrites PATH, and they reach the probe as Windows would
 * pass them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "loader/diagnose.h"
#include "ops/conv.h"

#ifdef _WIN32
#include "base/os_win32.h"
#endif

static void set_variable(cx_arena *arena, const char *setting) {
  size_t length = strcspn(setting, "=");
  const char *name = cx_copy_text(arena, setting, length);
  const char *value = setting + length + (setting[length] != '\0');
#ifdef _WIN32
  SetEnvironmentVariableW(cx_wide(arena, name), cx_wide(arena, value));
#else
  setenv(name, value, 1);
#endif
}

static cx_status survey(cx_arena *arena) {
  cx_survey found;
  const char *mixture;
  cx_status status = cx_diagnose(arena, &found, &mixture);
  for (int i = 0; i < found.candidates.count; i++) {
    const cx_candidate *copy = &found.candidates.at[i];
    const char *misnomer = cx_survey_misnomer(&found, copy);
    printf("%s\t%s\t%s\t%s\t%s\t%s\n", copy == found.selected ? "chosen" : "other", copy->path,
           copy->source, cx_version_text(arena, copy->verdict.version),
           cx_survey_reason(&found, copy), misnomer ? "misnamed" : "");
  }
  for (int i = 0; i < found.machine.gpus.count; i++)
    printf("gpu\t%s\n", found.machine.gpus.at[i].name);
  if (found.prober.unavailable) printf("probe\t%s\n", found.prober.unavailable);
  if (found.prober.store.problem) printf("cache\t%s\n", found.prober.store.problem);
  return status;
}

static cx_status load(void) {
  cx_runtime runtime;
  CX_TRY(cx_load(&runtime));
  CX_TRY(cx_load_gpu_libraries());
  printf("loaded\t%zu\n", runtime.cudnn ? runtime.cudnn->reported_version : 0);
  return CX_OK;
}

static cx_view square(float *values, int64_t side) {
  return cx_contiguous_view(values, CX_FLOAT, CX_HOST, 4, (int64_t[]){1, 1, side, side});
}

static cx_status convolve(cx_context *context) {
  float x[] = {1, 2, 3, 4, 5, 6, 7, 8, 9}, w[] = {1, 0, -2, 3}, y[4] = {0};
  cx_conv conv = {.x = square(x, 3),
                  .w = square(w, 2),
                  .y = square(y, 2),
                  .alpha = 1,
                  .geometry = {.stride = {1, 1, 1}, .dilation = {1, 1, 1}, .groups = 1},
                  .settings = {.workspace_limit = SIZE_MAX, .algorithm = CX_ANY_ALGORITHM}};
  int device;
  CX_TRY(cx_context_device(context, &device));
  CX_TRY(cx_convolve(context, &conv));
  printf("result\t%s\t%g %g %g %g\n", device == CX_HOST ? "cpu" : "gpu", y[0], y[1], y[2], y[3]);
  return CX_OK;
}

static cx_status lock(cx_arena *arena) {
  cx_file_lock *first = cx_file_lock_within(arena, "lock", 0);
  cx_file_lock *second = cx_file_lock_within(arena, "lock", 0.01);
  cx_file_unlock(first);
  printf("locks\t%d %d %d\n", !!first, !!second, !!cx_file_lock_within(arena, "lock", 0));
  return CX_OK;
}

int main(int count, char **words) {
  static cx_context context;
  cx_arena arena = {0};
  cx_strings arguments = cx_child_begin(&arena, count, words);
#ifdef _WIN32
  SetDllDirectoryW(NULL); /* back to an ordinary program's search, with the current folder */
#endif
  for (int i = 2; i < arguments.count; i++) set_variable(&arena, arguments.at[i]);
  const char *verb = arguments.count > 1 ? arguments.at[1] : "";
  cx_status status = cx_fail(CX_BAD_INPUT, "there is no verb \"%s\"", verb);
  if (strcmp(verb, "survey") == 0) status = survey(&arena);
  if (strcmp(verb, "load") == 0) status = load();
  if (strcmp(verb, "convolve") == 0) status = convolve(&context);
  if (strcmp(verb, "lock") == 0) status = lock(&arena);
  if (status != CX_OK) printf("error\t%s\n", cx_message());
  cx_context_close(&context);
  cx_arena_release(&arena);
  return status != CX_OK;
}
