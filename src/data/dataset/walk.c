#include "data/dataset/walk.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memo.h"
#include "base/os/file.h"
#include "base/text/text.h"
#include "data/dataset/findings.h"

typedef struct {
    dc_walked_folder *items;
    size_t first, count, capacity;
} queue;

typedef struct {
    dc_ctx *ctx;
    const char *root;
    int depth;
    dc_walk_fn *visit;
    void *user;
    queue real, linked;
    dc_memo seen; /* folders and links, by identity */
    dc_tally closed;
    dc_pool pool;
} walk;

static bool is_new(walk *w, const dc_file_info *file) {
    return !dc_memo_find(&w->seen, &file->id, sizeof file->id) &&
           dc_memo_add(w->ctx, &w->seen, &file->id, sizeof file->id, "", 1, NULL);
}

/* Whether the folder `outer` is `inner` or holds it, once their links are resolved. */
static bool encloses(const char *outer, const char *inner) {
    char a[DC_PATH_SIZE], b[DC_PATH_SIZE];
    if (!dc_os_realpath(outer, a) || !dc_os_realpath(inner, b)) return false;
    size_t length = strlen(a);
    return dc_starts_with(b, a) && (a[length - 1] == '/' || b[length] == '/' || !b[length]);
}

static void push(walk *w, queue *q, const char *path, int depth) {
    const char *own = dc_pool_format(w->ctx, &w->pool, "%s", path);
    if (own && dc_grow(w->ctx, &q->items, &q->capacity, q->count + 1, sizeof *q->items))
        q->items[q->count++] = (dc_walked_folder){
            .path = own, .inner = own + strlen(w->root) + (depth > 0), .depth = depth};
}

static void enter(walk *w, const dc_walked_folder *parent, const char *name) {
    char path[DC_PATH_SIZE];
    dc_file_info file;
    if (!dc_path(w->ctx, path, "%s/%s", parent->path, name) || !dc_os_lstat(path, &file)) return;
    if (file.kind != DC_IS_LINK)
        push(w, &w->real, path, parent->depth + 1);
    else if (!encloses(path, parent->path) && !encloses(path, w->root) && is_new(w, &file))
        push(w, &w->linked, path, parent->depth + 1);
}

static bool is_folder(walk *w, const dc_walked_folder *parent, const dc_folder_entry *entry) {
    if (entry->kind != DC_IS_LINK && entry->kind != DC_IS_UNKNOWN)
        return entry->kind == DC_IS_FOLDER;
    char path[DC_PATH_SIZE];
    dc_file_info file;
    if (!dc_path(w->ctx, path, "%s/%s", parent->path, entry->name)) return false;
    if (dc_os_stat(path, &file)) return file.kind == DC_IS_FOLDER;
    if (parent->depth < w->depth) dc_tally_add(&w->closed, "%s: %s", path, strerror(errno));
    return false;
}

static bool is_shown(const char *name) {
    return name[0] != '.' && strcmp(name, "__MACOSX") != 0;
}

static void visit_entries(walk *w, dc_walked_folder *folder, const dc_folder_entry *entries,
                          int count) {
    const char **names = dc_alloc(w->ctx, count, sizeof *names);
    if (!names) return;
    int first_folder = count; /* the folders' names fill the array from its end */
    for (int i = 0; i < count; i++)
        if (is_shown(entries[i].name))
            names[is_folder(w, folder, &entries[i]) ? --first_folder : folder->file_count++] =
                entries[i].name;
    folder->files = names;
    if (w->visit(w->user, folder) && folder->depth < w->depth)
        for (int i = count - 1; i >= first_folder; i--) enter(w, folder, names[i]);
    free(names);
}

static void visit_folder(walk *w, dc_walked_folder folder) {
    dc_pool names = {0};
    dc_folder_entry *entries;
    dc_file_info file;
    int count;
    if (dc_os_stat(folder.path, &file) &&
        dc_folder_list(w->ctx, &names, folder.path, &entries, &count)) {
        folder.is_repeat = !is_new(w, &file);
        visit_entries(w, &folder, entries, count);
    } else if (folder.depth) {
        dc_tally_add(&w->closed, "%s: %s", folder.path, strerror(errno));
    } else if (errno != ENOENT) {
        dc_fail(w->ctx, DC_ERR_IO, "%s: cannot list the folder: %s", folder.path, strerror(errno));
    }
    dc_pool_release(&names);
}

void dc_walk(dc_ctx *ctx, const char *root, int depth, dc_walk_fn *visit, void *user) {
    walk w = {.ctx = ctx, .root = root, .depth = depth, .visit = visit, .user = user};
    push(&w, &w.real, root, 0);
    while (dc_ok(ctx)) {
        queue *q = w.real.first < w.real.count ? &w.real : &w.linked;
        if (q->first == q->count) break;
        visit_folder(&w, q->items[q->first++]);
    }
    dc_tally_note(ctx, &w.closed, root, "folders and links that cannot be opened");
    free(w.real.items);
    free(w.linked.items);
    dc_memo_release(&w.seen);
    dc_pool_release(&w.pool);
}

char *dc_peek(dc_ctx *ctx, const char *path) {
    if (!dc_ok(ctx) || !dc_is_file(path)) return NULL;
    size_t size;
    dc_guard *guard = dc_ctx_set_guard(ctx, NULL);
    char *text = dc_text_read(ctx, path, DC_MAX_SOURCE_BYTES, &size);
    if (dc_ctx_status(ctx) == DC_ERR_DATA) {
        dc_clear_error(ctx);
        text = dc_file_read(ctx, path, DC_MAX_SOURCE_BYTES, NULL);
    }
    dc_ctx_set_guard(ctx, guard);
    if (dc_ctx_status(ctx) != DC_ERR_MEMORY) dc_clear_error(ctx);
    return text;
}
