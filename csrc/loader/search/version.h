/* Version numbers: a library's own, those in file names, and those that a user asks for. */
#ifndef CX_LOADER_VERSION_H
#define CX_LOADER_VERSION_H

#include <stdbool.h>
#include <stddef.h>

#include "base/arena.h"

enum { CX_MAJOR, CX_MINOR, CX_PATCH, CX_VERSION_FIELDS, CX_MAX_VERSION_RULES = 16 };

typedef struct {
  int known; /* how many of the numbers: 1 for "8", 3 for "8.9.7" */
  int number[CX_VERSION_FIELDS];
} cx_version;

/* All must hold; with none, every version passes. */
typedef struct {
  int count;
  struct {
    bool lower, equal, higher;
    cx_version version;
  } at[CX_MAX_VERSION_RULES];
} cx_version_rules;

typedef enum { CX_OTHER_FILE, CX_MAIN_FILE, CX_SUBLIB_FILE } cx_file_role;

typedef struct {
  cx_file_role role;
  const char *sublib; /* "ops_infer" */
  cx_version version;
} cx_file_name;

/* The numbers that a text starts with. */
cx_version cx_version_parse(const char *text);
const char *cx_version_text(cx_arena *arena, cx_version version);
/* By the numbers that both have, so that 8 equals 8.9.7. */
int cx_version_compare(cx_version a, cx_version b);

/* "8", "8.x", "v8", "R5", ">=7.6,<9". False if the text is none of those. */
bool cx_version_rules_parse(const char *text, cx_version_rules *rules);
bool cx_version_rules_allow(const cx_version_rules *rules, cx_version version);

/* What a name such as libcudnn_ops.so.9.1.0 or cudnn64_7.dll claims, for the stem "cudnn". */
cx_file_name cx_file_name_parse(cx_arena *arena, const char *stem, const char *name);

#endif
