#include "base/os/output.h"

#include <errno.h>
#include <string.h>

static bool lock(dc_ctx *ctx, const dc_partial *p, bool *has_waited) {
    if (dc_os_lock(p->fd, false)) return true;
    if (errno != EWOULDBLOCK) return false;
    if (!*has_waited) dc_note(ctx, "waiting for another process, which is writing %s", p->path);
    *has_waited = true;
    return dc_os_lock(p->fd, true);
}

/* Whoever held the lock before may have renamed the file, or removed it. */
static bool still_has_its_name(const dc_partial *p) {
    dc_file_info held, named;
    return dc_os_fstat(p->fd, &held) && dc_os_stat(p->temporary, &named) &&
           memcmp(&held.id, &named.id, sizeof held.id) == 0;
}

dc_status dc_partial_open(dc_ctx *ctx, dc_partial *p, const char *path) {
    p->fd = -1;
    if (!dc_path(ctx, p->path, "%s", path) || !dc_path(ctx, p->temporary, "%s.part", path) ||
        dc_make_folder_for(ctx, path) != DC_OK)
        return dc_ctx_status(ctx);
    dc_expect_unprotected(ctx, p->path, "a download");
    dc_expect_unprotected(ctx, p->temporary, "a download");
    for (bool has_waited = false; dc_ok(ctx);) {
        p->fd = dc_os_open(p->temporary, DC_OPEN_TO_APPEND);
        if (p->fd < 0) return dc_fail_io(ctx, p->temporary, "write");
        if (!lock(ctx, p, &has_waited))
            dc_fail_io(ctx, p->temporary, "lock");
        else if (still_has_its_name(p))
            break;
        dc_os_close(p->fd);
        p->fd = -1;
    }
    return dc_ctx_status(ctx);
}

int64_t dc_partial_size(const dc_partial *p) {
    dc_file_info info;
    return dc_os_fstat(p->fd, &info) ? info.size : 0;
}

dc_status dc_partial_append(dc_ctx *ctx, dc_partial *p, const char *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        int64_t written = dc_os_write(p->fd, bytes + done, size - done);
        if (written < 0) return dc_fail_io(ctx, p->temporary, "write");
        done += (size_t)written;
    }
    return DC_OK;
}

void dc_partial_empty(dc_ctx *ctx, dc_partial *p) {
    if (!dc_os_ftruncate(p->fd, 0)) dc_fail_io(ctx, p->temporary, "write");
}

dc_status dc_partial_close(dc_ctx *ctx, dc_partial *p, bool is_whole) {
    if (p->fd < 0) return dc_ctx_status(ctx);
    if (is_whole && (!dc_os_fsync(p->fd) || !dc_os_rename(p->temporary, p->path)))
        dc_fail_io(ctx, p->path, "write");
    if (!is_whole && !dc_partial_size(p)) dc_os_unlink(p->temporary);
    dc_os_close(p->fd);
    p->fd = -1;
    return dc_ctx_status(ctx);
}
