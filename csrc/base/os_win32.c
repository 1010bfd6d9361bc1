#ifdef _WIN32
#include "base/os_win32.h"

#include <psapi.h>
#include <string.h>
#include <time.h>
#include <wchar.h>

#include "base/os.h"
#include "base/path.h"

static CRITICAL_SECTION process_lock;
static SRWLOCK memory_lock = SRWLOCK_INIT;
static HMODULE own_module;

/* Pinned, because the libraries that we load outlive any one Lua state. */
__attribute__((constructor)) static void start(void) {
  InitializeCriticalSection(&process_lock);
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     (const wchar_t *)&own_module, &own_module);
}

const wchar_t *cx_wide(cx_arena *arena, const char *text) {
  int count = MultiByteToWideChar(CP_UTF8, 0, text, -1, NULL, 0);
  wchar_t *wide = cx_arena_take(arena, ((size_t)count + 1) * sizeof *wide);
  if (wide) MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, count);
  return wide ? wide : L"";
}

const char *cx_narrow_text(cx_arena *arena, const wchar_t *text) {
  int bytes = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
  char *narrow = cx_arena_take(arena, (size_t)bytes + 1);
  if (narrow) WideCharToMultiByte(CP_UTF8, 0, text, -1, narrow, bytes, NULL, NULL);
  return narrow ? narrow : "";
}

const wchar_t *cx_wide_path(cx_arena *arena, const char *path) {
  enum { LONGEST_PLAIN_FOLDER = MAX_PATH - 13 };
  const wchar_t *given = cx_wide(arena, path);
  DWORD room = GetFullPathNameW(given, 0, NULL, NULL);
  wchar_t *full = room ? cx_arena_take(arena, room * sizeof *full) : NULL;
  if (!full || GetFullPathNameW(given, room, full, NULL) >= room) return given;
  if (wcslen(full) <= LONGEST_PLAIN_FOLDER || wcsncmp(full, L"\\\\?\\", 4) == 0) return full;
  const char *text = cx_narrow_text(arena, full);
  bool network = cx_starts_with(text, "\\\\");
  return cx_wide(arena, cx_format(arena, "\\\\?\\%s%s", network ? "UNC" : "", text + network));
}

const char *cx_narrow_path(cx_arena *arena, const wchar_t *path) {
  static const char local[] = "\\\\?\\", network[] = "\\\\?\\UNC\\";
  const char *text = cx_narrow_text(arena, path);
  if (cx_starts_with(text, network)) return cx_format(arena, "\\\\%s", text + strlen(network));
  return cx_starts_with(text, local) ? text + strlen(local) : text;
}

cx_status cx_windows_failure(DWORD error) {
  wchar_t words[256] = L"";
  DWORD length = FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, NULL,
                                error, 0, words, CX_COUNT(words), NULL);
  while (length && wcschr(L" .\r\n", words[length - 1])) words[--length] = L'\0';
  cx_arena arena = {0};
  cx_set_message("%s (error %lu)", cx_narrow_text(&arena, words), error);
  cx_arena_release(&arena);
  return CX_FAILED;
}

/* The default search would include the current folder, for the DLL and for what it needs. */
cx_status cx_library_open(const char *path, cx_library **library) {
  cx_arena arena = {0};
  bool bare = cx_path_name(path) == path;
  const wchar_t *wide = bare ? cx_wide(&arena, path) : cx_wide_path(&arena, path);
  DWORD search = LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | (bare ? 0 : LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR);
  DWORD dialogs = 0;
  SetThreadErrorMode(SEM_FAILCRITICALERRORS | SEM_NOOPENFILEERRORBOX, &dialogs);
  *library = (cx_library *)LoadLibraryExW(wide, NULL, search);
  DWORD error = GetLastError();
  SetThreadErrorMode(dialogs, NULL);
  cx_arena_release(&arena);
  return *library ? CX_OK : cx_windows_failure(error);
}

typedef struct {
  HMODULE at[1024];
  DWORD count;
} module_list;

static void list_modules(module_list *modules) {
  DWORD bytes = 0;
  K32EnumProcessModules(GetCurrentProcess(), modules->at, sizeof modules->at, &bytes);
  modules->count = (bytes < sizeof modules->at ? bytes : sizeof modules->at) / sizeof(HMODULE);
}

cx_function cx_library_function(cx_library *library, const char *name) {
  if (library) return (cx_function)GetProcAddress((HMODULE)library, name);
  module_list modules;
  list_modules(&modules);
  FARPROC function = NULL;
  for (DWORD i = 0; i < modules.count && !function; i++)
    function = GetProcAddress(modules.at[i], name);
  return (cx_function)function;
}

static const char *file_of(cx_arena *arena, HMODULE module) {
  wchar_t path[CX_MAX_WIDE_PATH];
  return GetModuleFileNameW(module, path, CX_COUNT(path)) ? cx_narrow_path(arena, path) : NULL;
}

cx_strings cx_mapped_files(cx_arena *arena) {
  module_list modules;
  cx_strings files = {0};
  list_modules(&modules);
  for (DWORD i = 0; i < modules.count; i++) {
    const char *file = file_of(arena, modules.at[i]);
    if (file) cx_strings_add(arena, &files, file);
  }
  return files;
}

const char *cx_own_file(cx_arena *arena) {
  return file_of(arena, own_module);
}

void cx_process_lock(void) {
  EnterCriticalSection(&process_lock);
}

void cx_process_unlock(void) {
  LeaveCriticalSection(&process_lock);
}

void cx_memory_lock(void) {
  AcquireSRWLockExclusive(&memory_lock);
}

void cx_memory_unlock(void) {
  ReleaseSRWLockExclusive(&memory_lock);
}

double cx_seconds(void) {
  LARGE_INTEGER ticks, rate;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&rate);
  return (double)ticks.QuadPart / (double)rate.QuadPart;
}

unsigned cx_fork_count(void) {
  return 0;
}

const char *cx_environment(cx_arena *arena, const char *name) {
  const wchar_t *wide = cx_wide(arena, name);
  DWORD room = GetEnvironmentVariableW(wide, NULL, 0);
  wchar_t *value = room ? cx_arena_take(arena, room * sizeof *value) : NULL;
  if (!value || GetEnvironmentVariableW(wide, value, room) >= room) return NULL;
  return cx_narrow_text(arena, value);
}

cx_strings cx_environment_from(cx_arena *arena, const char *prefix) {
  cx_strings found = {0};
  const wchar_t *wide = cx_wide(arena, prefix);
  wchar_t *block = GetEnvironmentStringsW();
  for (const wchar_t *entry = block; entry && *entry; entry += wcslen(entry) + 1)
    if (_wcsnicmp(entry, wide, wcslen(wide)) == 0)
      cx_strings_add(arena, &found, cx_narrow_text(arena, entry));
  if (block) FreeEnvironmentStringsW(block);
  return found;
}

/* The time of the last start is coarse, because the two clocks drift apart. */
const char *cx_boot_mark(cx_arena *arena) {
  enum { STEP_SECONDS = 60 };
  const char *host = cx_environment(arena, "COMPUTERNAME");
  long long started = (long long)time(NULL) - (long long)(GetTickCount64() / 1000);
  return cx_format(arena, "%s %lld", host ? host : "", started / STEP_SECONDS);
}

bool cx_output_is_terminal(void) {
  HANDLE output = GetStdHandle(STD_OUTPUT_HANDLE);
  DWORD mode;
  return GetConsoleMode(output, &mode) &&
         SetConsoleMode(output, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}
#endif
