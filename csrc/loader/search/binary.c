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

static bool holds(cx_buffer file, uint64_t offset, uint64_t bytes) {
  return offset <= file.size && bytes <= file.size - offset;
}

/* A little-endian number; 0 outside the file. */
static uint64_t number_at(cx_buffer file, uint64_t offset, int bytes) {
  uint64_t value = 0;
  if (!holds(file, offset, (uint64_t)bytes)) return 0;
  while (bytes--) value = value << 8 | file.data[offset + (uint64_t)bytes];
  return value;
}

static cx_status truncated(cx_buffer file) {
  return cx_fail(CX_FAILED, "it is truncated: it ends after %zu bytes", file.size);
}

/* NULL unless a whole, short string is there. */
static const char *text_at(cx_arena *arena, cx_buffer file, uint64_t offset) {
  if (offset >= file.size) return NULL;
  const char *text = (const char *)file.data + offset;
  size_t room = file.size - offset;
  const char *end = memchr(text, 0, room < CX_MAX_NAME_BYTES ? room : CX_MAX_NAME_BYTES);
  return end ? cx_copy_text(arena, text, (size_t)(end - text)) : NULL;
}

/* ELF, as the system loader reads it: by segments. */

/* Offsets in the 64-bit format. */
enum { EI_CLASS = 4, EI_DATA = 5, E_TYPE = 16, E_MACHINE = 18, E_PHOFF = 32, E_SHOFF = 40 };
enum { E_PHNUM = 56, E_SHNUM = 60, EHDR_BYTES = 64 };
enum { P_OFFSET = 8, P_VADDR = 16, P_FILESZ = 32 };
enum { PHDR_BYTES = 56, SHDR_BYTES = 64, DYN_BYTES = 16 };

enum { ELFCLASS64 = 2, ELFDATA2LSB = 1, ET_DYN = 3 };
enum { PT_LOAD = 1, PT_DYNAMIC = 2 };
enum { DT_NULL = 0, DT_NEEDED = 1, DT_STRTAB = 5, DT_SONAME = 14, DT_RPATH = 15, DT_RUNPATH = 29 };

typedef struct {
  uint64_t type, offset, address, bytes;
} segment;

static uint64_t segment_count(cx_buffer file) {
  return number_at(file, E_PHNUM, 2);
}

static segment segment_at(cx_buffer file, uint64_t index) {
  uint64_t at = number_at(file, E_PHOFF, 8) + index * PHDR_BYTES;
  return (segment){number_at(file, at, 4), number_at(file, at + P_OFFSET, 8),
                   number_at(file, at + P_VADDR, 8), number_at(file, at + P_FILESZ, 8)};
}

/* The end of the file if nothing is loaded at the address. */
static uint64_t offset_of(cx_buffer file, uint64_t address) {
  for (uint64_t i = 0; i < segment_count(file); i++) {
    segment header = segment_at(file, i);
    if (header.type == PT_LOAD && address >= header.address &&
        address - header.address < header.bytes)
      return header.offset + (address - header.address);
  }
  return file.size;
}

static const char *architecture_of(uint64_t machine) {
  enum { EM_PPC64 = 21, EM_X86_64 = 62, EM_AARCH64 = 183 };
  if (machine == EM_X86_64) return "x86-64";
  if (machine == EM_AARCH64) return "arm64";
  return machine == EM_PPC64 ? "ppc64le" : "an unknown one";
}

static cx_status read_names(cx_arena *arena, cx_buffer file, segment dynamic, cx_binary *binary) {
  uint64_t end = dynamic.offset, strings = 0;
  for (; end - dynamic.offset + DYN_BYTES <= dynamic.bytes; end += DYN_BYTES) {
    uint64_t tag = number_at(file, end, 8);
    if (tag == DT_NULL) break;
    if (tag == DT_STRTAB) strings = number_at(file, end + 8, 8);
  }
  strings = offset_of(file, strings);
  int names = 0;
  for (uint64_t at = dynamic.offset; at < end && names < CX_MAX_NEEDED; at += DYN_BYTES) {
    uint64_t tag = number_at(file, at, 8);
    if (tag != DT_NEEDED && tag != DT_SONAME && tag != DT_RPATH && tag != DT_RUNPATH) continue;
    const char *name = text_at(arena, file, strings + number_at(file, at + 8, 8));
    if (!name) return cx_fail(CX_FAILED, "it is damaged: a name lies outside the file");
    names++;
    if (tag == DT_SONAME) binary->soname = name;
    if (tag == DT_RPATH) binary->rpath = name;
    if (tag == DT_RUNPATH) binary->runpath = name;
    if (tag == DT_NEEDED) cx_strings_add(arena, &binary->needed, name);
  }
  return CX_OK;
}

static cx_status parse_elf(cx_arena *arena, cx_buffer file, cx_binary *binary) {
  if (file.size < EHDR_BYTES) return truncated(file);
  if (file.data[EI_CLASS] != ELFCLASS64 || file.data[EI_DATA] != ELFDATA2LSB) {
    binary->architecture = file.data[EI_CLASS] != ELFCLASS64 ? "a 32-bit one" : "a big-endian one";
    return CX_OK;
  }
  binary->architecture = architecture_of(number_at(file, E_MACHINE, 2));
  if (!holds(file, number_at(file, E_PHOFF, 8), segment_count(file) * PHDR_BYTES) ||
      !holds(file, number_at(file, E_SHOFF, 8), number_at(file, E_SHNUM, 2) * SHDR_BYTES))
    return truncated(file);
  segment dynamic = {0};
  for (uint64_t i = 0; i < segment_count(file); i++) {
    segment header = segment_at(file, i);
    if (header.bytes && !holds(file, header.offset, header.bytes)) return truncated(file);
    if (header.type == PT_DYNAMIC) dynamic = header;
  }
  if (number_at(file, E_TYPE, 2) != ET_DYN || !dynamic.bytes)
    return cx_fail(CX_FAILED, "it is not a shared library");
  return read_names(arena, file, dynamic, binary);
}

