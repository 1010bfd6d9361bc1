/* Asks cudnnx-probe, and remembers its answers for as long as the files behind them stand. The
 * cache only ever answers a question about a file that the search has found: it names none. */
#ifndef CX_LOADER_SEARCH_PROBE_H
#define CX_LOADER_SEARCH_PROBE_H

#include <stdint.h>

#include "base/os_child.h"
#include "base/store.h"

/* Sets the probe's own lines apart from whatever a library prints. */
#define CX_PROBE_MARK "cudnnx-probe: "

/* "key value" lines: what the probe reports, and what the cache keeps of it. */
typedef cx_strings cx_record;

/* Line breaks in the value become spaces. */
void cx_record_add(cx_arena *arena, cx_record *record, const char *key, const char *value);
void cx_record_add_number(cx_arena *arena, cx_record *record, const char *key, int number);
/* The first value, or NULL. */
const char *cx_record_text(const cx_record *record, const char *key);
/* 0 if absent, and for anything but a plain number. */
int64_t cx_record_number(const cx_record *record, const char *key);
cx_strings cx_record_all(cx_arena *arena, const cx_record *record, const char *key);

typedef struct {
  cx_arena *arena;
  double seconds;
  const char *unavailable; /* why the probe cannot be run, once that is known */
  cx_store store;
  uint64_t settings;     /* of the variables that may change an answer */
  uint64_t loader_state; /* of the folders that the system loader takes libraries from */
  bool used_cache;
  bool interrupted; /* by Ctrl-C, which says nothing about the library */
  cx_child *child;
} cx_prober;

/* A question is its answer's place in the cache, and what must not change for that to hold. */
typedef cx_store_entry cx_question;

/* From CUDNNX_PROBE_TIMEOUT. */
cx_status cx_probe_timeout(cx_arena *arena, double *seconds);
cx_prober cx_prober_start(cx_arena *arena, double seconds);

/* Adds the probe's lines to `answer`, and an "error" if it crashed or hung. False if it could not
 * be run at all. */
bool cx_prober_ask(cx_prober *prober, const char *topic, const char *file, const char *found_as,
                   const char *machine, cx_record *answer);

cx_question cx_question_about(const cx_prober *prober, const char *subject);
void cx_question_depends_on(cx_question *question, const char *path);
/* The same for a file that only the answer can name. */
void cx_answer_depends_on(cx_arena *arena, cx_record *answer, const char *path);
/* False once one of those files has changed, or an error has grown old. */
bool cx_answer_still_holds(cx_arena *arena, const cx_record *answer);

/* Leaves `answer` empty if the cache has none, or only an error that is to be tried again. */
bool cx_prober_recall(cx_prober *prober, cx_question question, bool retry_errors,
                      cx_record *answer);
void cx_prober_remember(cx_prober *prober, cx_question question, cx_record answer);
void cx_prober_forget(cx_prober *prober, cx_question question);

#endif
