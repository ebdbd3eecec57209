/* The calls of base/os/disk.h that name a file or a folder without opening it for the caller. */
#include "base/os/windows/native.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "base/memo.h"

bool dc_is_slash(char c) {
    return c == '/' || c == '\\';
}

/* A share's root is //server/share/, and \\?\C:\ has the same form. */
int dc_root_length(const char *path) {
    if (isalpha((unsigned char)path[0]) && path[1] == ':' && dc_is_slash(path[2])) return 3;
    if (!dc_is_slash(path[0]) || !dc_is_slash(path[1])) return dc_is_slash(path[0]);
    size_t length =
        path[2] == '?' && path[3] && _strnicmp(path + 4, "UNC", 3) == 0 && path[7] ? 8 : 2;
    for (int part = 0; part < 2; part++) {
        length += strcspn(path + length, "/\\");
        length += path[length] != '\0';
    }
    return (int)length;
}

/* Junctions count as links. The files that a cloud's folder has yet to fetch do not. */
static dc_path_kind kind_of(DWORD attributes, DWORD tag) {
    if ((attributes & FILE_ATTRIBUTE_REPARSE_POINT) && IsReparseTagNameSurrogate(tag))
        return DC_IS_LINK;
    return attributes & FILE_ATTRIBUTE_DIRECTORY ? DC_IS_FOLDER : DC_IS_FILE;
}

static bool final_path(HANDLE handle, char path[DC_PATH_SIZE]) {
    wchar_t wide[DC_WIDE_SIZE];
    DWORD length = GetFinalPathNameByHandleW(handle, wide, DC_WIDE_SIZE, 0);
    if (length >= DC_WIDE_SIZE) SetLastError(ERROR_FILENAME_EXCED_RANGE);
    return length && length < DC_WIDE_SIZE ? dc_from_wide_path(wide, path) : dc_windows_fail();
}

static bool describe(HANDLE handle, bool may_be_link, dc_file_info *info) {
    *info = (dc_file_info){.kind = DC_IS_DEVICE};
    if (GetFileType(handle) != FILE_TYPE_DISK) return true;
    BY_HANDLE_FILE_INFORMATION file;
    FILE_ATTRIBUTE_TAG_INFO tag = {0};
    if (!GetFileInformationByHandle(handle, &file)) return dc_windows_fail();
    if (may_be_link) GetFileInformationByHandleEx(handle, FileAttributeTagInfo, &tag, sizeof tag);
    info->kind = kind_of(file.dwFileAttributes, tag.ReparseTag);
    info->size = (int64_t)file.nFileSizeHigh << 32 | file.nFileSizeLow;
    info->id.device = file.dwVolumeSerialNumber;
    info->id.number = (uint64_t)file.nFileIndexHigh << 32 | file.nFileIndexLow;
    char path[DC_PATH_SIZE]; /* some network drives do not number their files */
    if (!info->id.number && final_path(handle, path)) info->id.number = dc_hash(path, strlen(path));
    return true;
}

/* Without that flag, a folder cannot be opened. */
static HANDLE look_at(const char *path, DWORD access, DWORD flags) {
    return dc_open_handle(path, access, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS | flags);
}

static bool describe_path(const char *path, DWORD flags, dc_file_info *info) {
    HANDLE handle = look_at(path, FILE_READ_ATTRIBUTES, flags);
    bool described = handle && describe(handle, flags != 0, info);
    dc_close_handle(handle);
    return described;
}

bool dc_os_stat(const char *path, dc_file_info *info) {
    return describe_path(path, 0, info);
}

bool dc_os_lstat(const char *path, dc_file_info *info) {
    return describe_path(path, FILE_FLAG_OPEN_REPARSE_POINT, info);
}

bool dc_os_fstat(int fd, dc_file_info *info) {
    return describe(dc_handle_of(fd), false, info);
}

bool dc_os_realpath(const char *path, char real[DC_PATH_SIZE]) {
    HANDLE handle = look_at(path, FILE_READ_ATTRIBUTES, 0);
    bool found = handle && final_path(handle, real);
    dc_close_handle(handle);
    return found;
}

/* A link that leads nowhere counts as none. */
bool dc_os_readlink(const char *path, char target[DC_PATH_SIZE]) {
    dc_file_info info;
    return dc_os_lstat(path, &info) && info.kind == DC_IS_LINK && dc_os_realpath(path, target);
}

static bool is_device(const char *path) {
    wchar_t wide[DC_WIDE_SIZE];
    return dc_standard_stream(path) >= 0 || (dc_to_wide_path(path, wide) && wide[2] == L'.');
}

bool dc_os_is_stream(const char *path) {
    dc_file_info info;
    return is_device(path) || (dc_os_stat(path, &info) && info.kind != DC_IS_FILE);
}

/* To write to a folder is to add a file to it. To open a pipe would connect to its reader. */
bool dc_os_is_writable(const char *path) {
    if (is_device(path)) return true;
    HANDLE handle = look_at(path, FILE_WRITE_DATA, 0);
    dc_close_handle(handle);
    return handle != NULL;
}

bool dc_os_mkdir(const char *path) {
    wchar_t wide[DC_WIDE_SIZE];
    return dc_to_wide_path(path, wide) && (CreateDirectoryW(wide, NULL) || dc_windows_fail());
}

