/* What the files of the Windows seam share. */
#ifndef CX_BASE_OS_WIN32_H
#define CX_BASE_OS_WIN32_H

#ifndef _WIN32_WINNT
#define _WIN32_WINNT 0x0A00
#endif
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include "base/arena.h"

enum { CX_MAX_WIDE_PATH = 32768 };

/* Like the arena's other texts, these are empty when memory runs out. */
const wchar_t *cx_wide(cx_arena *arena, const char *text);
const char *cx_narrow_text(cx_arena *arena, const wchar_t *text);
/* Absolute, with backslashes, and in the form that lifts the limit on length if it needs that. */
const wchar_t *cx_wide_path(cx_arena *arena, const char *path);
/* The way back: without that form's prefix. */
const char *cx_narrow_path(cx_arena *arena, const wchar_t *path);

/* Fails with the system's words for an error number. */
cx_status cx_windows_failure(DWORD error);

#endif
