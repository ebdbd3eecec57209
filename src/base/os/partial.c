#include "base/os/output.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static bool lock(dc_ctx *ctx, const dc_partial *p, bool *has_waited) {
    if (flock(p->fd, LOCK_EX | LOCK_NB) == 0) return true;
    if (errno != EWOULDBLOCK) return false;
    if (!*has_waited) dc_note(ctx, "waiting for another process, which is writing %s", p->path);
    *has_waited = true;
    int result;
    while ((result = flock(p->fd, LOCK_EX)) != 0 && errno == EINTR) continue;
    return result == 0;
}

/* Whoever held the lock before may have renamed the file, or removed it. */
static bool still_has_its_name(const dc_partial *p) {
    struct stat held, named;
    return fstat(p->fd, &held) == 0 && stat(p->temporary, &named) == 0 &&
           held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

dc_status dc_partial_open(dc_ctx *ctx, dc_partial *p, const char *path) {
    p->fd = -1;
    if (!dc_path(ctx, p->path, "%s", path) || !dc_path(ctx, p->temporary, "%s.part", path) ||
        dc_make_folder_for(ctx, path) != DC_OK)
        return dc_ctx_status(ctx);
    dc_expect_unprotected(ctx, p->path, "a download");
    dc_expect_unprotected(ctx, p->temporary, "a download");
    for (bool has_waited = false; dc_ok(ctx);) {
        p->fd = open(p->temporary, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0666);
        if (p->fd < 0) return dc_fail_io(ctx, p->temporary, "write");
        if (!lock(ctx, p, &has_waited))
            dc_fail_io(ctx, p->temporary, "lock");
        else if (still_has_its_name(p))
            break;
        close(p->fd);
        p->fd = -1;
    }
    return dc_ctx_status(ctx);
}

int64_t dc_partial_size(const dc_partial *p) {
    struct stat info;
    return fstat(p->fd, &info) == 0 ? info.st_size : 0;
}

dc_status dc_partial_append(dc_ctx *ctx, dc_partial *p, const char *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write(p->fd, bytes + done, size - done);
        if (written < 0) return dc_fail_io(ctx, p->temporary, "write");
        done += (size_t)written;
    }
    return DC_OK;
}

void dc_partial_empty(dc_ctx *ctx, dc_partial *p) {
    if (ftruncate(p->fd, 0) != 0) dc_fail_io(ctx, p->temporary, "write");
}

dc_status dc_partial_close(dc_ctx *ctx, dc_partial *p, bool is_whole) {
    if (p->fd < 0) return dc_ctx_status(ctx);
    if (is_whole && (fsync(p->fd) != 0 || rename(p->temporary, p->path) != 0))
        dc_fail_io(ctx, p->path, "write");
    if (!is_whole && !dc_partial_size(p)) unlink(p->temporary);
    close(p->fd);
    p->fd = -1;
    return dc_ctx_status(ctx);
}
