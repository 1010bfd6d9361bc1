/* Splitting PTX into tokens, and reading them. */
#include "parser.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool in_word(char letter) {
  return isalnum((unsigned char)letter) || (letter && strchr("_$%.", letter));
}

static const char *after(const char *text, const char *closing) {
  const char *found = strstr(text, closing);
  return found ? found + strlen(closing) : text + strlen(text);
}

/* The end of the token, comment or space that starts here. */
static const char *end_of(const char *text) {
  if (text[0] == '/' && text[1] == '/') return text + strcspn(text, "\n");
  if (text[0] == '/' && text[1] == '*') return after(text + 2, "*/");
  if (text[0] == '"') return after(text + 1, "\"");
  if (!in_word(*text)) return text + 1;
  while (in_word(*text) || (text[0] == ':' && text[1] == ':')) text += *text == ':' ? 2 : 1;
  return text;
}

void ptx_tokenize(parser *p, const char *text) {
  char *words = ptx_allocate(&p->module->chunks, 2 * strlen(text) + 1);
  token *tokens = NULL;
  int count = 0, line = 1;
  while (*text) {
    const char *end = end_of(text);
    size_t length = (size_t)(end - text);
    if (!isspace((unsigned char)*text) && !(*text == '/' && length > 1)) {
      *APPEND(&p->scratch, tokens, count) = (token){memcpy(words, text, length), line};
      words += length + 1;
    }
    for (; text < end; text++) line += *text == '\n';
  }
  *APPEND(&p->scratch, tokens, count) = (token){"", line};
  p->at = tokens;
}

void ptx_reject(parser *p, const char *format, ...) {
  int used = snprintf(p->why, PTX_MESSAGE, "line %d of the PTX: ", p->at->line);
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(p->why + used, (size_t)(PTX_MESSAGE - used), format, arguments);
  va_end(arguments);
  longjmp(p->failure, 1);
}

bool ptx_sees(const parser *p, const char *text) {
  return !strcmp(p->at->text, text);
}

const char *ptx_take(parser *p) {
  if (ptx_sees(p, "")) ptx_reject(p, "the text ends too soon");
  return p->at++->text;
}

bool ptx_accept(parser *p, const char *text) {
  return ptx_sees(p, text) && ptx_take(p);
}

void ptx_expect(parser *p, const char *text) {
  if (!ptx_accept(p, text)) ptx_reject(p, "expected '%s', not '%s'", text, p->at->text);
}

void ptx_skip_line(parser *p) {
  int line = p->at[-1].line;
  while (p->at->line == line && !ptx_sees(p, "")) p->at++;
}

bool ptx_sees_number(const parser *p) {
  return isdigit((unsigned char)*p->at->text) || ptx_sees(p, "-");
}

/* The bits of a literal, as an operand of the type. */
uint64_t ptx_number(parser *p, ptx_type type) {
  bool negative = ptx_accept(p, "-");
  const char *text = ptx_take(p);
  int prefix = text[0] == '0' ? tolower((unsigned char)text[1]) : 0;
  bool is_floating = prefix == 'f' || prefix == 'd';
  char *end = NULL;
  uint64_t bits = is_floating ? strtoull(text + 2, &end, 16) : strtoull(text, &end, 0);
  if (end == text || end[*end == 'U']) ptx_reject(p, "'%s' is not a known form of number", text);
  if (!is_floating) return negative ? 0 - bits : bits;
  if (negative) bits ^= 1ULL << (prefix == 'f' ? 31 : 63);
  if (prefix == 'd' && type.family == F32) return f32_bits((float)as_f64(bits));
  return prefix == 'f' && type.family == F64 ? f64_bits(as_f32(bits)) : bits;
}

uint64_t ptx_integer(parser *p) {
  return ptx_number(p, (ptx_type){UNSIGNED, 64});
}

bool ptx_type_named(const char *name, ptx_type *type) {
  static const struct {
    const char *name;
    ptx_type type;
  } types[] = {
      {"b8", {UNSIGNED, 8}},   {"b16", {UNSIGNED, 16}},  {"b32", {UNSIGNED, 32}},
      {"b64", {UNSIGNED, 64}}, {"u8", {UNSIGNED, 8}},    {"u16", {UNSIGNED, 16}},
      {"u32", {UNSIGNED, 32}}, {"u64", {UNSIGNED, 64}},  {"s8", {SIGNED, 8}},
      {"s16", {SIGNED, 16}},   {"s32", {SIGNED, 32}},    {"s64", {SIGNED, 64}},
      {"f16", {F16, 16}},      {"f16x2", {F16X2, 32}},   {"f32", {F32, 32}},
      {"f64", {F64, 64}},      {"pred", {PREDICATE, 1}},
  };
  for (int i = 0; i < COUNT_OF(types); i++) {
    if (strcmp(name, types[i].name) != 0) continue;
    *type = types[i].type;
    return true;
  }
  return false;
}
