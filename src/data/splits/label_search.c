#include "data/splits/search.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/memo.h"
#include "base/os/file.h"
#include "base/text/text.h"
#include "data/dataset/listing.h"
#include "data/formats/folders.h"
#include "data/formats/formats.h"

enum { NEAR_DEPTH = 4, FOREIGN_FILES_TO_TRY = 8 };

/* Folders of XML that make one source: a folder that holds XML, or is named for labels or for a
 * split, and those below it that start no other set. */
typedef struct {
    const char *top;
    const char *shared;         /* the deepest folder that holds all the XML; NULL without any */
    const char *first, *second; /* folders that hold XML */
    int depth;
    bool is_whole; /* VOC's Annotations, whose subfolders are its own whatever their names */
    bool has_lists, has_parted;
} xml_group;

typedef struct {
    dc_ctx *ctx;
    dc_pool *pool;
    const char *root;
    dc_label_search found;
    xml_group *groups;
    size_t group_count, group_capacity;
    dc_memo group_of; /* a folder's path gives an index */
} search;

static void add(search *s, const char *path, dc_label_source made) {
    dc_label_search *found = &s->found;
    made.path = dc_pool_format(s->ctx, s->pool, "%s", path);
    made.role = dc_role_of_path(path + strlen(s->root));
    if (made.path &&
        dc_grow(s->ctx, &found->items, &found->capacity, found->count + 1, sizeof made))
        found->items[found->count++] = made;
}

static dc_label_source at_depth(int depth) {
    if (depth <= NEAR_DEPTH) return (dc_label_source){0};
    return (dc_label_source){.rank = DC_RANK_DEEP, .drawback = "other labels lie less deep"};
}

static dc_label_source spare(const char *drawback) {
    return (dc_label_source){.rank = DC_RANK_SPARE, .drawback = drawback};
}

static bool is_for_other_task(const char *path) {
    static const char *const tasks[] = {"captions_", "person_keypoints_", "stuff_", "panoptic_",
                                        "image_info_"};
    for (int i = 0; i < DC_COUNT(tasks); i++)
        if (dc_starts_with(dc_base_name(path), tasks[i])) return true;
    return false;
}

/* The JSON of labelme, Create ML, Label Studio, VIA or VoTT; a table of boxes; or YOLO's text. */
static bool is_foreign(const char *path, const char *text) {
    static const char *const marks[] = {"\"shapes\"", "\"coordinates\"", "\"rectanglelabels\"",
                                        "\"regions\""};
    if (dc_has_extension(path, ".csv")) return strstr(text, "xmin") != NULL;
    for (int i = 0; i < DC_COUNT(marks) && dc_has_extension(path, ".json"); i++)
        if (strstr(text, marks[i])) return true;
    size_t length = strcspn(text, "\r\n"), spaces = 0;
    for (size_t i = 0; i < length; i++) spaces += text[i] == ' ';
    return spaces >= 4 && strspn(text, "0123456789. e-") == length && memchr(text, '.', length);
}

/* Returns whether it is labels in another format. It does not parse, so that a damaged file is
 * found, and then gets the reader's error. */
static bool visit_json(search *s, const char *path, dc_label_source made) {
    if (is_for_other_task(path)) {
        dc_protect(s->ctx, path);
        add(s, path, spare("its name is that of COCO's labels for another task"));
        return false;
    }
    char *text = dc_peek(s->ctx, path);
    const char *start = text ? text + strspn(text, DC_SPACES) : "";
    bool has_objects = strstr(start, "\"image_id\"");
    bool is_coco = *start == '{' && (has_objects || strstr(start, "\"file_name\""));
    bool foreign = !is_coco && is_foreign(path, start);
    if (is_coco && dc_starts_with(start, DC_COCO_START)) {
        add(s, path, spare("it is a copy that detc wrote"));
    } else if (is_coco) {
        if (has_objects && !strstr(start, "\"bbox\"") && !strstr(start, "\"segmentation\""))
            made = spare("its annotations have no boxes");
        made.is_empty = !has_objects;
        dc_protect(s->ctx, path);
        add(s, path, made);
    } else if (!text) {
        add(s, path, spare("it cannot be read"));
    } else if (!*start && dc_role_of_path(dc_base_name(path)) != DC_UNNAMED_SPLIT) {
        add(s, path, spare("it is empty"));
    }
    free(text);
    return foreign;
}

