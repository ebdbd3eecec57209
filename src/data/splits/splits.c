#include "data/splits/splits.h"

#include <stdlib.h>
#include <string.h>

#include "base/advice.h"
#include "base/memo.h"
#include "base/os/file.h"
#include "base/text/text.h"
#include "data/dataset/dataset.h"
#include "data/dataset/listing.h"
#include "data/formats/format.h"

typedef struct {
    dc_ctx *ctx;
    dc_splits *splits;
    bool listed;           /* every split has the same classes, which may differ in case alone */
    dc_memo exact, folded; /* names give indices; -1 for a folded name that several have */
    int settled;           /* the classes of earlier splits come first, and are this many */
} class_index;

static int *find_name(const dc_memo *memo, const char *name) {
    return dc_memo_find(memo, name, strlen(name) + 1);
}

static void add_name(class_index *index, dc_memo *memo, const char *name, int class) {
    dc_memo_add(index->ctx, memo, name, strlen(name) + 1, &class, sizeof class, NULL);
}

/* Adds the class if it is new. Two that one split keeps apart stay apart. NULL after an error. */
static dc_shared_class *class_named(class_index *index, const char *name) {
    dc_splits *s = index->splits;
    char *own = dc_pool_format(index->ctx, &s->pool, "%s", name);
    char *key = dc_utf8_fold(index->ctx, &s->pool, name);
    if (!own || !key) return NULL;
    if (!index->listed) own = dc_text_trim(own);
    key = dc_text_trim(key);
    const int *known = find_name(&index->exact, own), *alike = find_name(&index->folded, key);
    if (!known && alike && *alike >= 0 && *alike < index->settled) known = alike;
    if (known) return &s->classes[*known];
    if (!dc_grow(index->ctx, &s->classes, &s->class_capacity, (size_t)s->class_count + 1,
                 sizeof *s->classes))
        return NULL;
    add_name(index, &index->exact, own, s->class_count);
    add_name(index, &index->folded, key, alike ? -1 : s->class_count);
    s->classes[s->class_count].name = own;
    return &s->classes[s->class_count++];
}

typedef struct {
    int objects, boxes, images, last_image; /* the last counts from 1 */
} class_count;

static void count_classes(const dc_dataset *set, class_count *counts) {
    for (int i = 0; i < set->image_count; i++) {
        const dc_dataset_image *image = &set->images[i];
        for (int j = 0; j < image->object_count; j++) {
            const dc_object *object = &set->objects[image->first_object + j];
            class_count *count = &counts[object->label];
            count->objects++;
            if (dc_fate_of(image, object) > DC_BOX_REPAIRED) continue;
            count->boxes++;
            count->images += count->last_image != i + 1;
            count->last_image = i + 1;
        }
    }
}

static void add_classes(class_index *index, dc_split_role role) {
    const dc_dataset *set = index->splits->split[role].set;
    class_count *counts = dc_alloc(index->ctx, set->class_count, sizeof *counts);
    if (!counts) return;
    count_classes(set, counts);
    index->settled = index->splits->class_count;
    dc_findings findings = dc_findings_of(index->ctx, set);
    for (int k = 0; k < set->class_count; k++) {
        const char *name = set->classes[k].name;
        dc_shared_class *class =
            counts[k].objects || index->listed ? class_named(index, name) : NULL;
        if (!class) continue;
        if (strcmp(class->name, name) != 0 || class->images[role])
            dc_found(&findings, DC_FOUND_RESPELT, set->source, "\"%s\" as \"%s\"", name,
                     class->name);
        class->boxes[role] += counts[k].boxes;
        class->images[role] += counts[k].images;
    }
    dc_findings_note(&findings);
    free(counts);
}

/* The paths of the XML files that the lists have named. */
typedef struct {
    dc_id_entry *items;
    size_t count, capacity;
} path_list;

static void add_path(dc_ctx *ctx, path_list *list, const char *path) {
    if (path && dc_grow(ctx, &list->items, &list->capacity, list->count + 1, sizeof *list->items))
        list->items[list->count++] = (dc_id_entry){{.text = path}, 0};
}

/* With a log, a file that could not be read is there instead of among the images. */
static void add_listed_xml(dc_ctx *ctx, path_list *listed, const dc_split *split) {
    for (int i = 0; i < split->set->image_count; i++)
        add_path(ctx, listed, split->set->images[i].labels);
    for (size_t i = 0; i < split->log.count; i++) add_path(ctx, listed, split->log.items[i].file);
}

static void report_unlisted_xml(dc_ctx *ctx, const dc_split *split, const path_list *listed,
                                dc_finding_log *log) {
    dc_pool pool = {0};
    dc_listing xml = {0};
    const char *folder = dc_find_listed_xml(ctx, &pool, split->labels);
    if (folder) dc_listing_read(ctx, &xml, folder, DC_FILE_XML, DC_ANY_DEPTH);
    dc_findings findings = {.ctx = ctx, .source = folder, .log = log};
    for (int i = 0; i < xml.count; i++) {
        const char *path = dc_pool_format(ctx, &pool, "%s/%s", folder, xml.names[i]);
        if (!path || dc_id_find(listed->items, (int)listed->count, (dc_id){.text = path}) >= 0)
            continue;
        dc_protect(ctx, path);
        dc_found(&findings, DC_FOUND_UNLISTED_XML, path, "%s", path);
    }
    dc_findings_note(&findings);
    dc_listing_release(&xml);
    dc_pool_release(&pool);
}

static void add_file(dc_ctx *ctx, dc_memo *files, const char *path) {
    dc_file_info file;
    if (path && dc_os_stat(path, &file))
        dc_memo_add(ctx, files, &file.id, sizeof file.id, "", 1, NULL);
}

