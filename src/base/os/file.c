#include "base/os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

dc_status dc_fail_io(dc_ctx *ctx, const char *path, const char *action) {
    return dc_fail(ctx, DC_ERR_IO, "%s: cannot %s: %s", path, action, strerror(errno));
}

/* `expected` is only a first guess: a pipe has no size. */
static char *read_to_end(dc_ctx *ctx, int fd, const char *path, size_t expected, size_t limit,
                         size_t *size) {
    char *bytes = NULL;
    size_t capacity = 0, used = 0;
    while (DC_MAX(expected, used) <= limit &&
           dc_grow(ctx, &bytes, &capacity, DC_MAX(expected, used) + 2, 1)) {
        ssize_t got = read(fd, bytes + used, capacity - used - 1);
        if (got == 0) {
            if (size) *size = used;
            return bytes;
        }
        if (got < 0 && errno != EINTR) {
            dc_fail_io(ctx, path, "read");
            break;
        }
        if (got > 0) used += (size_t)got;
    }
    dc_fail(ctx, DC_ERR_DATA, "%s: the file is larger than the limit of %.4g MiB", path,
            (double)limit / (1 << 20));
    free(bytes);
    return NULL;
}

int dc_file_open(dc_ctx *ctx, const char *path, int flags) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | flags);
    if (fd < 0)
        dc_fail_io(ctx, path, "open");
    else
        dc_protect(ctx, path);
    return fd;
}

char *dc_file_read(dc_ctx *ctx, const char *path, size_t limit, size_t *size) {
    int fd = dc_file_open(ctx, path, 0);
    if (fd < 0) return NULL;
    struct stat info;
    size_t expected = fstat(fd, &info) == 0 && S_ISREG(info.st_mode) ? (size_t)info.st_size : 0;
    char *bytes = read_to_end(ctx, fd, path, expected, limit, size);
    close(fd);
    return bytes;
}

dc_status dc_make_folder(dc_ctx *ctx, const char *path) {
    char partial[DC_PATH_SIZE];
    if (!dc_path(ctx, partial, "%s/", path)) return dc_ctx_status(ctx);
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(partial, 0777) != 0) {
            int cause = errno;
            if (!dc_is_folder(partial)) {
                errno = cause;
                return dc_fail_io(ctx, partial, "create the folder");
            }
        }
        *slash = '/';
    }
    return dc_ctx_status(ctx);
}

dc_status dc_make_folder_for(dc_ctx *ctx, const char *file) {
    char folder[DC_PATH_SIZE];
    if (dc_ok(ctx) && dc_path(ctx, folder, "%.*s.", (int)(dc_base_name(file) - file), file))
        dc_make_folder(ctx, folder);
    return dc_ctx_status(ctx);
}

bool dc_is_file(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode);
}

bool dc_is_folder(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

bool dc_is_same_file(const char *a, const char *b) {
    struct stat left, right;
    return stat(a, &left) == 0 && stat(b, &right) == 0 && left.st_dev == right.st_dev &&
           left.st_ino == right.st_ino;
}

const char *dc_base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool dc_path(dc_ctx *ctx, char path[DC_PATH_SIZE], const char *format, ...) {
    va_list args;
    va_start(args, format);
    int length = vsnprintf(path, DC_PATH_SIZE, format, args);
    va_end(args);
    if (length < DC_PATH_SIZE) return true;
    dc_fail(ctx, DC_ERR_IO, "%.200s...: the path is longer than %d bytes", path, DC_PATH_SIZE - 1);
    return false;
}

bool dc_cache_home(dc_ctx *ctx, char path[DC_PATH_SIZE]) {
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    return cache && *cache ? dc_path(ctx, path, "%s", cache)
                           : dc_path(ctx, path, "%s/.cache", home ? home : ".");
}

void *dc_file_map(dc_ctx *ctx, const char *path, size_t *size) {
    void *mapping = NULL;
    struct stat info;
    int fd = dc_file_open(ctx, path, O_NONBLOCK);
    if (fd < 0 || fstat(fd, &info) != 0) {
        dc_fail_io(ctx, path, "open");
    } else if (!S_ISREG(info.st_mode)) {
        dc_fail(ctx, DC_ERR_IO, "%s: this is a folder, a pipe or a device, not a file", path);
    } else if (info.st_size > 0) {
        *size = (size_t)info.st_size;
        mapping = mmap(NULL, *size, PROT_READ, MAP_PRIVATE, fd, 0);
        if (mapping == MAP_FAILED) dc_fail_io(ctx, path, "read");
    }
    if (fd >= 0) close(fd);
    return mapping == MAP_FAILED ? NULL : mapping;
}
