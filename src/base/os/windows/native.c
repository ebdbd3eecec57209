#include "base/os/windows/native.h"

#include <errno.h>
#include <io.h>
#include <string.h>
#include <wchar.h>

static int errno_of(DWORD error) {
    switch (error) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_BAD_NETPATH:
    case ERROR_BAD_NET_NAME: return ENOENT;
    case ERROR_ACCESS_DENIED: return EACCES;
    case ERROR_SHARING_VIOLATION:
    case ERROR_USER_MAPPED_FILE: return EBUSY;
    case ERROR_LOCK_VIOLATION: return EWOULDBLOCK;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS: return EEXIST;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL: return ENOSPC;
    case ERROR_WRITE_PROTECT: return EROFS;
    case ERROR_DIRECTORY: return ENOTDIR;
    case ERROR_NOT_SAME_DEVICE: return EXDEV;
    case ERROR_INVALID_NAME: return EINVAL;
    case ERROR_NO_UNICODE_TRANSLATION: return EILSEQ;
    case ERROR_FILENAME_EXCED_RANGE:
    case ERROR_INSUFFICIENT_BUFFER: return ENAMETOOLONG;
    case ERROR_CANT_RESOLVE_FILENAME: return ELOOP;
    case ERROR_TOO_MANY_OPEN_FILES: return EMFILE;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY: return ENOMEM;
    case ERROR_BROKEN_PIPE:
    case ERROR_NO_DATA: return EPIPE;
    case ERROR_NOT_SUPPORTED: return ENOTSUP;
    default: return EIO;
    }
}

bool dc_windows_fail(void) {
    errno = errno_of(GetLastError());
    return false;
}

static bool fail_with(int error) {
    errno = error;
    return false;
}

bool dc_to_wide(const char *text, wchar_t wide[DC_WIDE_SIZE]) {
    return MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, wide, DC_WIDE_SIZE) ||
           dc_windows_fail();
}

bool dc_from_wide(const wchar_t *wide, char text[DC_PATH_SIZE]) {
    if (WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, DC_PATH_SIZE, NULL, NULL)) return true;
    *text = '\0';
    return dc_windows_fail();
}

static const wchar_t long_prefix[] = L"\\\\?\\", share_prefix[] = L"\\\\?\\UNC\\",
                     device_prefix[] = L"\\\\.\\";

static bool starts_with(const wchar_t *text, const wchar_t *start) {
    return wcsncmp(text, start, wcslen(start)) == 0;
}

/* After the prefix, Windows takes a path as it is, so slashes and ".." are settled first. */
bool dc_to_wide_path(const char *path, wchar_t wide[DC_WIDE_SIZE]) {
    wchar_t given[DC_WIDE_SIZE], full[DC_PATH_SIZE];
    if (!*path) return fail_with(ENOENT);
    if (!dc_to_wide(strcmp(path, "/dev/null") == 0 ? "NUL" : path, given)) return false;
    DWORD length = GetFullPathNameW(given, DC_PATH_SIZE, full, NULL);
    if (!length) return dc_windows_fail();
    if (length >= DC_PATH_SIZE) return fail_with(ENAMETOOLONG);
    const bool has_prefix = starts_with(full, long_prefix) || starts_with(full, device_prefix);
    const bool is_share = !has_prefix && *full == L'\\';
    /* What follows a colon in a file's name would go, unseen, into a stream of another file. */
    if (!has_prefix && wcschr(full + 2, L':')) return fail_with(EINVAL);
    wcscpy(wide, has_prefix ? L"" : is_share ? share_prefix : long_prefix);
    wcscat(wide, is_share ? full + 2 : full);
    return true;
}

bool dc_from_wide_path(const wchar_t *wide, char path[DC_PATH_SIZE]) {
    const bool is_share = starts_with(wide, share_prefix);
    if (is_share)
        wide += wcslen(share_prefix) - 2;
    else if (starts_with(wide, long_prefix))
        wide += wcslen(long_prefix);
    if (!dc_from_wide(wide, path)) return false;
    if (is_share) *path = '/';
    while ((path = strchr(path, '\\'))) *path = '/';
    return true;
}

int dc_standard_stream(const char *path) {
    static const char *const names[] = {"/dev/stdin", "/dev/stdout", "/dev/stderr"};
    for (int fd = 0; fd < 3; fd++)
        if (strcmp(path, names[fd]) == 0) return fd;
    return -1;
}

HANDLE dc_open_handle(const char *path, DWORD access, DWORD creation, DWORD flags) {
    HANDLE handle = NULL, self = GetCurrentProcess();
    const int fd = dc_standard_stream(path);
    wchar_t wide[DC_WIDE_SIZE];
    if (fd >= 0) {
        if (DuplicateHandle(self, dc_handle_of(fd), self, &handle, 0, FALSE, DUPLICATE_SAME_ACCESS))
            return handle;
        dc_windows_fail();
    } else if (dc_to_wide_path(path, wide)) {
        handle = CreateFileW(wide, access, DC_SHARE_ALL, NULL, creation, flags, NULL);
        if (handle != INVALID_HANDLE_VALUE) return handle;
        dc_windows_fail();
        const DWORD kind = errno == EACCES ? GetFileAttributesW(wide) : INVALID_FILE_ATTRIBUTES;
        if (kind != INVALID_FILE_ATTRIBUTES && (kind & FILE_ATTRIBUTE_DIRECTORY) &&
            !(flags & FILE_FLAG_BACKUP_SEMANTICS))
            errno = EISDIR;
    }
    return NULL;
}

void dc_close_handle(HANDLE handle) {
    if (handle) CloseHandle(handle);
}

HANDLE dc_handle_of(int fd) {
    return (HANDLE)_get_osfhandle(fd);
}
