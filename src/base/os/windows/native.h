/* What this folder's files share: Windows's own forms of text, paths and errors. */
#ifndef DC_BASE_OS_WINDOWS_NATIVE_H
#define DC_BASE_OS_WINDOWS_NATIVE_H

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include "base/os/disk.h"

enum { DC_WIDE_SIZE = DC_PATH_SIZE + 8 };
enum { DC_SHARE_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE };

/* Sets errno from the last error of Windows. Returns false. */
bool dc_windows_fail(void);
/* The next four set errno if they fail. */
bool dc_to_wide(const char *text, wchar_t wide[DC_WIDE_SIZE]);
bool dc_from_wide(const wchar_t *wide, char text[DC_PATH_SIZE]);
/* Absolute, and with the prefix that lifts the limit of 260 characters. */
bool dc_to_wide_path(const char *path, wchar_t wide[DC_WIDE_SIZE]);
/* Without that prefix, and with forward slashes. */
bool dc_from_wide_path(const wchar_t *wide, char path[DC_PATH_SIZE]);

/* The descriptor that /dev/stdin, /dev/stdout or /dev/stderr stands for, or -1. */
int dc_standard_stream(const char *path);
/* As CreateFile, but others may read, write and remove the file meanwhile. NULL on failure. */
HANDLE dc_open_handle(const char *path, DWORD access, DWORD creation, DWORD flags);
/* Accepts NULL. */
void dc_close_handle(HANDLE handle);
HANDLE dc_handle_of(int fd);

#endif