/* PE, the format of Windows DLLs. */

/* Offsets: of the header's own offset, within that header, and within each section's. */
enum { E_LFANEW = 0x3c };
enum {
  PE_MACHINE = 4,
  PE_NUMBER_OF_SECTIONS = 6,
  PE_SIZE_OF_OPTIONAL_HEADER = 20,
  PE_CHARACTERISTICS = 22,
  PE_OPTIONAL_HEADER = 24
};
enum { PE_EXPORT_TABLE = PE_OPTIONAL_HEADER + 112, PE_IMPORT_TABLE = PE_OPTIONAL_HEADER + 120 };
enum {
  PE_VIRTUAL_ADDRESS = 12,
  PE_SIZE_OF_RAW_DATA = 16,
  PE_POINTER_TO_RAW_DATA = 20,
  IMAGE_SIZEOF_SECTION_HEADER = 40
};
enum { TABLE_NAME = 12, IMPORT_BYTES = 20 };

enum { IMAGE_NT_SIGNATURE = 0x4550, IMAGE_FILE_DLL = 0x2000, MAX_SECTIONS = 96 };

typedef struct {
  cx_buffer file;
  uint64_t header, sections, section_count;
} image;

static uint64_t section_field(const image *dll, uint64_t index, uint64_t field) {
  return number_at(dll->file, dll->sections + index * IMAGE_SIZEOF_SECTION_HEADER + field, 4);
}

/* Follows the address stored at an offset. The end of the file if no section holds it. */
static uint64_t follow(const image *dll, uint64_t at) {
  uint64_t address = number_at(dll->file, at, 4);
  for (uint64_t i = 0; address && i < dll->section_count; i++) {
    uint64_t start = section_field(dll, i, PE_VIRTUAL_ADDRESS);
    if (address >= start && address - start < section_field(dll, i, PE_SIZE_OF_RAW_DATA))
      return section_field(dll, i, PE_POINTER_TO_RAW_DATA) + (address - start);
  }
  return dll->file.size;
}

static const char *table_name(cx_arena *arena, const image *dll, uint64_t table) {
  return text_at(arena, dll->file, follow(dll, table + TABLE_NAME));
}

static bool is_whole(const image *dll) {
  if (!holds(dll->file, dll->sections, dll->section_count * IMAGE_SIZEOF_SECTION_HEADER))
    return false;
  for (uint64_t i = 0; i < dll->section_count; i++)
    if (!holds(dll->file, section_field(dll, i, PE_POINTER_TO_RAW_DATA),
               section_field(dll, i, PE_SIZE_OF_RAW_DATA)))
      return false;
  return true;
}

static cx_status parse_pe(cx_arena *arena, cx_buffer file, cx_binary *binary) {
  enum { IMAGE_FILE_MACHINE_AMD64 = 0x8664, IMAGE_FILE_MACHINE_ARM64 = 0xaa64 };
  image dll = {.file = file, .header = number_at(file, E_LFANEW, 4)};
  if (!dll.header || !holds(file, dll.header, PE_OPTIONAL_HEADER)) return truncated(file);
  dll.section_count = number_at(file, dll.header + PE_NUMBER_OF_SECTIONS, 2);
  dll.sections =
      dll.header + PE_OPTIONAL_HEADER + number_at(file, dll.header + PE_SIZE_OF_OPTIONAL_HEADER, 2);
  if (number_at(file, dll.header, 4) != IMAGE_NT_SIGNATURE || dll.section_count > MAX_SECTIONS ||
      !(number_at(file, dll.header + PE_CHARACTERISTICS, 2) & IMAGE_FILE_DLL))
    return cx_fail(CX_FAILED, "it is not a shared library");
  if (!is_whole(&dll)) return truncated(file);

  binary->windows = true;
  uint64_t machine = number_at(file, dll.header + PE_MACHINE, 2);
  if (machine != IMAGE_FILE_MACHINE_AMD64 && machine != IMAGE_FILE_MACHINE_ARM64) {
    binary->architecture = "a 32-bit one";
    return CX_OK;
  }
  binary->architecture = machine == IMAGE_FILE_MACHINE_AMD64 ? "x86-64" : "arm64";
  binary->soname = table_name(arena, &dll, follow(&dll, dll.header + PE_EXPORT_TABLE));
  uint64_t imports = follow(&dll, dll.header + PE_IMPORT_TABLE);
  for (uint64_t i = 0; i < CX_MAX_NEEDED; i++) {
    const char *name = table_name(arena, &dll, imports + i * IMPORT_BYTES);
    if (!name) break;
    cx_strings_add(arena, &binary->needed, name);
  }
  return CX_OK;
}

bool cx_binary_has_at(cx_buffer file, size_t offset, const char *text) {
  return holds(file, offset, strlen(text)) && memcmp(file.data + offset, text, strlen(text)) == 0;
}

cx_status cx_binary_parse(cx_arena *arena, cx_buffer file, cx_binary *binary) {
  enum { SAMPLE_BYTES = 512 };
  *binary = (cx_binary){.architecture = "an unknown architecture"};
  if (file.size == 0) return cx_fail(CX_FAILED, "it is empty");
  if (cx_binary_has_at(file, 0, "\177ELF")) return parse_elf(arena, file, binary);
  if (cx_binary_has_at(file, 0, "MZ")) return parse_pe(arena, file, binary);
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
