#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): for syncfs
#include "base/os/disk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool dc_is_slash(char c) {
    return c == '/';
}

int dc_root_length(const char *path) {
    return *path == '/';
}

static dc_path_kind kind_of(mode_t mode) {
    if (S_ISREG(mode)) return DC_IS_FILE;
    if (S_ISDIR(mode)) return DC_IS_FOLDER;
    return S_ISLNK(mode) ? DC_IS_LINK : DC_IS_DEVICE;
}

static bool describe(int result, const struct stat *file, dc_file_info *info) {
    if (result != 0) return false;
    *info = (dc_file_info){kind_of(file->st_mode), file->st_size, {file->st_dev, file->st_ino}};
    return true;
}

bool dc_os_stat(const char *path, dc_file_info *info) {
    struct stat file;
    return describe(stat(path, &file), &file, info);
}

bool dc_os_lstat(const char *path, dc_file_info *info) {
    struct stat file;
    return describe(lstat(path, &file), &file, info);
}

bool dc_os_fstat(int fd, dc_file_info *info) {
    struct stat file;
    return describe(fstat(fd, &file), &file, info);
}

bool dc_os_realpath(const char *path, char real[DC_PATH_SIZE]) {
    _Static_assert(PATH_MAX <= DC_PATH_SIZE, "realpath may write PATH_MAX bytes");
    return realpath(path, real) != NULL;
}

bool dc_os_readlink(const char *path, char target[DC_PATH_SIZE]) {
    ssize_t length = readlink(path, target, DC_PATH_SIZE - 1);
    if (length >= 0) target[length] = '\0';
    return length >= 0;
}

bool dc_os_is_stream(const char *path) {
    struct stat info;
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode)) return true;
    bool is_link = lstat(path, &info) == 0 && S_ISLNK(info.st_mode);
    return is_link && (strncmp(path, "/dev/", 5) == 0 || strncmp(path, "/proc/", 6) == 0) &&
           strncmp(path, "/dev/shm/", 9) != 0;
}

bool dc_os_is_writable(const char *path) {
    struct stat info;
    bool is_folder = stat(path, &info) == 0 && S_ISDIR(info.st_mode);
    return access(path, is_folder ? W_OK | X_OK : W_OK) == 0;
}

bool dc_os_mkdir(const char *path) {
    return mkdir(path, 0777) == 0;
}

bool dc_os_unlink(const char *path) {
    return unlink(path) == 0;
}

bool dc_os_rename(const char *from, const char *to) {
    return rename(from, to) == 0;
}

bool dc_os_link(const char *from, const char *to) {
    return linkat(AT_FDCWD, from, AT_FDCWD, to, AT_SYMLINK_FOLLOW) == 0;
}

void dc_os_copy_permissions(const char *from, const char *to) {
    struct stat info;
    if (stat(from, &info) == 0) chmod(to, info.st_mode & ACCESSPERMS);
}

FILE *dc_os_fopen(const char *path, const char *mode) {
    char flags[8];
    snprintf(flags, sizeof flags, "%se", mode);
    return fopen(path, flags);
}

int dc_os_fileno(FILE *stream) {
    return fileno(stream);
}

int64_t dc_os_fseek(FILE *stream, int64_t offset, int whence) {
    return fseeko(stream, offset, whence) == 0 ? ftello(stream) : -1;
}

bool dc_os_appends(FILE *stream) {
    return fcntl(fileno(stream), F_GETFL) & O_APPEND;
}

int dc_os_open(const char *path, dc_open_mode mode) {
    static const int flags[] = {[DC_OPEN_TO_READ] = O_RDONLY,
                                [DC_OPEN_TO_MAP] = O_RDONLY | O_NONBLOCK,
                                [DC_OPEN_TO_LOCK] = O_RDWR | O_CREAT,
                                [DC_OPEN_TO_APPEND] = O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW};
    return open(path, flags[mode] | O_CLOEXEC, 0666);
}

int64_t dc_os_read(int fd, void *bytes, size_t size) {
    return read(fd, bytes, size);
}

int64_t dc_os_write(int fd, const void *bytes, size_t size) {
    return write(fd, bytes, size);
}

int64_t dc_os_lseek(int fd, int64_t offset, int whence) {
    return lseek(fd, offset, whence);
}

bool dc_os_poll(int fd, int ms) {
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, ms) > 0;
}

bool dc_os_ftruncate(int fd, int64_t size) {
    return ftruncate(fd, size) == 0;
}

bool dc_os_lock(int fd, bool waits) {
    int result;
    while ((result = flock(fd, waits ? LOCK_EX : LOCK_EX | LOCK_NB)) != 0 && errno == EINTR)
        continue;
    return result == 0;
}

void dc_os_close(int fd) {
    close(fd);
}

bool dc_os_fsync(int fd) {
    return fsync(fd) == 0;
}

static bool sync_folder(const char *folder, int (*how)(int)) {
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool synced = fd >= 0 && how(fd) == 0;
    if (fd >= 0) close(fd);
    return synced;
}

void dc_os_sync_names(const char *folder) {
    sync_folder(folder, fsync);
}

bool dc_os_sync_all(const char *folder) {
    return sync_folder(folder, syncfs);
}

void *dc_os_map(int fd, size_t size) {
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    return bytes == MAP_FAILED ? NULL : bytes;
}

void dc_os_unmap(void *bytes, size_t size) {
    munmap(bytes, size);
}

dc_folder *dc_folder_open(const char *path) {
    return (dc_folder *)opendir(path);
}

bool dc_folder_next(dc_folder *folder, dc_folder_entry *entry) {
    for (const struct dirent *next; folder && (next = readdir((DIR *)folder));) {
        if (strcmp(next->d_name, ".") == 0 || strcmp(next->d_name, "..") == 0) continue;
        entry->name = next->d_name;
        entry->kind = next->d_type == DT_UNKNOWN ? DC_IS_UNKNOWN : kind_of(DTTOIF(next->d_type));
        return true;
    }
    return false;
}

void dc_folder_close(dc_folder *folder) {
    if (folder) closedir((DIR *)folder);
}

bool dc_memory_stream_open(dc_memory_stream *memory) {
    *memory = (dc_memory_stream){0};
    memory->stream = open_memstream(&memory->bytes, &memory->size);
    return memory->stream != NULL;
}

char *dc_memory_stream_close(dc_memory_stream *memory) {
    if (!memory->stream) return NULL;
    bool failed = ferror(memory->stream);
    if (fclose(memory->stream) == 0 && !failed) return memory->bytes;
    free(memory->bytes);
    return NULL;
}