/* Labels in formats that are not read are named by the first in each folder. */
static void visit_files(search *s, const dc_walked_folder *folder, dc_label_source made) {
    bool named = false;
    char path[DC_PATH_SIZE];
    for (int i = 0, tried = 0; i < folder->file_count; i++) {
        const char *name = folder->files[i];
        bool is_json = dc_has_extension(name, ".json"), foreign = false;
        bool is_text = dc_has_extension(name, ".txt") || dc_has_extension(name, ".csv");
        if (!(is_json || is_text) || !dc_path(s->ctx, path, "%s/%s", folder->path, name)) continue;
        if (is_json) {
            foreign = visit_json(s, path, made);
        } else if (!named && tried++ < FOREIGN_FILES_TO_TRY) {
            char *text = dc_peek(s->ctx, path);
            foreign = text && is_foreign(path, text);
            free(text);
        }
        if (!foreign || named) continue;
        named = true;
        add(s, path,
            (dc_label_source){.rank = DC_RANK_NEVER, .drawback = "detc does not read its format"});
    }
}

static bool holds_voc_xml(search *s, const dc_walked_folder *folder) {
    bool found = false;
    char path[DC_PATH_SIZE];
    for (int i = 0; i < folder->file_count && !found; i++) {
        if (dc_file_kind_of(folder->files[i]) != DC_FILE_XML ||
            !dc_path(s->ctx, path, "%s/%s", folder->path, folder->files[i]))
            continue;
        char *text = dc_peek(s->ctx, path);
        found = !text || strstr(text, "<annotation") || strstr(text, "<Annotation");
        free(text);
    }
    return found;
}

/* Returns whether the lists stand for the folder. */
static bool add_lists(search *s, const xml_group *group, const dc_found_lists *of) {
    bool has_exact = false, trains = false;
    for (dc_split_role role = 0; role < DC_UNNAMED_SPLIT; role++) {
        const dc_found_lists *lists = &of[role];
        has_exact |= lists->exact != NULL;
        if (role == DC_TRAIN_SPLIT || role == DC_TRAINVAL_SPLIT)
            trains |= lists->exact || (lists->loose && !lists->rival);
    }
    bool stand = trains || (has_exact && dc_is_annotations(group->top));
    dc_label_source made = at_depth(group->depth);
    for (dc_split_role role = 0; role < DC_UNNAMED_SPLIT; role++) {
        const dc_found_lists *lists = &of[role];
        const char *path = lists->exact ? lists->exact : lists->loose;
        /* Beside VOC's own splits, its lists for one class, such as cat_val.txt, are none. */
        if (!path || (!lists->exact && has_exact && lists->has_flags)) continue;
        dc_label_source list = made;
        list.xml_folder = group->top;
        if (lists->rival || !stand)
            list = (dc_label_source){
                .rank = DC_RANK_NEVER,
                .drawback = lists->rival ? dc_pool_format(s->ctx, s->pool, "%s names other images",
                                                          lists->rival)
                                         : "there is no one list to train on"};
        add(s, path, list);
    }
    return stand;
}

static void find_lists(search *s, xml_group *group) {
    const char *name = dc_base_name(group->top);
    bool is_vocs = dc_is_annotations(name);
    if (!is_vocs && dc_role_of_path(group->top + strlen(s->root)) != DC_UNNAMED_SPLIT) return;
    bool looks_up = group->depth > 0 && (dc_is_labels_folder(name) ||
                                         (isalpha((uint8_t)*name) && dc_names_split_images(name)));
    const char *parent = looks_up ? dc_parent_folder(s->ctx, s->pool, group->top) : NULL;
    dc_found_lists lists[DC_UNNAMED_SPLIT];
    dc_search_lists(s->ctx, s->pool, group->top, parent, lists);
    group->has_lists = add_lists(s, group, lists);
    group->is_whole =
        group->has_lists || (is_vocs && dc_find_folder(s->ctx, s->pool, parent, "ImageSets"));
}