bool dc_os_unlink(const char *path) {
    wchar_t wide[DC_WIDE_SIZE];
    return dc_to_wide_path(path, wide) && (DeleteFileW(wide) || dc_windows_fail());
}

/* MoveFileEx cannot replace a file that is open. This can, on NTFS since Windows 10. */
static bool replace_open_file(const char *from, const wchar_t *to) {
    enum { RENAME_INFO_EX = 22, REPLACE_AS_POSIX = 3 }; /* MinGW's headers lack these */
    struct {
        DWORD flags;
        HANDLE folder;
        DWORD size;
        wchar_t name[DC_WIDE_SIZE];
    } request = {REPLACE_AS_POSIX, NULL, (DWORD)(wcslen(to) * sizeof *to), L""};
    wcscpy(request.name, to);
    HANDLE handle = dc_open_handle(from, DELETE, OPEN_EXISTING, FILE_FLAG_WRITE_THROUGH);
    bool replaced =
        handle && SetFileInformationByHandle(handle, (FILE_INFO_BY_HANDLE_CLASS)RENAME_INFO_EX,
                                             &request, sizeof request);
    dc_close_handle(handle);
    return replaced;
}

/* Virus scanners and indexers hold a new file for a moment, and let nobody move it. */
bool dc_os_rename(const char *from, const char *to) {
    enum { TRIES = 100, PAUSE_MS = 50 };
    wchar_t wide_from[DC_WIDE_SIZE], wide_to[DC_WIDE_SIZE];
    if (!dc_to_wide_path(from, wide_from) || !dc_to_wide_path(to, wide_to)) return false;
    for (int tries = 1;; tries++) {
        if (MoveFileExW(wide_from, wide_to, MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH))
            return true;
        dc_windows_fail();
        if ((errno != EACCES && errno != EBUSY) || tries == TRIES) return false;
        if (replace_open_file(from, wide_to)) return true;
        Sleep(PAUSE_MS);
    }
}

bool dc_os_link(const char *from, const char *to) {
    char real[DC_PATH_SIZE];
    wchar_t wide_from[DC_WIDE_SIZE], wide_to[DC_WIDE_SIZE];
    return dc_os_realpath(from, real) && dc_to_wide_path(real, wide_from) &&
           dc_to_wide_path(to, wide_to) &&
           (CreateHardLinkW(wide_to, wide_from, NULL) || dc_windows_fail());
}

void dc_os_copy_permissions(const char *from, const char *to) {
    wchar_t wide_from[DC_WIDE_SIZE], wide_to[DC_WIDE_SIZE];
    if (!dc_to_wide_path(from, wide_from) || !dc_to_wide_path(to, wide_to)) return;
    DWORD size = 0;
    GetFileSecurityW(wide_from, DACL_SECURITY_INFORMATION, NULL, 0, &size);
    void *rights = size ? malloc(size) : NULL;
    if (rights && GetFileSecurityW(wide_from, DACL_SECURITY_INFORMATION, rights, size, &size))
        SetFileSecurityW(wide_to, DACL_SECURITY_INFORMATION, rights);
    free(rights);
}

void dc_os_sync_names(const char *folder) {
    (void)folder;
}

bool dc_os_sync_all(const char *folder) {
    (void)folder;
    return true;
}

struct dc_folder {
    HANDLE search;
    WIN32_FIND_DATAW found;
    bool is_unread; /* what has been found */
    char name[DC_PATH_SIZE];
};

dc_folder *dc_folder_open(const char *path) {
    wchar_t pattern[DC_WIDE_SIZE + 2];
    dc_folder *folder = dc_to_wide_path(path, pattern) ? malloc(sizeof *folder) : NULL;
    if (!folder) return NULL;
    wcscat(pattern, pattern[wcslen(pattern) - 1] == L'\\' ? L"*" : L"\\*");
    folder->search = FindFirstFileExW(pattern, FindExInfoBasic, &folder->found,
                                      FindExSearchNameMatch, NULL, FIND_FIRST_EX_LARGE_FETCH);
    folder->is_unread = folder->search != INVALID_HANDLE_VALUE;
    /* An empty drive has not even "." in it. */
    if (folder->is_unread || GetLastError() == ERROR_FILE_NOT_FOUND) return folder;
    dc_windows_fail();
    free(folder);
    return NULL;
}

bool dc_folder_next(dc_folder *folder, dc_folder_entry *entry) {
    if (!folder || folder->search == INVALID_HANDLE_VALUE) return false;
    const WIN32_FIND_DATAW *found = &folder->found;
    while (folder->is_unread || FindNextFileW(folder->search, &folder->found)) {
        folder->is_unread = false;
        if (wcscmp(found->cFileName, L".") == 0 || wcscmp(found->cFileName, L"..") == 0) continue;
        dc_from_wide(found->cFileName, folder->name);
        *entry =
            (dc_folder_entry){folder->name, kind_of(found->dwFileAttributes, found->dwReserved0)};
        return true;
    }
    return false;
}

void dc_folder_close(dc_folder *folder) {
    if (folder && folder->search != INVALID_HANDLE_VALUE) FindClose(folder->search);
    free(folder);
}
