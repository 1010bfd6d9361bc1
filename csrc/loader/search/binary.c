#include "loader/search/binary.h"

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

static bool cx_binary_holds(cx_buffer file, uint64_t offset, uint64_t bytes) {
  return offset <= file.size && bytes <= file.size - offset;
}

/* A little-endian number; 0 outside the file. */
static uint64_t cx_binary_number(cx_buffer file, uint64_t offset, int bytes) {
  uint64_t value = 0;
  if (!cx_binary_holds(file, offset, (uint64_t)bytes)) return 0;
  while (bytes--) value = value << 8 | file.data[offset + (uint64_t)bytes];
  return value;
}

static cx_status cx_binary_truncated(cx_buffer file) {
  return cx_fail(CX_FAILED, "it is truncated: it ends after %zu bytes", file.size);
}

/* NULL unless a whole, short string is there. */
static const char *cx_binary_text(cx_arena *arena, cx_buffer file, uint64_t offset) {
  if (offset >= file.size) return NULL;
  const char *text = (const char *)file.data + offset;
  size_t room = file.size - offset;
  const char *end = memchr(text, 0, room < CX_MAX_NAME_BYTES ? room : CX_MAX_NAME_BYTES);
  return end ? cx_copy_text(arena, text, (size_t)(end - text)) : NULL;
}

/* ELF, as the system loader reads it: by segments. */

/* Offsets in the 64-bit format. */
enum { CLASS = 4, ORDER = 5, TYPE = 16, MACHINE = 18, SEGMENTS = 32, SECTIONS = 40 };
enum { SEGMENT_COUNT = 56, SECTION_COUNT = 60, HEADER_BYTES = 64 };
enum { SEGMENT_OFFSET = 8, SEGMENT_ADDRESS = 16, SEGMENT_FILE_BYTES = 32 };
enum { SEGMENT_BYTES = 56, SECTION_BYTES = 64, ENTRY_BYTES = 16 };

enum { CLASS_64 = 2, LITTLE_ENDIAN_ORDER = 1, SHARED_OBJECT = 3 };
enum { LOADED_SEGMENT = 1, DYNAMIC_SEGMENT = 2 };
enum {
  TAG_END = 0,
  TAG_NEEDED = 1,
  TAG_STRINGS = 5,
  TAG_SONAME = 14,
  TAG_RPATH = 15,
  TAG_RUNPATH = 29
};

typedef struct {
  uint64_t type, offset, address, bytes;
} segment;

static uint64_t segment_count(cx_buffer file) {
  return cx_binary_number(file, SEGMENT_COUNT, 2);
}

static segment segment_at(cx_buffer file, uint64_t index) {
  uint64_t at = cx_binary_number(file, SEGMENTS, 8) + index * SEGMENT_BYTES;
  return (segment){cx_binary_number(file, at, 4), cx_binary_number(file, at + SEGMENT_OFFSET, 8),
                   cx_binary_number(file, at + SEGMENT_ADDRESS, 8),
                   cx_binary_number(file, at + SEGMENT_FILE_BYTES, 8)};
}

/* The end of the file if nothing is loaded at the address. */
static uint64_t offset_of(cx_buffer file, uint64_t address) {
  for (uint64_t i = 0; i < segment_count(file); i++) {
    segment part = segment_at(file, i);
    if (part.type == LOADED_SEGMENT && address >= part.address &&
        address - part.address < part.bytes)
      return part.offset + (address - part.address);
  }
  return file.size;
}

static const char *architecture_of(uint64_t machine) {
  enum { PPC64 = 21, X86_64 = 62, ARM64 = 183 };
  if (machine == X86_64) return "x86-64";
  if (machine == ARM64) return "arm64";
  return machine == PPC64 ? "ppc64le" : "an unknown one";
}

static cx_status read_names(cx_arena *arena, cx_buffer file, segment dynamic, cx_binary *binary) {
  uint64_t end = dynamic.offset, strings = 0;
  for (; end - dynamic.offset + ENTRY_BYTES <= dynamic.bytes; end += ENTRY_BYTES) {
    uint64_t tag = cx_binary_number(file, end, 8);
    if (tag == TAG_END) break;
    if (tag == TAG_STRINGS) strings = cx_binary_number(file, end + 8, 8);
  }
  strings = offset_of(file, strings);
  int names = 0;
  for (uint64_t at = dynamic.offset; at < end && names < CX_MAX_NEEDED; at += ENTRY_BYTES) {
    uint64_t tag = cx_binary_number(file, at, 8);
    if (tag != TAG_NEEDED && tag != TAG_SONAME && tag != TAG_RPATH && tag != TAG_RUNPATH) continue;
    const char *name = cx_binary_text(arena, file, strings + cx_binary_number(file, at + 8, 8));
    if (!name) return cx_fail(CX_FAILED, "it is damaged: a name lies outside the file");
    names++;
    if (tag == TAG_SONAME) binary->own_name = name;
    if (tag == TAG_RPATH) binary->rpath = name;
    if (tag == TAG_RUNPATH) binary->runpath = name;
    if (tag == TAG_NEEDED) cx_strings_add(arena, &binary->needed, name);
  }
  return CX_OK;
}

