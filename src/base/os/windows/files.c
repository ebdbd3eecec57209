/* The calls of base/os/disk.h that open a file, or work on an open one. */
#include "base/os/windows/native.h"

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <stdlib.h>

#include "base/macros.h"

enum { MOST_AT_ONCE = 1 << 30 };

static bool is_on_disk(HANDLE handle) {
    return GetFileType(handle) == FILE_TYPE_DISK;
}

/* The descriptor owns the handle, which may be NULL. */
static int descriptor_for(HANDLE handle, int flags) {
    int fd = handle ? _open_osfhandle((intptr_t)handle, flags | _O_BINARY | _O_NOINHERIT) : -1;
    if (fd < 0) dc_close_handle(handle);
    return fd;
}

static FILE *stream_for(int fd, const char *mode) {
    FILE *stream = fd >= 0 ? _fdopen(fd, mode) : NULL;
    if (fd >= 0 && !stream) _close(fd);
    return stream;
}

FILE *dc_os_fopen(const char *path, const char *mode) {
    if (*mode == 'r') return stream_for(dc_os_open(path, DC_OPEN_TO_READ), "rb");
    const bool appends = *mode == 'a';
    const DWORD creation = appends ? OPEN_ALWAYS : mode[1] == 'x' ? CREATE_NEW : CREATE_ALWAYS;
    HANDLE handle = dc_open_handle(path, GENERIC_WRITE, creation, 0);
    const bool seeks = appends && dc_standard_stream(path) < 0;
    return stream_for(descriptor_for(handle, seeks ? _O_WRONLY | _O_APPEND : _O_WRONLY), "wb");
}

int dc_os_fileno(FILE *stream) {
    return _fileno(stream);
}

/* A seek on a pipe would seem to work. */
static bool can_seek(int fd) {
    if (!is_on_disk(dc_handle_of(fd))) errno = ESPIPE;
    return is_on_disk(dc_handle_of(fd));
}

int64_t dc_os_fseek(FILE *stream, int64_t offset, int whence) {
    bool moved = can_seek(_fileno(stream)) && _fseeki64(stream, offset, whence) == 0;
    return moved ? _ftelli64(stream) : -1;
}

/* Windows does not say. Of plain files only logs are opened so, and nothing asks about those. */
bool dc_os_appends(FILE *stream) {
    return !can_seek(_fileno(stream));
}

int dc_os_open(const char *path, dc_open_mode mode) {
    if (mode == DC_OPEN_TO_READ || mode == DC_OPEN_TO_MAP)
        return descriptor_for(
            dc_open_handle(path, GENERIC_READ, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS),
            _O_RDONLY);
    const DWORD flags = mode == DC_OPEN_TO_APPEND ? FILE_FLAG_OPEN_REPARSE_POINT : 0;
    return descriptor_for(dc_open_handle(path, GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS, flags),
                          mode == DC_OPEN_TO_APPEND ? _O_RDWR | _O_APPEND : _O_RDWR);
}

int64_t dc_os_read(int fd, void *bytes, size_t size) {
    int count = _read(fd, bytes, (unsigned)DC_MIN(size, MOST_AT_ONCE));
    dc_file_info info;
    if (count < 0 && dc_os_fstat(fd, &info) && info.kind == DC_IS_FOLDER) errno = EISDIR;
    return count;
}

int64_t dc_os_write(int fd, const void *bytes, size_t size) {
    return _write(fd, bytes, (unsigned)DC_MIN(size, MOST_AT_ONCE));
}

int64_t dc_os_lseek(int fd, int64_t offset, int whence) {
    return can_seek(fd) ? _lseeki64(fd, offset, whence) : -1;
}

/* The peek fails on a file, and on a pipe that has ended. Neither makes a read wait. */
bool dc_os_poll(int fd, int ms) {
    for (ULONGLONG end = GetTickCount64() + ms;; Sleep(1)) {
        DWORD ready;
        if (!PeekNamedPipe(dc_handle_of(fd), NULL, 0, NULL, &ready, NULL) || ready) return true;
        if (GetTickCount64() >= end) return false;
    }
}

bool dc_os_ftruncate(int fd, int64_t size) {
    FILE_END_OF_FILE_INFO end = {.EndOfFile.QuadPart = size};
    return SetFileInformationByHandle(dc_handle_of(fd), FileEndOfFileInfo, &end, sizeof end) ||
           dc_windows_fail();
}

/* Nobody else could read a byte that is locked, so this is one far past the end. */
bool dc_os_lock(int fd, bool waits) {
    OVERLAPPED place = {0};
    place.OffsetHigh = 1 << 30;
    DWORD how = LOCKFILE_EXCLUSIVE_LOCK | (waits ? 0 : LOCKFILE_FAIL_IMMEDIATELY);
    return LockFileEx(dc_handle_of(fd), how, 0, 1, 0, &place) || dc_windows_fail();
}

void dc_os_close(int fd) {
    _close(fd);
}

bool dc_os_fsync(int fd) {
    return FlushFileBuffers(dc_handle_of(fd)) || dc_windows_fail();
}

void *dc_os_map(int fd, size_t size) {
    HANDLE mapping = CreateFileMappingW(dc_handle_of(fd), NULL, PAGE_READONLY, 0, 0, NULL);
    void *bytes = mapping ? MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, size) : NULL;
    if (!bytes) dc_windows_fail();
    dc_close_handle(mapping);
    return bytes;
}

void dc_os_unmap(void *bytes, size_t size) {
    (void)size;
    UnmapViewOfFile(bytes);
}

/* A temporary file with these flags stays in the system's cache, and goes when it is closed. */
bool dc_memory_stream_open(dc_memory_stream *memory) {
    *memory = (dc_memory_stream){0};
    wchar_t folder[MAX_PATH + 1], file[MAX_PATH];
    if (!GetTempPathW(MAX_PATH + 1, folder) || !GetTempFileNameW(folder, L"dc", 0, file))
        return dc_windows_fail();
    HANDLE handle =
        CreateFileW(file, GENERIC_READ | GENERIC_WRITE, DC_SHARE_ALL, NULL, CREATE_ALWAYS,
                    FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE, NULL);
    if (handle == INVALID_HANDLE_VALUE) return dc_windows_fail();
    memory->stream = stream_for(descriptor_for(handle, _O_RDWR), "w+b");
    return memory->stream != NULL;
}

char *dc_memory_stream_close(dc_memory_stream *memory) {
    FILE *stream = memory->stream;
    if (!stream) return NULL;
    const int64_t size = fflush(stream) == 0 && !ferror(stream) ? _ftelli64(stream) : -1;
    char *bytes = size >= 0 ? calloc((size_t)size + 1, 1) : NULL;
    rewind(stream);
    if (bytes) memory->size = fread(bytes, 1, (size_t)size, stream);
    fclose(stream);
    if ((int64_t)memory->size == size) return bytes;
    free(bytes);
    return NULL;
}
