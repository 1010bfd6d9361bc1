#include "loader/search/probe.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/hash.h"
#include "base/os.h"
#include "loader/search/places.h"

/* A cached failure expires, because its cause may be transient, such as a slow disk. */
enum { ERROR_SECONDS = 3600, MAX_QUOTED_BYTES = 300 };

void cx_record_add(cx_arena *arena, cx_record *record, const char *key, const char *value) {
  char *line = (char *)cx_format(arena, "%s %s", key, value);
  for (char *at = line; (at = strpbrk(at, "\r\n"));) *at = ' ';
  cx_strings_add(arena, record, line);
}

void cx_record_add_number(cx_arena *arena, cx_record *record, const char *key, int number) {
  cx_record_add(arena, record, key, cx_format(arena, "%d", number));
}

static const char *value_of(const char *line, const char *key) {
  size_t length = strlen(key);
  return strncmp(line, key, length) == 0 && line[length] == ' ' ? line + length + 1 : NULL;
}

const char *cx_record_text(const cx_record *record, const char *key) {
  for (int i = 0; i < record->count; i++)
    if (value_of(record->at[i], key)) return value_of(record->at[i], key);
  return NULL;
}

int64_t cx_record_number(const cx_record *record, const char *key) {
  const char *text = cx_record_text(record, key);
  return text && !text[strspn(text, "0123456789")] ? strtoll(text, NULL, 10) : 0;
}

cx_strings cx_record_all(cx_arena *arena, const cx_record *record, const char *key) {
  cx_strings values = {0};
  for (int i = 0; i < record->count; i++)
    if (value_of(record->at[i], key)) cx_strings_add(arena, &values, value_of(record->at[i], key));
  return values;
}

static uint64_t with_stamp(uint64_t hash, const char *path) {
  return cx_hash_number(hash, cx_file_stamp(path));
}

static uint64_t hash_settings(cx_arena *arena) {
  static const char *const prefixes[] = {"CUDA_", "CUDNN_", "NVIDIA_", CX_WINDOWS ? "PATH" : "LD_"};
  uint64_t sum = 0; /* so that their order does not matter */
  for (int p = 0; p < CX_COUNT(prefixes); p++) {
    cx_strings entries = cx_environment_from(arena, prefixes[p]);
    for (int i = 0; i < entries.count; i++) sum += cx_hash_text(CX_HASH_START, entries.at[i]);
  }
  return sum;
}

cx_status cx_probe_timeout(cx_arena *arena, double *seconds) {
  enum { DEFAULT_SECONDS = 30, MAX_SECONDS = 3600 };
  const char *text = cx_variable(arena, "CUDNNX_PROBE_TIMEOUT");
  char *end = NULL;
  *seconds = text ? strtod(text, &end) : DEFAULT_SECONDS;
  if (!text || (!*end && *seconds > 0 && *seconds <= MAX_SECONDS)) return CX_OK;
  return cx_fail(CX_BAD_INPUT,
                 "CUDNNX_PROBE_TIMEOUT is \"%s\": set it to a number of seconds, up to %d", text,
                 MAX_SECONDS);
}

cx_prober cx_prober_start(cx_arena *arena, double seconds) {
  cx_prober prober = {.arena = arena, .seconds = seconds, .store = cx_store_open(arena)};
  if (!prober.store.folder) return prober;
  const char *own = cx_own_file(arena);
  prober.settings = hash_settings(arena);
  prober.loader_state =
      with_stamp(cx_hash_number(CX_HASH_START, (uint64_t)(seconds * 1000)), own ? own : "");
  cx_strings folders = cx_loader_folders(arena);
  if (!CX_WINDOWS) cx_strings_add(arena, &folders, "/etc/ld.so.cache");
  for (int i = 0; i < folders.count; i++)
    prober.loader_state = with_stamp(prober.loader_state, folders.at[i]);
  return prober;
}

static cx_status run(cx_prober *prober, const char *topic, const char *file, const char *found_as,
                     const char *machine) {
  cx_arena *arena = prober->arena;
  const char *own = cx_own_file(arena);
  if (!own) return cx_fail(CX_FAILED, "cudnnx cannot tell where it is installed");
  if (!prober->child) prober->child = cx_arena_take(arena, sizeof *prober->child);
  if (!prober->child) return cx_fail(CX_NO_MEMORY, "out of host memory");
  const char *program = cx_path_join(arena, cx_path_folder(arena, own),
                                     CX_WINDOWS ? "cudnnx-probe.exe" : "cudnnx-probe");
  const char *words[] = {program, topic, file, found_as, machine};
  cx_strings arguments = {words, CX_COUNT(words)};
  if (cx_child_run(arena, &arguments, prober->seconds, prober->child) == CX_OK) return CX_OK;
  return cx_fail(CX_FAILED, "%s cannot be run: %s", program, cx_message());
}