/* NULL if the folder is in none. */
static xml_group *group_for(search *s, const dc_walked_folder *folder, bool holds_xml) {
    const char *path = folder->path;
    const size_t *outer =
        folder->depth ? dc_memo_find(&s->group_of, path, (size_t)(dc_base_name(path) - 1 - path))
                      : NULL;
    size_t index = s->group_count;
    if (outer && (s->groups[*outer].is_whole || !dc_starts_other_set(s->groups[*outer].top, path)))
        index = *outer;
    else if (outer)
        s->groups[*outer].has_parted = true;
    if (index == s->group_count) {
        if (!holds_xml && !dc_is_labels_folder(path) &&
            dc_role_of_path(dc_base_name(folder->inner)) == DC_UNNAMED_SPLIT)
            return NULL;
        xml_group made = {dc_pool_format(s->ctx, s->pool, "%s", path), .depth = folder->depth};
        if (!made.top || !dc_grow(s->ctx, &s->groups, &s->group_capacity, index + 1, sizeof made))
            return NULL;
        find_lists(s, &made);
        s->groups[s->group_count++] = made;
    }
    dc_memo_add(s->ctx, &s->group_of, path, strlen(path), &index, sizeof index, NULL);
    return &s->groups[index];
}

static void add_to_group(search *s, xml_group *group, const char *folder) {
    const char *path = dc_pool_format(s->ctx, s->pool, "%s", folder);
    if (!path) return;
    if (!group->first)
        group->first = group->shared = path;
    else if (!group->second)
        group->second = path;
    while (strcmp(group->shared, group->top) != 0 && strcmp(group->shared, path) != 0 &&
           !(dc_starts_with(path, group->shared) && path[strlen(group->shared)] == '/')) {
        const char *parent = dc_parent_folder(s->ctx, s->pool, group->shared);
        group->shared = parent ? parent : group->top;
    }
}

static bool visit(void *user, const dc_walked_folder *folder) {
    search *s = user;
    /* A link such as train -> batch_1 gives the labels a name. */
    if (folder->is_repeat && dc_role_of_path(folder->inner) == DC_UNNAMED_SPLIT &&
        !dc_is_annotations(folder->path))
        return false;
    bool holds_xml = holds_voc_xml(s, folder);
    xml_group *group = group_for(s, folder, holds_xml);
    if (group && holds_xml) add_to_group(s, group, folder->path);
    bool among_xml = group && group->first && group->depth > 0 && dc_is_annotations(group->top);
    visit_files(s, folder, among_xml ? spare("it lies among VOC XML") : at_depth(folder->depth));
    return true;
}

static void add_group(search *s, const xml_group *group) {
    if (group->has_lists || !group->first) return;
    /* Annotations without XML of its own is read whole, with the splits that were parted from it.
     */
    if (group->has_parted && group->second && dc_is_annotations(group->shared) &&
        strcmp(group->shared, group->first) != 0) {
        add(s, group->first, at_depth(group->depth));
        add(s, group->second, at_depth(group->depth));
    } else {
        add(s, group->is_whole ? group->top : group->shared, at_depth(group->depth));
    }
}

static int by_path(const void *a, const void *b) {
    return strcmp(((const dc_label_source *)a)->path, ((const dc_label_source *)b)->path);
}

dc_label_search dc_search_labels(dc_ctx *ctx, dc_pool *pool, const char *root) {
    search s = {.ctx = ctx, .pool = pool, .root = root};
    dc_walk(ctx, root, DC_ANY_DEPTH, visit, &s);
    for (size_t i = 0; i < s.group_count; i++) add_group(&s, &s.groups[i]);
    if (s.found.count) qsort(s.found.items, s.found.count, sizeof *s.found.items, by_path);
    free(s.groups);
    dc_memo_release(&s.group_of);
    return s.found;
}