static cx_status cx_elf_parse(cx_arena *arena, cx_buffer file, cx_binary *binary) {
  if (file.size < HEADER_BYTES) return cx_binary_truncated(file);
  if (file.data[CLASS] != CLASS_64 || file.data[ORDER] != LITTLE_ENDIAN_ORDER) {
    binary->architecture = file.data[CLASS] != CLASS_64 ? "a 32-bit one" : "a big-endian one";
    return CX_OK;
  }
  binary->architecture = architecture_of(cx_binary_number(file, MACHINE, 2));
  if (!cx_binary_holds(file, cx_binary_number(file, SEGMENTS, 8),
                       segment_count(file) * SEGMENT_BYTES) ||
      !cx_binary_holds(file, cx_binary_number(file, SECTIONS, 8),
                       cx_binary_number(file, SECTION_COUNT, 2) * SECTION_BYTES))
    return cx_binary_truncated(file);
  segment dynamic = {0};
  for (uint64_t i = 0; i < segment_count(file); i++) {
    segment part = segment_at(file, i);
    if (part.bytes && !cx_binary_holds(file, part.offset, part.bytes))
      return cx_binary_truncated(file);
    if (part.type == DYNAMIC_SEGMENT) dynamic = part;
  }
  if (cx_binary_number(file, TYPE, 2) != SHARED_OBJECT || !dynamic.bytes)
    return cx_fail(CX_FAILED, "it is not a shared library");
  return read_names(arena, file, dynamic, binary);
}

/* PE, the format of Windows DLLs. */

/* Offsets: of the header's own offset, within that header, and within each section's. */
enum { HEADER_POINTER = 0x3c };
enum { PE_MACHINE = 4, PE_SECTION_COUNT = 6, OPTIONS_BYTES = 20, FLAGS = 22, OPTIONS = 24 };
enum { EXPORTS = OPTIONS + 112, IMPORTS = OPTIONS + 120 };
enum { SECTION_ADDRESS = 12, SECTION_FILE_BYTES = 16, SECTION_OFFSET = 20, PE_SECTION_BYTES = 40 };
enum { TABLE_NAME = 12, IMPORT_BYTES = 20 };

enum { SIGNATURE = 0x4550, IS_DLL = 0x2000, MAX_SECTIONS = 96 };

typedef struct {
  cx_buffer file;
  uint64_t header, sections, section_count;
} image;

static uint64_t section_field(const image *dll, uint64_t index, uint64_t field) {
  return cx_binary_number(dll->file, dll->sections + index * PE_SECTION_BYTES + field, 4);
}

/* Follows the address stored at an offset. The end of the file if no section holds it. */
static uint64_t follow(const image *dll, uint64_t at) {
  uint64_t address = cx_binary_number(dll->file, at, 4);
  for (uint64_t i = 0; address && i < dll->section_count; i++) {
    uint64_t start = section_field(dll, i, SECTION_ADDRESS);
    if (address >= start && address - start < section_field(dll, i, SECTION_FILE_BYTES))
      return section_field(dll, i, SECTION_OFFSET) + (address - start);
  }
  return dll->file.size;
}

static const char *table_name(cx_arena *arena, const image *dll, uint64_t table) {
  return cx_binary_text(arena, dll->file, follow(dll, table + TABLE_NAME));
}

static bool is_whole(const image *dll) {
  if (!cx_binary_holds(dll->file, dll->sections, dll->section_count * PE_SECTION_BYTES))
    return false;
  for (uint64_t i = 0; i < dll->section_count; i++)
    if (!cx_binary_holds(dll->file, section_field(dll, i, SECTION_OFFSET),
                         section_field(dll, i, SECTION_FILE_BYTES)))
      return false;
  return true;
}

static cx_status cx_pe_parse(cx_arena *arena, cx_buffer file, cx_binary *binary) {
  enum { X86_64 = 0x8664, ARM64 = 0xaa64 };
  image dll = {.file = file, .header = cx_binary_number(file, HEADER_POINTER, 4)};
  if (!dll.header || !cx_binary_holds(file, dll.header, OPTIONS)) return cx_binary_truncated(file);
  dll.section_count = cx_binary_number(file, dll.header + PE_SECTION_COUNT, 2);
  dll.sections = dll.header + OPTIONS + cx_binary_number(file, dll.header + OPTIONS_BYTES, 2);
  if (cx_binary_number(file, dll.header, 4) != SIGNATURE || dll.section_count > MAX_SECTIONS ||
      !(cx_binary_number(file, dll.header + FLAGS, 2) & IS_DLL))
    return cx_fail(CX_FAILED, "it is not a shared library");
  if (!is_whole(&dll)) return cx_binary_truncated(file);

  binary->windows = true;
  uint64_t machine = cx_binary_number(file, dll.header + PE_MACHINE, 2);
  if (machine != X86_64 && machine != ARM64) {
    binary->architecture = "a 32-bit one";
    return CX_OK;
  }
  binary->architecture = machine == X86_64 ? "x86-64" : "arm64";
  binary->own_name = table_name(arena, &dll, follow(&dll, dll.header + EXPORTS));
  uint64_t imports = follow(&dll, dll.header + IMPORTS);
  for (uint64_t i = 0; i < CX_MAX_NEEDED; i++) {
    const char *name = table_name(arena, &dll, imports + i * IMPORT_BYTES);
    if (!name) break;
    cx_strings_add(arena, &binary->needed, name);
  }
  return CX_OK;
}

bool cx_binary_has_at(cx_buffer file, size_t offset, const char *text) {
  return cx_binary_holds(file, offset, strlen(text)) &&
         memcmp(file.data + offset, text, strlen(text)) == 0;
}

cx_status cx_binary_parse(cx_arena *arena, cx_buffer file, cx_binary *binary) {
  enum { SAMPLE_BYTES = 512 };
  *binary = (cx_binary){.architecture = "an unknown architecture"};
  if (file.size == 0) return cx_fail(CX_FAILED, "it is empty");
  if (cx_binary_has_at(file, 0, "\177ELF")) return cx_elf_parse(arena, file, binary);
  if (cx_binary_has_at(file, 0, "MZ")) return cx_pe_parse(arena, file, binary);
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
