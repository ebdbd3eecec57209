#include "base/os/file.h"

#include <stdlib.h>

#include "base/memo.h"
#include "base/os/thread.h"

/* Most outputs are new files, so the inputs are looked up on the disk only once one is not. */
struct dc_guard {
    dc_mutex lock;
    const char **pending;
    size_t pending_count, pending_capacity;
    dc_memo paths; /* by identity */
    dc_pool pool;
};

/* A terminal or a pipe may be both read and written, so only plain files have an identity. */
static bool identify(const char *path, dc_file_id *id) {
    dc_file_info info;
    if (!dc_os_stat(path, &info) || info.kind != DC_IS_FILE) return false;
    *id = info.id;
    return true;
}

dc_guard *dc_guard_new(dc_ctx *ctx) {
    dc_guard *guard = dc_alloc(ctx, 1, sizeof *guard);
    if (guard) dc_mutex_init(&guard->lock);
    return guard;
}

void dc_guard_free(dc_guard *guard) {
    if (!guard) return;
    free(guard->pending);
    dc_memo_release(&guard->paths);
    dc_pool_release(&guard->pool);
    free(guard);
}

void dc_protect(dc_ctx *ctx, const char *path) {
    dc_guard *g = dc_ctx_guard(ctx);
    if (!g || !path) return;
    dc_mutex_lock(&g->lock);
    const char *copy = dc_pool_format(ctx, &g->pool, "%s", path);
    if (copy && dc_grow(ctx, &g->pending, &g->pending_capacity, g->pending_count + 1, sizeof copy))
        g->pending[g->pending_count++] = copy;
    dc_mutex_unlock(&g->lock);
}

const char *dc_protected_as(dc_ctx *ctx, const char *path) {
    dc_guard *g = dc_ctx_guard(ctx);
    dc_file_id wanted, id;
    if (!g || !identify(path, &wanted)) return NULL;
    dc_mutex_lock(&g->lock);
    for (size_t i = 0; i < g->pending_count; i++)
        if (identify(g->pending[i], &id))
            dc_memo_add(ctx, &g->paths, &id, sizeof id, &g->pending[i], sizeof(char *), NULL);
    g->pending_count = 0;
    const char *const *input = dc_memo_find(&g->paths, &wanted, sizeof wanted);
    dc_mutex_unlock(&g->lock);
    /* An input that has been deleted may have left its inode to another file. */
    return input && dc_is_same_file(*input, path) ? *input : NULL;
}

dc_status dc_expect_unprotected(dc_ctx *ctx, const char *path, const char *what) {
    const char *input = dc_protected_as(ctx, path);
    if (input) dc_fail(ctx, DC_ERR_USAGE, "%s would overwrite %s, which is an input", what, input);
    return dc_ctx_status(ctx);
}
