#include "loader/search/version.h"

#include <string.h>

#include "base/path.h"

static bool is_digit(char character) {
  return character >= '0' && character <= '9';
}

/* Stops before a number that is too long to be a major, minor or patch number. */
static cx_version take_version(const char **text) {
  enum { MAX_DIGITS = 2 };
  cx_version version = {0};
  for (const char *at = *text; version.known < CX_VERSION_FIELDS; at++) {
    size_t digits = strspn(at, "0123456789");
    if (digits == 0 || digits > MAX_DIGITS) break;
    int *number = &version.number[version.known++];
    while (is_digit(*at)) *number = *number * 10 + (*at++ - '0');
    *text = at;
    if (*at != '.') break;
  }
  return version;
}

cx_version cx_version_parse(const char *text) {
  return take_version(&text);
}

const char *cx_version_text(cx_arena *arena, cx_version version) {
  const char *text = "";
  for (int i = 0; i < version.known; i++)
    text = cx_format(arena, "%s%s%d", text, i ? "." : "", version.number[i]);
  return text;
}

int cx_version_compare(cx_version a, cx_version b) {
  for (int i = 0; i < a.known && i < b.known; i++)
    if (a.number[i] != b.number[i]) return a.number[i] < b.number[i] ? -1 : 1;
  return 0;
}

static bool take(const char **text, const char *one_of) {
  bool found = **text && strchr(one_of, **text);
  *text += found;
  return found;
}

static void skip_spaces(const char **text) {
  *text += strspn(*text, " \t");
}

static bool take_rule(const char **text, cx_version_rules *rules) {
  if (rules->count == CX_MAX_VERSION_RULES) return false;
  skip_spaces(text);
  bool other = take(text, "!"), lower = !other && take(text, "<");
  bool higher = !other && !lower && take(text, ">"), equal = take(text, "=");
  if (other && !equal) return false;
  if (!other && !lower && !higher) take(text, "=");
  skip_spaces(text);
  take(text, "vVrR");
  cx_version version = take_version(text);
  while (**text == '.') {
    ++*text;
    if (!take(text, "xX*")) return false;
  }
  skip_spaces(text);
  int i = rules->count++;
  rules->at[i].lower = other || lower;
  rules->at[i].higher = other || higher;
  rules->at[i].equal = !other && (equal || (!lower && !higher));
  rules->at[i].version = version;
  return version.known > 0;
}

bool cx_version_rules_parse(const char *text, cx_version_rules *rules) {
  rules->count = 0;
  do {
    if (!take_rule(&text, rules)) return false;
  } while (take(&text, ","));
  return *text == '\0';
}

bool cx_version_rules_allow(const cx_version_rules *rules, cx_version version) {
  for (int i = 0; i < rules->count; i++) {
    int order = cx_version_compare(version, rules->at[i].version);
    bool undecided = order == 0 && version.known < rules->at[i].version.known;
    bool holds =
        order < 0 ? rules->at[i].lower : (order > 0 ? rules->at[i].higher : rules->at[i].equal);
    if (!holds && !undecided) return false;
  }
  return true;
}

/* What follows the stem: ".so.9.1.0" or "64_9.dll" ("64_120_0.dll" for NVRTC). Wheels put a hash
 * before the former. */
static bool parse_ending(const char *ending, bool unix_style, cx_version *version) {
  if (unix_style && *ending == '-') ending += 1 + strspn(ending + 1, "0123456789abcdef");
  const char *start = unix_style ? ".so" : "64_";
  if (!cx_starts_with(ending, start)) return false;
  ending += strlen(start);
  if (unix_style && !take(&ending, ".")) return *ending == '\0';
  *version = take_version(&ending);
  if (!unix_style) return strcmp(ending + strspn(ending, "0123456789_"), ".dll") == 0;
  return version->known > 0 && ending[strspn(ending, ".0123456789")] == '\0';
}

cx_file_name cx_file_name_parse(cx_arena *arena, const char *stem, const char *name) {
  if (CX_WINDOWS) name = cx_lower_case(arena, name);
  bool unix_style = cx_starts_with(name, "lib");
  const char *rest = unix_style ? name + strlen("lib") : name;
  cx_file_name parsed = {.sublib = ""};
  if (!cx_starts_with(rest, stem)) return parsed;
  rest += strlen(stem);
  size_t sublib_length = take(&rest, "_") ? strspn(rest, "abcdefghijklmnopqrstuvwxyz_") : 0;
  if (!parse_ending(rest + sublib_length, unix_style, &parsed.version))
    return (cx_file_name){.sublib = ""};
  parsed.role = sublib_length ? CX_SUBLIB_FILE : CX_MAIN_FILE;
  if (sublib_length) parsed.sublib = cx_copy_text(arena, rest, sublib_length);
  return parsed;
}