/* Returns the last line that was not the probe's own. */
static const char *read_output(cx_arena *arena, cx_child *child, cx_record *answer) {
  const char *last_line = "";
  for (size_t i = 0; i < child->length; i++)
    if (child->output[i] == '\0' || child->output[i] == '\r') child->output[i] = '\n';
  cx_strings lines = cx_split(arena, child->output, '\n');
  for (int i = 0; i < lines.count; i++) {
    if (!cx_starts_with(lines.at[i], CX_PROBE_MARK)) {
      if (lines.at[i][0]) last_line = lines.at[i];
      continue;
    }
    const char *line = lines.at[i] + strlen(CX_PROBE_MARK);
    bool known_file = cx_starts_with(line, "file ") && cx_strings_have(answer, line);
    if (!known_file) cx_strings_add(arena, answer, line);
  }
  return last_line;
}

bool cx_prober_ask(cx_prober *prober, const char *topic, const char *file, const char *found_as,
                   const char *machine, cx_record *answer) {
  cx_arena *arena = prober->arena;
  if (prober->unavailable) return false;
  if (run(prober, topic, file, found_as, machine) != CX_OK) {
    prober->unavailable = cx_format(arena, "%s", cx_message());
    return false;
  }
  cx_child *child = prober->child;
  prober->interrupted = child->interrupted;
  if (prober->interrupted) {
    prober->unavailable = "it was interrupted";
    return false;
  }
  const char *words = read_output(arena, child, answer);
  if (cx_record_text(answer, "finished")) return true;
  bool flooded = child->length >= sizeof child->output / 2;
  if (!cx_record_text(answer, "started") && !flooded && !child->timed_out) {
    prober->unavailable = cx_format(arena, "cudnnx-probe did not start (%s)%s%.*s", child->ending,
                                    words[0] ? ": " : "", MAX_QUOTED_BYTES, words);
    return false;
  }
  cx_record_add(arena, answer, "error",
                child->timed_out
                    ? cx_format(arena, "it hung while loading: no answer in %g s", prober->seconds)
                    : cx_format(arena, "it crashed while loading (%s)%s%.*s", child->ending,
                                words[0] ? ": " : "", MAX_QUOTED_BYTES, words));
  return true;
}

cx_question cx_question_about(const cx_prober *prober, const char *subject) {
  uint64_t name = cx_hash_text(prober->settings, subject);
  return (cx_question){prober->store.folder, ".verdict", name,
                       cx_hash_number(prober->loader_state, name)};
}

void cx_question_depends_on(cx_question *question, const char *path) {
  question->key = with_stamp(question->key, path);
}

void cx_answer_depends_on(cx_arena *arena, cx_record *answer, const char *path) {
  cx_record_add(arena, answer, "file",
                cx_format(arena, "%llx %s", (unsigned long long)cx_file_stamp(path), path));
}

bool cx_answer_still_holds(cx_arena *arena, const cx_record *answer) {
  int64_t expiry = cx_record_number(answer, "expires"), now = time(NULL);
  if (expiry && (now > expiry || now < expiry - ERROR_SECONDS)) return false;
  cx_strings files = cx_record_all(arena, answer, "file");
  for (int i = 0; i < files.count; i++) {
    char *path;
    uint64_t stamp = strtoull(files.at[i], &path, 16);
    if (*path != ' ' || cx_file_stamp(path + 1) != stamp) return false;
  }
  return !arena->failed;
}

bool cx_prober_recall(cx_prober *prober, cx_question question, bool retry_errors,
                      cx_record *answer) {
  size_t bytes;
  *answer = (cx_record){0};
  const char *text = question.folder ? cx_store_read(prober->arena, question, &bytes) : NULL;
  if (!text) return false;
  cx_record cached = cx_split(prober->arena, text, '\n');
  if (!cx_answer_still_holds(prober->arena, &cached) ||
      (retry_errors && cx_record_text(&cached, "error")))
    return false;
  *answer = cached;
  prober->used_cache = true;
  return true;
}

void cx_prober_remember(cx_prober *prober, cx_question question, cx_record answer) {
  cx_arena *arena = prober->arena;
  if (!question.folder) return;
  if (cx_record_text(&answer, "error"))
    cx_record_add(arena, &answer, "expires",
                  cx_format(arena, "%lld", (long long)time(NULL) + ERROR_SECONDS));
  const char *text = "";
  for (int i = 0; i < answer.count; i++) text = cx_format(arena, "%s%s\n", text, answer.at[i]);
  if (!cx_store_write(arena, question, text, strlen(text)))
    prober->store.problem = cx_format(arena, "%s cannot be written to", question.folder);
}

void cx_prober_forget(cx_prober *prober, cx_question question) {
  if (question.folder) cx_store_remove(prober->arena, question);
}
