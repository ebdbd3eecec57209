/* Finds the labels in a folder as a labelling program or a publisher left it. */
#include <ctype.h>
#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/guard.h"
#include "base/plain_text.h"
#include "base/text.h"
#include "data/folders.h"
#include "data/listing.h"
#include "data/splits.h"

enum { SEARCH_DEPTH = 4, XML_FILES_TO_TRY = 8 };
enum { TRAINVAL = DC_SPLITS, UNNAMED }; /* further roles */

typedef struct {
    const char *path;
    int role;
    bool is_spare; /* it counts only where there is nothing else */
} candidate;

typedef struct {
    dc_ctx *ctx;
    dc_pool *pool;
    const char *root;
    candidate *found;
    size_t count, capacity;
} search;

static int role_of_word(const char *word, size_t length) {
    static const struct {
        const char *word;
        int role;
    } words[] = {
        {"train", DC_TRAIN_SPLIT}, {"training", DC_TRAIN_SPLIT}, {"trainval", TRAINVAL},
        {"val", DC_VAL_SPLIT},     {"valid", DC_VAL_SPLIT},      {"validation", DC_VAL_SPLIT},
        {"eval", DC_VAL_SPLIT},    {"test", DC_TEST_SPLIT},      {"testing", DC_TEST_SPLIT}};
    for (int i = 0; i < DC_COUNT(words); i++)
        if (strlen(words[i].word) == length && strncasecmp(words[i].word, word, length) == 0)
            return words[i].role;
    return UNNAMED;
}

/* The last word that names a role decides. */
static int role_of_path(const char *path) {
    int role = UNNAMED;
    while (*path) {
        size_t length = 0;
        while (isalpha((unsigned char)path[length])) length++;
        int named = role_of_word(path, length);
        if (named != UNNAMED) role = named;
        path += DC_MAX(length, 1);
    }
    return role;
}

static void add(search *s, const char *path, bool is_spare) {
    candidate made = {dc_pool_format(s->ctx, s->pool, "%s", path),
                      role_of_path(path + strlen(s->root)), is_spare};
    if (made.path && dc_grow(s->ctx, &s->found, &s->capacity, s->count + 1, sizeof made))
        s->found[s->count++] = made;
}

static int is_shown(const struct dirent *entry) {
    return entry->d_name[0] != '.' && strcmp(entry->d_name, "__MACOSX") != 0 &&
           dc_file_kind_of(entry->d_name) == DC_FILE_OTHER;
}

/* Visits, in order of name, all that is not hidden, an image or XML. */
static void for_each(search *s, const char *folder, void (*visit)(search *, const char *, int),
                     int depth) {
    struct dirent **entries = NULL;
    int count = folder ? scandir(folder, &entries, is_shown, alphasort) : 0;
    char path[DC_PATH_SIZE];
    for (int i = 0; i < count; i++) {
        if (dc_ok(s->ctx) && dc_path(s->ctx, path, "%s/%s", folder, entries[i]->d_name))
            visit(s, path, depth);
        free(entries[i]);
    }
    free(entries);
}

static bool has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

/* The text for free(), or NULL: an error here would hide the labels beside the file. A look does
 * not make the file an input, since it may be one that this command wrote before. */
static char *peek(search *s, const char *path) {
    size_t size;
    dc_guard *guard = dc_ctx_set_guard(s->ctx, NULL);
    char *text = dc_is_file(path) ? dc_text_read(s->ctx, path, DC_MAX_SOURCE_BYTES, &size) : NULL;
    dc_ctx_set_guard(s->ctx, guard);
    if (dc_ctx_status(s->ctx) != DC_ERR_MEMORY) dc_clear_error(s->ctx);
    return text;
}

/* It does not parse, so that a damaged file is found, and then gets the reader's error. */
static void visit_json(search *s, const char *path) {
    static const char *const other_tasks[] = {"captions_", "person_keypoints_", "stuff_",
                                              "panoptic_", "image_info_"};
    for (int i = 0; i < DC_COUNT(other_tasks); i++) {
        if (!dc_starts_with(dc_base_name(path), other_tasks[i])) continue;
        add(s, path, true);
        return;
    }
    char *text = peek(s, path);
    if (!text) add(s, path, true);
    if (text && text[strspn(text, DC_SPACES)] == '{' &&
        (strstr(text, "\"file_name\"") || strstr(text, "\"image_id\""))) {
        bool is_our_copy = dc_starts_with(text, DC_COCO_START);
        if (!is_our_copy) dc_protect(s->ctx, path);
        add(s, path, is_our_copy);
    }
    free(text);
}

