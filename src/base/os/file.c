#include "base/os/file.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/system.h"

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
        int64_t got = dc_os_read(fd, bytes + used, capacity - used - 1);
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

static int open_input(dc_ctx *ctx, const char *path, dc_open_mode mode) {
    int fd = dc_os_open(path, mode);
    if (fd < 0)
        dc_fail_io(ctx, path, "open");
    else
        dc_protect(ctx, path);
    return fd;
}

int dc_file_open(dc_ctx *ctx, const char *path) {
    return open_input(ctx, path, DC_OPEN_TO_READ);
}

char *dc_file_read(dc_ctx *ctx, const char *path, size_t limit, size_t *size) {
    int fd = dc_file_open(ctx, path);
    if (fd < 0) return NULL;
    dc_file_info info;
    size_t expected = dc_os_fstat(fd, &info) && info.kind == DC_IS_FILE ? (size_t)info.size : 0;
    char *bytes = read_to_end(ctx, fd, path, expected, limit, size);
    dc_os_close(fd);
    return bytes;
}

dc_status dc_make_folder(dc_ctx *ctx, const char *path) {
    char partial[DC_PATH_SIZE];
    if (!dc_path(ctx, partial, "%s/", path)) return dc_ctx_status(ctx);
    for (char *slash = partial + dc_root_length(partial); *slash; slash++) {
        if (!dc_is_slash(*slash)) continue;
        *slash = '\0';
        if (!dc_os_mkdir(partial)) {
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
    dc_file_info info;
    return dc_os_stat(path, &info) && info.kind == DC_IS_FILE;
}

bool dc_is_folder(const char *path) {
    dc_file_info info;
    return dc_os_stat(path, &info) && info.kind == DC_IS_FOLDER;
}

bool dc_is_same_file(const char *a, const char *b) {
    dc_file_info left, right;
    return dc_os_stat(a, &left) && dc_os_stat(b, &right) &&
           memcmp(&left.id, &right.id, sizeof left.id) == 0;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const dc_folder_entry *)a)->name, ((const dc_folder_entry *)b)->name);
}

bool dc_folder_list(dc_ctx *ctx, dc_pool *pool, const char *path, dc_folder_entry **entries,
                    int *count) {
    *entries = NULL;
    *count = 0;
    dc_folder *folder = dc_folder_open(path);
    if (!folder) return false;
    dc_folder_entry *found = NULL;
    size_t used = 0, capacity = 0;
    for (dc_folder_entry entry; dc_folder_next(folder, &entry);)
        if ((entry.name = dc_pool_format(ctx, pool, "%s", entry.name)) &&
            dc_grow(ctx, &found, &capacity, used + 1, sizeof entry))
            found[used++] = entry;
    dc_folder_close(folder);
    if (used) qsort(found, used, sizeof *found, by_name);
    *entries = dc_pool_copy(ctx, pool, found, used * sizeof *found);
    if (*entries) *count = (int)used;
    free(found);
    return true;
}

char *dc_forward_slashes(char *path) {
    for (char *c = path; c && *c; c++)
        if (dc_is_slash(*c)) *c = '/';
    return path;
}

const char *dc_base_name(const char *path) {
    const char *name = path + strlen(path);
    while (name > path && !dc_is_slash(name[-1])) name--;
    return name;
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
    char home[DC_PATH_SIZE];
    return dc_path_variable("XDG_CACHE_HOME", path) ||
           dc_path(ctx, path, "%s/.cache", dc_home_folder(home) ? home : ".");
}

void *dc_file_map(dc_ctx *ctx, const char *path, size_t *size) {
    void *mapping = NULL;
    dc_file_info info;
    int fd = open_input(ctx, path, DC_OPEN_TO_MAP);
    if (fd < 0 || !dc_os_fstat(fd, &info)) {
        dc_fail_io(ctx, path, "open");
    } else if (info.kind != DC_IS_FILE) {
        dc_fail(ctx, DC_ERR_IO, "%s: this is a folder, a pipe or a device, not a file", path);
    } else if (info.size > 0) {
        *size = (size_t)info.size;
        mapping = dc_os_map(fd, *size);
        if (!mapping) dc_fail_io(ctx, path, "read");
    }
    if (fd >= 0) dc_os_close(fd);
    return mapping;
}
