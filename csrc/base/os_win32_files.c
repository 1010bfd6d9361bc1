#ifdef _WIN32
#include "base/os_win32.h"

#include <aclapi.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/os.h"
#include "base/os_files.h"
#include "base/path.h"

enum { SHARE_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE };

struct cx_file_lock {
  HANDLE handle;
};

/* NULL on failure, with the reason in GetLastError. */
static HANDLE open_path(const char *path, DWORD access, DWORD sharing, DWORD creation,
                        DWORD flags) {
  cx_arena arena = {0};
  HANDLE file =
      CreateFileW(cx_wide_path(&arena, path), access, sharing, NULL, creation, flags, NULL);
  DWORD error = GetLastError();
  cx_arena_release(&arena);
  SetLastError(error);
  return file == INVALID_HANDLE_VALUE ? NULL : file;
}

/* A file or a folder, through any links. */
static HANDLE open_existing(const char *path, DWORD access) {
  return open_path(path, access, SHARE_ALL, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
}

static cx_file_kind kind_of_handle(HANDLE file) {
  BY_HANDLE_FILE_INFORMATION facts;
  if (GetFileType(file) != FILE_TYPE_DISK || !GetFileInformationByHandle(file, &facts))
    return CX_SPECIAL_FILE;
  return facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? CX_FOLDER : CX_FILE;
}

cx_file_kind cx_kind_of_file(const char *path) {
  HANDLE file = open_existing(path, 0);
  if (file) {
    cx_file_kind kind = kind_of_handle(file);
    CloseHandle(file);
    return kind;
  }
  cx_arena arena = {0};
  DWORD flags = GetFileAttributesW(cx_wide_path(&arena, path));
  cx_arena_release(&arena);
  if (flags == INVALID_FILE_ATTRIBUTES) return CX_ABSENT;
  if (flags & FILE_ATTRIBUTE_REPARSE_POINT) return CX_DANGLING_LINK;
  return flags & FILE_ATTRIBUTE_DIRECTORY ? CX_FOLDER : CX_FILE;
}

uint64_t cx_file_stamp(const char *path) {
  HANDLE file = open_existing(path, FILE_READ_ATTRIBUTES);
  if (!file) return 0;
  BY_HANDLE_FILE_INFORMATION facts = {0};
  FILE_BASIC_INFO times = {0};
  GetFileInformationByHandle(file, &facts);
  GetFileInformationByHandleEx(file, FileBasicInfo, &times, sizeof times);
  CloseHandle(file);
  const int64_t fields[] = {facts.nFileIndexHigh,      facts.nFileIndexLow,
                            facts.nFileSizeHigh,       facts.nFileSizeLow,
                            times.ChangeTime.QuadPart, times.LastWriteTime.QuadPart};
  return cx_hash(CX_HASH_START, fields, sizeof fields);
}

const char *cx_resolve(cx_arena *arena, const char *path) {
  HANDLE file = open_existing(path, 0);
  if (!file) return path;
  wchar_t resolved[CX_MAX_WIDE_PATH];
  DWORD length = GetFinalPathNameByHandleW(file, resolved, CX_COUNT(resolved), 0);
  CloseHandle(file);
  /* Some drives, such as RAM disks, have no final names. */
  bool found = length && length < CX_MAX_WIDE_PATH;
  return cx_narrow_path(arena, found ? resolved : cx_wide_path(arena, path));
}

cx_strings cx_folder_names(cx_arena *arena, const char *folder, const char *needle) {
  cx_strings names = {0};
  const char *pattern = cx_path_join(arena, folder, cx_format(arena, "*%s*", needle));
  const char *lower_needle = cx_lower_case(arena, needle);
  WIN32_FIND_DATAW entry;
  HANDLE listing = FindFirstFileW(cx_wide_path(arena, pattern), &entry);
  if (listing == INVALID_HANDLE_VALUE) return names;
  do {
    const char *name = cx_narrow_text(arena, entry.cFileName);
    bool matches = strstr(cx_lower_case(arena, name), lower_needle); /* not just its short name */
    if (matches && strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
      cx_strings_add(arena, &names, name);
  } while (FindNextFileW(listing, &entry));
  FindClose(listing);
  return names;
}

static HANDLE open_regular(const char *path, size_t *bytes) {
  HANDLE file = open_existing(path, GENERIC_READ);
  LARGE_INTEGER size;
  if (!file) return NULL;
  if (kind_of_handle(file) == CX_FILE && GetFileSizeEx(file, &size)) {
    *bytes = (size_t)size.QuadPart;
    return file;
  }
  CloseHandle(file);
  SetLastError(ERROR_INVALID_PARAMETER);
  return NULL;
}

cx_status cx_file_map(const char *path, cx_buffer *file) {
  *file = (cx_buffer){0};
  size_t size;
  HANDLE handle = open_regular(path, &size);
  if (!handle) return cx_windows_failure(GetLastError());
  HANDLE mapping = size ? CreateFileMappingW(handle, NULL, PAGE_READONLY, 0, 0, NULL) : NULL;
  void *data = mapping ? MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, size) : NULL;
  DWORD error = GetLastError();
  if (mapping) CloseHandle(mapping);
  CloseHandle(handle);
  if (size && !data) return cx_windows_failure(error);
  *file = (cx_buffer){data, size};
  return CX_OK;
}

void cx_file_unmap(cx_buffer *file) {
  if (file->data) UnmapViewOfFile(file->data);
  *file = (cx_buffer){0};
}

static bool lets_everyone_write(const ACCESS_ALLOWED_ACE *entry) {
  PSID who = (PSID)&entry->SidStart;
  return entry->Header.AceType == ACCESS_ALLOWED_ACE_TYPE &&
         !(entry->Header.AceFlags & INHERIT_ONLY_ACE) &&
         (entry->Mask & (FILE_WRITE_DATA | GENERIC_WRITE | GENERIC_ALL)) &&
         (IsWellKnownSid(who, WinWorldSid) || IsWellKnownSid(who, WinAuthenticatedUserSid) ||
          IsWellKnownSid(who, WinBuiltinUsersSid));
}

/* Here that means that no group of all users may write to it, as none may in a user's profile. */
static bool is_private(HANDLE file) {
  ACL *rights = NULL;
  PSECURITY_DESCRIPTOR descriptor = NULL;
  if (GetSecurityInfo(file, SE_FILE_OBJECT, DACL_SECURITY_INFORMATION, NULL, NULL, &rights, NULL,
                      &descriptor) != ERROR_SUCCESS)
    return false;
  bool guarded = rights != NULL;
  void *entry;
  for (DWORD i = 0; guarded && GetAce(rights, i, &entry); i++)
    guarded = !lets_everyone_write(entry);
  LocalFree(descriptor);
  return guarded;
}

const char *cx_file_read(cx_arena *arena, const char *path, size_t limit, bool only_private,
                         size_t *bytes) {
  HANDLE file = open_regular(path, bytes);
  if (!file) return NULL;
  bool wanted = *bytes <= limit && *bytes < MAXDWORD && (!only_private || is_private(file));
  char *data = wanted ? cx_arena_take(arena, *bytes + 1) : NULL;
  DWORD count = 0;
  bool whole = data && ReadFile(file, data, (DWORD)*bytes, &count, NULL) && count == *bytes;
  CloseHandle(file);
  return whole ? data : NULL;
}

bool cx_file_replace(cx_arena *arena, const char *path, const void *data, size_t bytes) {
  const char *draft = cx_format(arena, "%s.%lx", path, GetCurrentThreadId());
  HANDLE file = open_path(draft, GENERIC_WRITE, 0, CREATE_ALWAYS, FILE_ATTRIBUTE_NORMAL);
  if (!file) return false;
  DWORD count = 0;
  bool written = WriteFile(file, data, (DWORD)bytes, &count, NULL) && count == bytes;
  if (CloseHandle(file) && written &&
      MoveFileExW(cx_wide_path(arena, draft), cx_wide_path(arena, path), MOVEFILE_REPLACE_EXISTING))
    return true;
  cx_file_remove(draft);
  return false;
}

void cx_file_remove(const char *path) {
  cx_arena arena = {0};
  DeleteFileW(cx_wide_path(&arena, path));
  cx_arena_release(&arena);
}

static struct {
  char path[CX_MAX_WIDE_PATH];
  bool exists;
  volatile LONG interrupted;
} pending;

/* An open file cannot be deleted here, so Ctrl-C only makes the commit fail. */
static BOOL WINAPI note_interruption(DWORD event) {
  (void)event;
  InterlockedExchange(&pending.interrupted, 1);
  return TRUE;
}

cx_status cx_temporary_create(const char *path, const char **temporary) {
  cx_temporary_discard();
  int folder = (int)(cx_path_name(path) - path);
  if (snprintf(pending.path, sizeof pending.path, "%.*s.cudnnx-%lx", folder, path,
               GetCurrentProcessId()) >= (int)sizeof pending.path)
    return cx_windows_failure(ERROR_FILENAME_EXCED_RANGE);
  HANDLE file = open_path(pending.path, GENERIC_WRITE, 0, CREATE_NEW, FILE_ATTRIBUTE_NORMAL);
  if (!file) return cx_windows_failure(GetLastError());
  CloseHandle(file);
  pending.exists = true;
  pending.interrupted = 0;
  SetConsoleCtrlHandler(note_interruption, TRUE);
  *temporary = pending.path;
  return CX_OK;
}

/* Some file systems keep no rights. */
static void copy_permissions(cx_arena *arena, const char *like) {
  const wchar_t *source = cx_wide_path(arena, like);
  DWORD bytes = 0;
  GetFileSecurityW(source, DACL_SECURITY_INFORMATION, NULL, 0, &bytes);
  PSECURITY_DESCRIPTOR rights = bytes ? cx_arena_take(arena, bytes) : NULL;
  if (rights && GetFileSecurityW(source, DACL_SECURITY_INFORMATION, rights, bytes, &bytes))
    SetFileSecurityW(cx_wide_path(arena, pending.path), DACL_SECURITY_INFORMATION, rights);
}

static void forget_temporary(void) {
  SetConsoleCtrlHandler(note_interruption, FALSE);
  pending.exists = false;
}

cx_status cx_temporary_commit(const char *path, const char *like) {
  if (!pending.exists) return cx_fail(CX_BAD_INPUT, "there is no temporary file");
  if (pending.interrupted) return cx_windows_failure(ERROR_CANCELLED);
  cx_arena arena = {0};
  copy_permissions(&arena, like);
  bool moved = MoveFileExW(cx_wide_path(&arena, pending.path), cx_wide_path(&arena, path),
                           MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH);
  DWORD error = GetLastError();
  cx_arena_release(&arena);
  if (!moved) return cx_windows_failure(error);
  forget_temporary();
  return CX_OK;
}

void cx_temporary_discard(void) {
  if (!pending.exists) return;
  cx_file_remove(pending.path);
  forget_temporary();
}

/* It inherits its parent's rights, which cx_folder_is_private then judges. */
bool cx_folder_create_private(const char *path) {
  cx_arena arena = {0};
  bool exists =
      CreateDirectoryW(cx_wide_path(&arena, path), NULL) || GetLastError() == ERROR_ALREADY_EXISTS;
  cx_arena_release(&arena);
  return exists;
}

bool cx_folder_is_private(const char *path) {
  HANDLE folder = open_existing(path, READ_CONTROL);
  if (!folder) return false;
  bool guarded = kind_of_handle(folder) == CX_FOLDER && is_private(folder);
  CloseHandle(folder);
  return guarded;
}

bool cx_folder_is_protected(const char *path) {
  HANDLE folder = open_existing(path, FILE_ADD_FILE);
  if (folder) CloseHandle(folder);
  return !folder && cx_kind_of_file(path) == CX_FOLDER;
}

/* The lock is an open handle that shares nothing. */
cx_file_lock *cx_file_lock_within(cx_arena *arena, const char *path, double seconds) {
  enum { RETRY_MILLISECONDS = 2 };
  cx_file_lock *lock = cx_arena_take(arena, sizeof *lock);
  double deadline = cx_seconds() + seconds;
  while (lock && !(lock->handle = open_path(path, GENERIC_WRITE, 0, OPEN_ALWAYS, 0))) {
    if (GetLastError() != ERROR_SHARING_VIOLATION || cx_seconds() > deadline) return NULL;
    Sleep(RETRY_MILLISECONDS);
  }
  return lock;
}

void cx_file_unlock(cx_file_lock *lock) {
  if (lock) CloseHandle(lock->handle);
}
#endif
