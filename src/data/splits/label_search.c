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

enum { NEAR_DEPTH = 4 };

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
    dc_look look;
    dc_label_source json; /* how COCO JSON ranks in the folder that is being visited */
    bool has_named_foreign;
} search;

static void add(search *s, const char *path, dc_label_source made) {
    dc_label_search *found = &s->found;
    made.path = dc_pool_format(s->ctx, s->pool, "%s", path);
    if (!made.format) made.role = dc_role_of_path(path + strlen(s->root));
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

/* The JSON of Create ML, VIA or VoTT. */
static bool is_foreign(const char *text) {
    return strstr(text, "\"coordinates\"") || strstr(text, "\"regions\"");
}

/* It does not parse, so that a damaged file is found, and then gets the reader's error. Labels in
 * a format that is not read are named by the first in each folder. */
static void visit_json(void *user, const char *path, const char *text) {
    search *s = user;
    dc_label_source made = s->json;
    const char *start = text ? text + strspn(text, DC_SPACES) : "";
    bool has_objects = strstr(start, "\"image_id\"");
    bool is_coco = dc_coco_format.recognises(path, start);
    if (is_for_other_task(path)) {
        dc_protect(s->ctx, path);
        add(s, path, spare("its name is that of COCO's labels for another task"));
    } else if (is_coco && dc_starts_with(start, DC_COCO_START)) {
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
    } else if (!s->has_named_foreign && is_foreign(start)) {
        s->has_named_foreign = true;
        add(s, path,
            (dc_label_source){.rank = DC_RANK_NEVER, .drawback = "detc does not read its format"});
    }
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
    bool holds_xml = dc_holds_voc_xml(s->ctx, folder);
    xml_group *group = group_for(s, folder, holds_xml);
    if (group && holds_xml) add_to_group(s, group, folder->path);
    bool among_xml = group && group->first && group->depth > 0 && dc_is_annotations(group->top);
    s->json = among_xml ? spare("it lies among VOC XML") : at_depth(folder->depth);
    s->has_named_foreign = false;
    dc_look_in(&s->look, folder);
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

/* The folder down to which the labels of one source may lie: the last that names their split, or
 * else the last that is named for labels, or else the root. Returns the length of its path. */
static size_t top_of(const search *s, const char *folder) {
    size_t root = strlen(s->root), named = 0, labels = root;
    char name[DC_PATH_SIZE];
    for (size_t at = root, length; folder[at]; at += 1 + length) {
        length = strcspn(folder + at + 1, "/");
        snprintf(name, sizeof name, "%.*s", (int)length, folder + at + 1);
        if (dc_role_of_path(name) != DC_UNNAMED_SPLIT) named = at + 1 + length;
        if (dc_is_labels_folder(name)) labels = at + 1 + length;
    }
    return named ? named : labels;
}

/* Folders with a file for each image make one source where they have the same top. */
static void add_folder(search *s, dc_memo *tops, const dc_sighting *seen, dc_label_source made) {
    const char *key = dc_pool_format(s->ctx, s->pool, "%d %.*s", made.rank,
                                     (int)top_of(s, seen->source), seen->source);
    const size_t *known = key ? dc_memo_find(tops, key, strlen(key)) : NULL;
    if (known) {
        const char **shared = &s->found.items[*known].path;
        const char *both = dc_shared_folder(s->ctx, s->pool, *shared, seen->source);
        if (both) *shared = both;
    } else if (key) {
        size_t index = s->found.count;
        add(s, seen->source, made);
        if (dc_ok(s->ctx)) dc_memo_add(s->ctx, tops, key, strlen(key), &index, sizeof index, NULL);
    }
}

/* Lists of images are YOLO's only where there is such text, and one of them is to train on. */
static bool has_yolo_lists(const search *s) {
    bool has_text = false, trains = false;
    for (size_t i = 0; i < s->look.count; i++) {
        const dc_sighting *seen = &s->look.items[i];
        dc_split_role role = dc_role_of_path(dc_base_name(seen->file));
        has_text |= seen->format == &dc_yolo_format;
        trains |= seen->format == &dc_yolo_list_format &&
                  (role == DC_TRAIN_SPLIT || role == DC_TRAINVAL_SPLIT);
    }
    return has_text && trains;
}

/* The reader of VOC takes these with its XML. */
static bool is_voc_masks(const search *s, const dc_sighting *seen) {
    if (strcmp(dc_base_name(seen->source), "SegmentationObject") != 0) return false;
    const char *xml =
        dc_find_labels_folder(s->ctx, s->pool, dc_parent_folder(s->ctx, s->pool, seen->source));
    return xml && dc_holds(xml, DC_FILE_XML);
}

static void add_sightings(search *s) {
    dc_memo tops = {0};
    bool has_lists = has_yolo_lists(s);
    for (size_t i = 0; i < s->look.count && dc_ok(s->ctx); i++) {
        const dc_sighting *seen = &s->look.items[i];
        if ((seen->format == &dc_yolo_list_format && !has_lists) || is_voc_masks(s, seen)) continue;
        dc_protect(s->ctx, seen->file);
        dc_label_source made = {
            .format = seen->format,
            .file = seen->file,
            .role = dc_role_of_path(seen->part ? seen->part : seen->source + strlen(s->root)),
            .rank = seen->drawback ? DC_RANK_NEVER
                                   : DC_RANK_OTHER_FORMAT + dc_format_rank(seen->format),
            .drawback = seen->drawback ? seen->drawback : "labels in another format are used"};
        if (seen->format->read_folder)
            add_folder(s, &tops, seen, made);
        else
            add(s, seen->source, made);
    }
    dc_memo_release(&tops);
}

static int by_path(const void *a, const void *b) {
    return strcmp(((const dc_label_source *)a)->path, ((const dc_label_source *)b)->path);
}

dc_label_search dc_search_labels(dc_ctx *ctx, dc_pool *pool, const char *root) {
    search s = {.ctx = ctx, .pool = pool, .root = root};
    s.look = (dc_look){.ctx = ctx, .pool = pool, .visit_json = visit_json, .user = &s};
    dc_walk(ctx, root, DC_ANY_DEPTH, visit, &s);
    add_sightings(&s);
    free(s.look.items);
    for (size_t i = 0; i < s.group_count; i++) add_group(&s, &s.groups[i]);
    if (s.found.count) qsort(s.found.items, s.found.count, sizeof *s.found.items, by_path);
    free(s.groups);
    dc_memo_release(&s.group_of);
    return s.found;
}

dc_label_search dc_search_parts(dc_ctx *ctx, dc_pool *pool, const char *file) {
    search s = {.ctx = ctx, .pool = pool, .root = file, .look = {.ctx = ctx, .pool = pool}};
    dc_look_for_parts(&s.look, file);
    add_sightings(&s);
    free(s.look.items);
    return s.found;
}
