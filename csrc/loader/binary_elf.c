/* ELF, as the system loader reads it: by segments. */
#include "loader/binary.h"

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

cx_status cx_elf_parse(cx_arena *arena, cx_buffer file, cx_binary *binary) {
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
