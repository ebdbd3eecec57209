#include "base/os/file.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/memo.h"

/* Most outputs are new files, so the inputs are looked up on the disk only once one is not. */
struct dc_guard {
    pthread_mutex_t lock;
    const char **pending;
    size_t pending_count, pending_capacity;
    dc_memo paths; /* by identity */
    dc_pool pool;
};

typedef struct {
    uint64_t device, inode;
} identity;

/* A terminal or a pipe may be both read and written, so only plain files have one. */
static bool identify(const char *path, identity *id) {
    struct stat info;
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode)) return false;
    *id = (identity){info.st_dev, info.st_ino};
    return true;
}

dc_guard *dc_guard_new(dc_ctx *ctx) {
    dc_guard *guard = dc_alloc(ctx, 1, sizeof *guard);
    if (guard) pthread_mutex_init(&guard->lock, NULL);
    return guard;
}

void dc_guard_free(dc_guard *guard) {
    if (!guard) return;
    pthread_mutex_destroy(&guard->lock);
    free(guard->pending);
    dc_memo_release(&guard->paths);
    dc_pool_release(&guard->pool);
    free(guard);
}

void dc_protect(dc_ctx *ctx, const char *path) {
    dc_guard *g = dc_ctx_guard(ctx);
    if (!g || !path) return;
    pthread_mutex_lock(&g->lock);
    const char *copy = dc_pool_format(ctx, &g->pool, "%s", path);
    if (copy && dc_grow(ctx, &g->pending, &g->pending_capacity, g->pending_count + 1, sizeof copy))
        g->pending[g->pending_count++] = copy;
    pthread_mutex_unlock(&g->lock);
}

const char *dc_protected_as(dc_ctx *ctx, const char *path) {
    dc_guard *g = dc_ctx_guard(ctx);
    identity wanted, id;
    if (!g || !identify(path, &wanted)) return NULL;
    pthread_mutex_lock(&g->lock);
    for (size_t i = 0; i < g->pending_count; i++)
        if (identify(g->pending[i], &id))
            dc_memo_add(ctx, &g->paths, &id, sizeof id, &g->pending[i], sizeof(char *), NULL);
    g->pending_count = 0;
    const char *const *input = dc_memo_find(&g->paths, &wanted, sizeof wanted);
    pthread_mutex_unlock(&g->lock);
    /* An input that has been deleted may have left its inode to another file. */
    return input && dc_is_same_file(*input, path) ? *input : NULL;
}

dc_status dc_expect_unprotected(dc_ctx *ctx, const char *path, const char *what) {
    const char *input = dc_protected_as(ctx, path);
    if (input) dc_fail(ctx, DC_ERR_USAGE, "%s would overwrite %s, which is an input", what, input);
    return dc_ctx_status(ctx);
}
