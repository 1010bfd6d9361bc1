/* What the real NVRTC has made, kept in the build folder, since specs start with the product's own
 * cache empty. A file holds the results of one compilation, each ended by a zero. */
#include "nvrtc.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* FNV-1a */
static uint64_t hash(uint64_t state, const void *data, size_t bytes) {
  for (size_t i = 0; i < bytes; i++) state = (state ^ ((const uint8_t *)data)[i]) * 0x100000001B3U;
  return state;
}

static uint64_t key_of(const compilation *job) {
  struct stat real = {0};
  (void)stat(real_path(), &real);
  char numbers[80];
  (void)snprintf(numbers, sizeof numbers, "%jd %jd %d %d", (intmax_t)real.st_size,
                 (intmax_t)real.st_mtime, job->arch, job->assembles);
  uint64_t key = hash(0xCBF29CE484222325U, numbers, strlen(numbers));
  const strings *lists[] = {&job->source, &job->headers, &job->header_names, &job->expressions,
                            &job->options};
  for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
    key = hash(key, &lists[i]->count, sizeof lists[i]->count);
    for (int j = 0; j < lists[i]->count; j++)
      key = hash(key, lists[i]->at[j], strlen(lists[i]->at[j]) + 1);
  }
  return key;
}

static void read_results(const char *path, strings *results) {
  FILE *file = fopen(path, "rb");
  if (!file) return;
  char *text = NULL;
  size_t room = 0;
  while (getdelim(&text, &room, 0, file) > 0 && !feof(file)) add_string(results, text);
  free(text);
  (void)fclose(file);
}

static void write_results(const char *path, const strings *results) {
  char temporary[] = SIM_NVRTC_CACHE "/new-XXXXXX";
  (void)mkdir(SIM_NVRTC_CACHE, 0777);
  int file = mkstemp(temporary);
  if (file < 0) return;
  bool whole = true;
  for (int i = 0; whole && i < results->count; i++) {
    size_t bytes = strlen(results->at[i]) + 1;
    whole = write(file, results->at[i], bytes) == (ssize_t)bytes;
  }
  if (close(file) || !whole || rename(temporary, path)) (void)unlink(temporary);
}

int compile_cached(const compilation *job, strings *results) {
  char path[sizeof SIM_NVRTC_CACHE + 20];
  (void)snprintf(path, sizeof path, "%s/%016" PRIx64, SIM_NVRTC_CACHE, key_of(job));
  read_results(path, results);
  if (results->count == LOWERED_NAMES + job->expressions.count) return 0;
  clear_strings(results);
  int status = compile_for_real(job, results);
  if (!status) write_results(path, results);
  return status;
}
