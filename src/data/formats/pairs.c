#include "data/formats/pairs.h"

#include <stdlib.h>
#include <string.h>

#include "base/os/file.h"
#include "base/text/text.h"

typedef struct {
    dc_draft *draft;
    const dc_format *format;
    dc_pairs *pairs;
    size_t capacity;
    const char *recognised; /* the deepest folder that holds those that are labels at a glance */
} finder;

/* `name` is relative to the source. */
static bool is_in_other_split(const char *source, const char *name) {
    char subfolder[DC_PATH_SIZE];
    dc_split_role own = dc_role_of_path(dc_base_name(source));
    for (const char *slash; (slash = strchr(name, '/')); name = slash + 1) {
        snprintf(subfolder, sizeof subfolder, "%.*s", (int)(slash - name), name);
        dc_split_role role = dc_role_of_path(subfolder);
        if (role != DC_UNNAMED_SPLIT && role != own) return true;
    }
    return false;
}

static bool is_recognised(const finder *f, const char *path) {
    char *text = dc_glance(f->draft->ctx, path);
    bool recognised = text && f->format->recognises(path, text);
    free(text);
    return recognised;
}

static bool visit(void *user, const dc_walked_folder *folder) {
    finder *f = user;
    dc_draft *draft = f->draft;
    dc_ctx *ctx = draft->ctx;
    dc_pairs *pairs = f->pairs;
    bool has_labels = false;
    if (folder->is_repeat) return false;
    for (int i = 0; i < folder->file_count; i++) {
        if (!dc_has_extension(folder->files[i], f->format->extension)) continue;
        const char *path =
            dc_pool_format(ctx, &draft->scratch, "%s/%s", folder->path, folder->files[i]);
        if (!path) break;
        if (is_in_other_split(draft->path, path + strlen(draft->path) + 1)) {
            if (!is_recognised(f, path)) continue;
            dc_protect(ctx, path);
            dc_found(&draft->findings, DC_FOUND_OTHER_SPLIT, path, "%s", path);
        } else if (dc_grow(ctx, &pairs->items, &f->capacity, (size_t)pairs->count + 1,
                           sizeof *pairs->items)) {
            pairs->items[pairs->count++] = (dc_pair){.labels = path};
            has_labels = has_labels || is_recognised(f, path);
        }
    }
    const char *own = has_labels ? dc_pool_format(ctx, &draft->scratch, "%s", folder->path) : NULL;
    if (own)
        f->recognised =
            f->recognised ? dc_shared_folder(ctx, &draft->scratch, f->recognised, own) : own;
    return true;
}

static int by_stem(const void *a, const void *b) {
    return strcmp(((const dc_pair *)a)->stem, ((const dc_pair *)b)->stem);
}

/* Keeps the files that are in the folder of labels, and returns whether any is in a subfolder. */
static bool give_stems(dc_draft *draft, dc_pairs *pairs, const char *suffix) {
    size_t length = strlen(pairs->folder);
    int kept = 0;
    bool is_nested = false;
    for (int i = 0; i < pairs->count; i++) {
        const char *path = pairs->items[i].labels;
        if (strncmp(path, pairs->folder, length) != 0 || path[length] != '/') continue;
        const char *name = path + length + 1;
        const char *end = strrchr(name, '.');
        if (suffix && (size_t)(end - name) > strlen(suffix) &&
            dc_starts_with(end - strlen(suffix), suffix))
            end -= strlen(suffix);
        const char *stem =
            dc_pool_format(draft->ctx, &draft->scratch, "%.*s", (int)(end - name), name);
        if (stem) pairs->items[kept++] = (dc_pair){path, stem, NULL};
        is_nested |= strchr(name, '/') != NULL;
    }
    pairs->count = kept;
    if (kept) qsort(pairs->items, kept, sizeof *pairs->items, by_stem);
    return is_nested;
}

/* As day1/images/a for day1/labels/a. */
static dc_listing_match find_mirrored(const dc_listing *images, const char *stem) {
    char name[DC_PATH_SIZE];
    const char *last = NULL;
    for (const char *at = stem; (at = strstr(at, "labels/")); at++) last = at;
    if (!last) return (dc_listing_match){-1, -1};
    snprintf(name, sizeof name, "%.*simages%s", (int)(last - stem), stem, last + strlen("labels"));
    return dc_listing_find(images, name);
}