static bool has_file(const dc_memo *files, const char *path) {
    dc_file_info file;
    return dc_os_stat(path, &file) && dc_memo_find(files, &file.id, sizeof file.id);
}

typedef struct {
    dc_findings findings;
    dc_memo known; /* the files that a split has read, or that have been reported */
} text_search;

static bool visit_text(void *user, const dc_walked_folder *folder) {
    text_search *s = user;
    dc_ctx *ctx = s->findings.ctx;
    char path[DC_PATH_SIZE];
    for (int i = 0; i < folder->file_count; i++) {
        if (!dc_has_extension(folder->files[i], dc_yolo_format.extension) ||
            !dc_path(ctx, path, "%s/%s", folder->path, folder->files[i]) ||
            has_file(&s->known, path))
            continue;
        char *text = dc_glance(ctx, path);
        if (text && dc_yolo_format.recognises(path, text)) {
            dc_protect(ctx, path);
            dc_found(&s->findings, DC_FOUND_UNLISTED_LABELS, path, "%s", path);
            add_file(ctx, &s->known, path);
        }
        free(text);
    }
    return true;
}

/* The files of YOLO's, in the folders that the search found, that no split has read. */
static void report_unlisted_text(dc_ctx *ctx, const dc_splits *splits, dc_finding_log *log) {
    text_search s = {.findings = {.ctx = ctx, .source = splits->split->labels, .log = log}};
    bool due = false;
    for (size_t i = 0; i < splits->unused.count; i++)
        due |= splits->unused.items[i].kind == DC_FOUND_UNLISTED_LABELS;
    for (const dc_split *split = splits->split; split < splits->split + DC_SPLITS; split++) {
        due &= !split->labels || split->set;
        for (int i = 0; due && split->set && i < split->set->image_count; i++)
            add_file(ctx, &s.known, split->set->images[i].labels);
        for (size_t i = 0; due && i < split->log.count; i++)
            add_file(ctx, &s.known, split->log.items[i].file);
    }
    for (size_t i = 0; due && i < splits->unused.count; i++)
        if (splits->unused.items[i].kind == DC_FOUND_UNLISTED_LABELS)
            dc_walk(ctx, splits->unused.items[i].file, DC_ANY_DEPTH, visit_text, &s);
    dc_findings_note(&s.findings);
    dc_memo_release(&s.known);
}

static void report_unused(dc_ctx *ctx, dc_splits *splits, path_list *listed, bool logged) {
    enum { MOST_NOTES = 10 };
    dc_findings findings = {.ctx = ctx, .log = logged ? &splits->split[DC_TRAIN_SPLIT].log : NULL};
    size_t count = 0;
    for (size_t i = 0; i < splits->unused.count; i++) {
        const dc_finding *f = &splits->unused.items[i];
        if (f->kind != DC_FOUND_UNUSED_LABELS) continue;
        if (logged)
            dc_found(&findings, f->kind, f->file, "%s", f->text);
        else if (count++ < MOST_NOTES)
            dc_note(ctx, "%s", f->text);
    }
    if (count > MOST_NOTES)
        dc_note(ctx, "more labels are left out: %zu" DC_ADVICE_MORE_LABELS, count - MOST_NOTES);
    report_unlisted_text(ctx, splits, findings.log);
    dc_id_sort(listed->items, (int)listed->count);
    const dc_split *first = splits->split, *end = first + DC_SPLITS;
    for (const dc_split *split = first; split < end; split++) {
        bool due = split->xml_folder; /* once for each folder, if all its lists could be read */
        for (const dc_split *other = first; other < end; other++)
            due &= other->xml_folder != split->xml_folder || (other >= split && other->set);
        if (due) report_unlisted_xml(ctx, split, listed, findings.log);
    }
}

dc_status dc_splits_open(dc_ctx *ctx, dc_splits *splits, dc_dataset_options options, bool logged) {
    class_index index = {.ctx = ctx, .splits = splits, .listed = options.class_names != NULL};
    path_list listed = {0};
    for (dc_split_role role = 0; role < DC_SPLITS && dc_ok(ctx); role++) {
        dc_split *split = &splits->split[role];
        if (!split->labels) continue;
        options.images = split->images;
        options.log = logged ? &split->log : NULL;
        if (dc_dataset_open(ctx, &split->set, split->labels, &options) != DC_OK) {
            dc_found_error(&(dc_findings){.ctx = ctx, .log = options.log}, DC_FOUND_BAD_LABELS,
                           split->labels);
            continue;
        }
        if (split->xml_folder) add_listed_xml(ctx, &listed, split);
        if ((splits->skips_images || dc_dataset_check_images(ctx, split->set) == DC_OK) &&
            dc_dataset_join(ctx, split->set, split->more, options) == DC_OK &&
            dc_dataset_check_masks(ctx, split->set) == DC_OK)
            add_classes(&index, role);
    }
    if (dc_ok(ctx)) report_unused(ctx, splits, &listed, logged);
    free(listed.items);
    dc_memo_release(&index.exact);
    dc_memo_release(&index.folded);
    return dc_ctx_status(ctx);
}

void dc_splits_release(dc_splits *splits) {
    for (dc_split_role role = 0; role < DC_SPLITS; role++) {
        dc_dataset_free(splits->split[role].set);
        dc_finding_log_release(&splits->split[role].log);
    }
    dc_finding_log_release(&splits->unused);
    free(splits->classes);
    dc_pool_release(&splits->pool);
    *splits = (dc_splits){0};
}