static bool holds_voc_xml(search *s, const char *folder) {
    if (!dc_holds(folder, DC_FILE_XML)) return false;
    dc_listing xml = {0};
    dc_listing_read(s->ctx, &xml, folder, DC_FILE_XML, 0);
    bool found = false;
    char path[DC_PATH_SIZE];
    for (int i = 0; i < DC_MIN(xml.count, XML_FILES_TO_TRY) && !found; i++) {
        const char *name = xml.names[xml.by_stem[i].index];
        char *text = dc_path(s->ctx, path, "%s/%s", folder, name) ? peek(s, path) : NULL;
        found = text && (strstr(text, "<annotation") || strstr(text, "<Annotation"));
        free(text);
    }
    dc_listing_release(&xml);
    return found;
}

/* VOC's lists for one class, such as cat_train.txt, are not splits. */
static void visit_list(search *s, const char *path, int depth) {
    (void)depth;
    const char *name = dc_base_name(path);
    struct stat file;
    if (has_extension(name, ".txt") && role_of_word(name, strcspn(name, ".")) != UNNAMED &&
        stat(path, &file) == 0 && file.st_size > 0)
        add(s, path, false);
}

/* Returns whether the folder is VOC's Annotations, and now accounted for. */
static bool visit_annotations(search *s, const char *folder) {
    const char *root = dc_parent_folder(s->ctx, s->pool, folder);
    const char *sets = dc_find_folder(s->ctx, s->pool, root, "ImageSets");
    if (!dc_is_annotations(folder) || strcmp(folder, s->root) == 0 ||
        !(sets || dc_holds(folder, DC_FILE_XML)))
        return false;
    const char *places[] = {dc_find_folder(s->ctx, s->pool, sets, "Main"), sets, root};
    size_t before = s->count;
    for (int i = 0; i < DC_COUNT(places) && s->count == before; i++)
        for_each(s, places[i], visit_list, 0);
    if (s->count == before) add(s, folder, false);
    return true;
}

static void visit(search *s, const char *path, int depth) {
    if (!dc_is_folder(path)) {
        if (has_extension(path, ".json")) visit_json(s, path);
    } else if (depth <= SEARCH_DEPTH && !visit_annotations(s, path)) {
        if (holds_voc_xml(s, path)) add(s, path, false);
        for_each(s, path, visit, depth + 1);
    }
}

static void drop_spares(search *s) {
    size_t kept = 0;
    for (size_t i = 0; i < s->count; i++)
        if (!s->found[i].is_spare) s->found[kept++] = s->found[i];
    if (kept) s->count = kept;
}

/* The one candidate with this role, or NULL. */
static const char *only(search *s, int role) {
    const char *path = NULL;
    for (const candidate *c = s->found; c < s->found + s->count; c++) {
        if (c->role != role) continue;
        if (path)
            dc_fail(s->ctx, DC_ERR_DATA,
                    "%s: both %s and %s hold labels, and their names do not tell which split each "
                    "is; give one of them, or a folder with just one set",
                    s->root, path, c->path);
        path = c->path;
    }
    return path;
}

static void choose(search *s, dc_split *split) {
    const char *train = only(s, DC_TRAIN_SPLIT), *val = only(s, DC_VAL_SPLIT);
    const char *test = only(s, DC_TEST_SPLIT), *both = train && val ? NULL : only(s, TRAINVAL);
    if (both) val = NULL; /* it is part of that */
    if (both || !train) train = both ? both : only(s, UNNAMED);
    if (s->count == 1) {
        train = s->found->path;
        val = test = NULL;
    }
    if (!train)
        dc_fail(s->ctx, DC_ERR_DATA, "%s: it has %s and %s, but no labels to train on", s->root,
                s->found[0].path, s->found[1].path);
    split[DC_TRAIN_SPLIT].labels = train;
    split[DC_VAL_SPLIT].labels = val;
    split[DC_TEST_SPLIT].labels = test;
    for (const candidate *c = s->found; c < s->found + s->count && dc_ok(s->ctx); c++)
        if (c->role == UNNAMED && c->path != train)
            dc_note(s->ctx, "%s is left out, since its name says neither train, val nor test",
                    c->path);
}

dc_status dc_splits_find(dc_ctx *ctx, dc_splits *splits, const char *source) {
    char *root = dc_pool_format(ctx, &splits->pool, "%s", source);
    if (!dc_ok(ctx) || !root) return dc_ctx_status(ctx);
    for (size_t end = strlen(root); end > 1 && root[end - 1] == '/';) root[--end] = '\0';
    splits->split[DC_TRAIN_SPLIT].labels = root;
    if (!dc_is_folder(root)) return DC_OK;

    search s = {.ctx = ctx, .pool = &splits->pool, .root = root};
    visit(&s, root, 0);
    drop_spares(&s);
    if (s.count)
        choose(&s, splits->split);
    else
        dc_fail(
            ctx, DC_ERR_DATA,
            "%s: there is no VOC XML or COCO JSON in it, or up to %d folders down; if the labels "
            "are YOLO text, CSV or a tool's own JSON, export them as Pascal VOC or COCO",
            root, SEARCH_DEPTH);
    free(s.found);
    return dc_ctx_status(ctx);
}