static void pair_up(finder *f) {
    dc_draft *draft = f->draft;
    dc_pairs *pairs = f->pairs;
    const char **names = pairs->images.names;
    int kept = 0;
    for (int i = 0; i < pairs->count && dc_ok(draft->ctx); i++) {
        dc_pair pair = pairs->items[i];
        dc_listing_match match = dc_listing_find(&pairs->images, pair.stem);
        if (match.index < 0) match = find_mirrored(&pairs->images, pair.stem);
        if (match.index < 0 && !is_recognised(f, pair.labels)) continue;
        if (match.rival >= 0)
            dc_fail(draft->ctx, DC_ERR_DATA, "%s: both %s and %s could be its image; remove one",
                    pair.labels, names[match.index], names[match.rival]);
        if (match.index >= 0) pair.image = names[match.index];
        if (match.index >= 0) pairs->taken[match.index] = true;
        if (match.rival >= 0) pairs->taken[match.rival] = true;
        if (!dc_found_error(&draft->findings, DC_FOUND_BAD_LABELS, pair.labels))
            pairs->items[kept++] = pair;
    }
    pairs->count = kept;
}

bool dc_pairs_find(dc_draft *draft, const dc_format *format, dc_pairs *pairs) {
    dc_ctx *ctx = draft->ctx;
    finder f = {draft, format, pairs, 0, NULL};
    *pairs = (dc_pairs){0};
    dc_walk(ctx, draft->path, DC_ANY_DEPTH, visit, &f);
    if (!f.recognised)
        dc_fail(ctx, DC_ERR_DATA,
                "%s: there is no %s in this folder but that of its splits, such as %s; name the "
                "folder of one",
                draft->path, format->name, draft->findings.tallies[DC_FOUND_OTHER_SPLIT].first);
    if (!dc_ok(ctx) || !f.recognised) return false;
    pairs->folder = f.recognised;
    bool is_nested = give_stems(draft, pairs, format->suffix);
    dc_probes probes = {.count = DC_MIN(pairs->count, DC_MAX_PROBES)};
    for (int i = 0; i < probes.count; i++)
        probes.names[i] = pairs->items[dc_probe_index(i, pairs->count)].stem;
    if (!draft->set->images_folder && dc_ok(ctx))
        dc_draft_set_images_folder(draft,
                                   (format->find_images ? format->find_images : dc_find_voc_images)(
                                       &draft->findings, &draft->scratch, pairs->folder, &probes));
    if (!dc_ok(ctx)) return false;
    dc_listing_read(ctx, &pairs->images, draft->set->images_folder, DC_FILE_IMAGE,
                    is_nested ? DC_ANY_DEPTH : 0);
    pairs->taken = dc_pool_alloc(ctx, &draft->scratch, pairs->images.count, sizeof(bool));
    pair_up(&f);
    return dc_ok(ctx);
}

void dc_pairs_release(dc_pairs *pairs) {
    free(pairs->items);
    dc_listing_release(&pairs->images);
}

bool dc_pairs_is_bare(const dc_pairs *pairs, int image) {
    return !pairs->taken[image] && !is_in_other_split(pairs->folder, pairs->images.names[image]);
}

void dc_pairs_report_bare(dc_draft *draft, const dc_pairs *pairs) {
    char path[DC_PATH_SIZE];
    for (int i = 0; i < pairs->images.count; i++)
        if (dc_pairs_is_bare(pairs, i) &&
            dc_path(draft->ctx, path, "%s/%s", draft->set->images_folder, pairs->images.names[i]))
            dc_found(&draft->findings, DC_FOUND_BARE_IMAGE, path, "%s", pairs->images.names[i]);
}

void dc_pairs_report_strays(dc_draft *draft, const dc_pairs *pairs) {
    int strays = 0;
    for (const dc_pair *p = pairs->items; p < pairs->items + pairs->count; p++) {
        if (p->image) continue;
        strays++;
        dc_protect(draft->ctx, p->labels);
        dc_found(&draft->findings, DC_FOUND_STRAY_LABELS, p->labels, "%s", p->labels);
    }
    if (strays && strays == pairs->count)
        dc_fail(draft->ctx, DC_ERR_DATA,
                "%s: its labels need their images, and none of those is in %s; give their folder",
                draft->path, draft->set->images_folder);
}
