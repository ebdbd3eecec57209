#include "data/dataset/listing.h"

#include <stdlib.h>
#include <string.h>

#include "base/memo.h"
#include "base/os/file.h"
#include "base/os/output.h"
#include "base/text/text.h"

enum { DEEPEST = 64 };

/* `prefix` is "", or ends with a slash. */
static void add(dc_ctx *ctx, dc_image_files *f, const char *prefix, int length, const char *name) {
    size_t needed = (size_t)f->count + 1;
    const char *path = dc_pool_format(ctx, &f->pool, "%.*s%s", length, prefix, name);
    if (!path || !dc_grow(ctx, &f->paths, &f->path_capacity, needed, sizeof *f->paths) ||
        !dc_grow(ctx, &f->names, &f->name_capacity, needed, sizeof *f->names))
        return;
    dc_protect(ctx, path);
    f->paths[f->count] = path;
    f->names[f->count++] = path + length;
}

static int compare_names(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

int dc_image_files_add(dc_ctx *ctx, dc_image_files *files, const char *path) {
    int before = files->count;
    char folder[DC_PATH_SIZE];
    if (!dc_is_folder(path)) {
        add(ctx, files, path, (int)(dc_base_name(path) - path), dc_base_name(path));
    } else if (dc_path(ctx, folder, "%s%s", path, *dc_base_name(path) ? "/" : "")) {
        dc_listing listing = {0};
        dc_listing_read(ctx, &listing, path, DC_FILE_IMAGE, DEEPEST);
        if (listing.count) qsort(listing.names, listing.count, sizeof(char *), compare_names);
        for (int i = 0; i < listing.count; i++)
            add(ctx, files, folder, (int)strlen(folder), listing.names[i]);
        dc_listing_release(&listing);
    }
    return files->count - before;
}

void dc_image_files_release(dc_image_files *files) {
    free(files->paths);
    free(files->names);
    dc_pool_release(&files->pool);
    *files = (dc_image_files){0};
}

static const char *written_extension(const char *extension) {
    static const char *const kept[] = {".jpg", ".jpeg", ".jfif", ".png"};
    for (int i = 0; i < DC_COUNT(kept); i++)
        if (dc_strcasecmp(extension, kept[i]) == 0) return extension;
    return ".png";
}

typedef struct {
    dc_ctx *ctx;
    dc_pool *pool;
    const char *folder;
    bool for_videos;
    dc_memo taken; /* for each folded path, the last number that a picture of that name was given */
} namer;

static const char *picture_path(namer *n, const char *name, int copy) {
    const char *end = dc_file_kind_of(name) == DC_FILE_IMAGE ? strrchr(name, '.') : NULL;
    if (!end || n->for_videos) end = name + strlen(name);
    char suffix[16] = "";
    if (copy > 1) snprintf(suffix, sizeof suffix, "-%d", copy);
    return dc_pool_format(n->ctx, n->pool, "%s%s%.*s%s%s", n->folder,
                          *dc_base_name(n->folder) ? "/" : "", (int)(end - name), name, suffix,
                          n->for_videos ? ".mp4" : written_extension(end));
}

/* Takes the path and returns NULL, or returns its entry if it is taken. Case does not tell two
 * apart, since some disks ignore it. */
static int *take(namer *n, const char *path) {
    const char *key = path ? dc_utf8_fold(n->ctx, n->pool, path) : NULL;
    int *last = key ? dc_memo_find(&n->taken, key, strlen(key)) : NULL;
    if (key && !last)
        dc_memo_add(n->ctx, &n->taken, key, strlen(key), &(int){1}, sizeof(int), NULL);
    return last;
}

static const char **drawn_paths(dc_ctx *ctx, dc_pool *pool, const char *const *names, int count,
                                const char *folder, bool for_videos) {
    const char *what = for_videos ? "a drawn video" : "a picture";
    const char **outputs = dc_pool_alloc(ctx, pool, count, sizeof *outputs);
    int **last = dc_pool_alloc(ctx, pool, count, sizeof *last);
    if (!outputs || !last) return NULL;
    /* Own names are given out first, so that a second a.jpg cannot take the name of a-2.jpg. */
    namer n = {ctx, pool, folder, .for_videos = for_videos};
    for (int i = 0; i < count; i++) last[i] = take(&n, outputs[i] = picture_path(&n, names[i], 1));
    for (int i = 0; i < count; i++)
        for (bool is_taken = last[i]; is_taken; is_taken = take(&n, outputs[i]))
            outputs[i] = picture_path(&n, names[i], ++*last[i]);
    dc_memo_release(&n.taken);
    for (int i = 0; i < count && dc_ok(ctx); i++) {
        const char *input = dc_protected_as(ctx, outputs[i]);
        if (input)
            dc_fail(ctx, DC_ERR_USAGE,
                    "%s would overwrite %s, which is an input; draw to a folder outside "
                    "those that are read",
                    what, input);
    }
    if (count && dc_ok(ctx)) dc_output_check(ctx, outputs[0], what);
    return dc_ok(ctx) ? outputs : NULL;
}

const char **dc_picture_paths(dc_ctx *ctx, dc_pool *pool, const char *const *names, int count,
                              const char *folder) {
    return drawn_paths(ctx, pool, names, count, folder, false);
}

const char **dc_video_paths(dc_ctx *ctx, dc_pool *pool, const char *const *stems, int count,
                            const char *folder) {
    return drawn_paths(ctx, pool, stems, count, folder, true);
}
