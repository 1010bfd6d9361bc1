#include "loader/binary.h"

#include <string.h>

#include "base/path.h"

#if defined(__x86_64__)
#define OWN_ARCHITECTURE "x86-64"
#elif defined(__aarch64__)
#define OWN_ARCHITECTURE "arm64"
#elif defined(__powerpc64__)
#define OWN_ARCHITECTURE "ppc64le"
#else
#define OWN_ARCHITECTURE "an architecture without cuDNN"
#endif

cx_status cx_binary_truncated(cx_buffer file) {
  return cx_fail(CX_FAILED, "it is truncated: it ends after %zu bytes", file.size);
}

const char *cx_binary_text(cx_arena *arena, cx_buffer file, uint64_t offset) {
  if (offset >= file.size) return NULL;
  const char *text = (const char *)file.data + offset;
  size_t room = file.size - offset;
  const char *end = memchr(text, 0, room < CX_MAX_NAME_BYTES ? room : CX_MAX_NAME_BYTES);
  return end ? cx_copy_text(arena, text, (size_t)(end - text)) : NULL;
}

static bool has_at(cx_buffer file, size_t offset, const char *text) {
  return cx_binary_holds(file, offset, strlen(text)) &&
         memcmp(file.data + offset, text, strlen(text)) == 0;
}

cx_status cx_binary_parse(cx_arena *arena, cx_buffer file, cx_binary *binary) {
  enum { SAMPLE_BYTES = 512 };
  *binary = (cx_binary){.architecture = "an unknown architecture"};
  if (file.size == 0) return cx_fail(CX_FAILED, "it is empty");
  if (has_at(file, 0, "\177ELF")) return cx_elf_parse(arena, file, binary);
  if (has_at(file, 0, "MZ")) return cx_pe_parse(arena, file, binary);
  if (memchr(file.data, 0, file.size < SAMPLE_BYTES ? file.size : SAMPLE_BYTES))
    return cx_fail(CX_FAILED, "it is not a shared library");
  return cx_fail(CX_FAILED, "it is a text file, not a library");
}

static cx_status check_native(const cx_binary *binary) {
  if (binary->windows != CX_WINDOWS)
    return cx_fail(CX_FAILED, "it is a library for %s", binary->windows ? "Windows" : "Linux");
  if (strcmp(binary->architecture, OWN_ARCHITECTURE) == 0) return CX_OK;
  return cx_fail(CX_FAILED, "it is built for another architecture: %s, not " OWN_ARCHITECTURE,
                 binary->architecture);
}

cx_status cx_binary_read(cx_arena *arena, const char *path, cx_binary *binary) {
  *binary = (cx_binary){0};
  cx_file_kind kind = cx_kind_of_file(path);
  if (kind == CX_DANGLING_LINK) return cx_fail(CX_FAILED, "it is a dangling link");
  if (kind == CX_FOLDER || kind == CX_SPECIAL_FILE)
    return cx_fail(CX_FAILED, "it is not a regular file");
  cx_buffer file;
  if (cx_file_map(path, &file) != CX_OK) {
    binary->unreadable = kind == CX_FILE;
    return cx_fail(CX_FAILED, "it cannot be read: %s", cx_message());
  }
  cx_status status = cx_binary_parse(arena, file, binary);
  cx_file_unmap(&file);
  CX_TRY(status);
  binary->foreign = check_native(binary) != CX_OK;
  return binary->foreign ? CX_FAILED : CX_OK;
}

/* A name inside a path is a dependency, which the system loader finds without us. */
static bool is_inside_path(cx_buffer file, size_t offset) {
  return offset >= strlen("/lib") && has_at(file, offset - strlen("/lib"), "/lib");
}

cx_strings cx_binary_named_parts(cx_arena *arena, cx_buffer file) {
  enum { MAX_PARTS = 64, MAX_PART_LETTERS = 64 };
  static const char stem[] = "cudnn_";
  cx_strings parts = {0};
  for (size_t at = 0; at < file.size && parts.count < MAX_PARTS; at++) {
    const unsigned char *next = memchr(file.data + at, stem[0], file.size - at);
    if (!next) break;
    at = (size_t)(next - file.data);
    if (!has_at(file, at, stem) || is_inside_path(file, at)) continue;
    size_t start = at + strlen(stem), end = start;
    while (end < file.size && end - start < MAX_PART_LETTERS &&
           (file.data[end] == '_' || (file.data[end] >= 'a' && file.data[end] <= 'z')))
      end++;
    if (end == start || !(has_at(file, end, ".so") || has_at(file, end, "64_"))) continue;
    const char *part = cx_copy_text(arena, (const char *)file.data + start, end - start);
    if (!cx_strings_have(&parts, part)) cx_strings_add(arena, &parts, part);
  }
  return parts;
}
