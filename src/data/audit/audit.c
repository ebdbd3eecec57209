#include "data/audit/audit.h"

#include <stdlib.h>
#include <string.h>

#include "base/memo.h"
#include "base/os/file.h"
#include "data/dataset/dataset.h"

static int compare_boxes(const dc_object *a, const dc_object *b) {
    const double left[] = {a->label, a->x, a->y, a->w, a->h};
    const double right[] = {b->label, b->x, b->y, b->w, b->h};
    for (int i = 0; i < DC_COUNT(left); i++)
        if (left[i] != right[i]) return left[i] < right[i] ? -1 : 1;
    return 0;
}

static int by_box_then_place(const void *left, const void *right) {
    const dc_object *a = left, *b = right;
    int order = compare_boxes(a, b);
    return order ? order : a->place - b->place;
}

static void find_repeated_boxes(dc_findings *findings, const dc_dataset *set) {
    dc_object *objects = dc_alloc(findings->ctx, set->object_count, sizeof *objects);
    if (!objects) return;
    for (const dc_dataset_image *image = set->images; image < set->images + set->image_count;
         image++) {
        memcpy(objects, set->objects + image->first_object, image->object_count * sizeof *objects);
        qsort(objects, image->object_count, sizeof *objects, by_box_then_place);
        for (int i = 1; i < image->object_count; i++)
            if (compare_boxes(&objects[i - 1], &objects[i]) == 0)
                dc_found_object(findings, DC_FOUND_REPEATED_BOX, set, image, &objects[i], "");
    }
    free(objects);
}

static void audit_split(dc_ctx *ctx, dc_audit *audit, dc_split_role role) {
    const dc_dataset *set = audit->splits->split[role].set;
    dc_findings findings = dc_findings_of(ctx, set);
    dc_selection selection;
    bool trains = role == DC_TRAIN_SPLIT;
    if (trains && dc_dataset_select_training(ctx, set, audit->keep_empty, &selection) == DC_OK)
        free(selection.indices);
    dc_found_error(&findings, DC_FOUND_BAD_LABELS, set->source);
    if (trains && set->with_masks && !set->masks_optional)
        dc_dataset_expect_masks(ctx, set, "training this model");
    if (audit->scores_masks[role]) dc_dataset_expect_masks(ctx, set, "val_metric \"segm\"");
    dc_found_error(&findings, DC_FOUND_BAD_LABELS, set->source);
    /* The other splits are scored whole, but their odd images are as likely to be slips. */
    if (!trains && dc_dataset_select_training(ctx, set, true, &selection) == DC_OK)
        free(selection.indices);
    else if (dc_ctx_status(ctx) == DC_ERR_DATA) /* there is no box to train on */
        dc_clear_error(ctx);
    find_repeated_boxes(&findings, set);
    audit->surveys[role] = dc_survey_boxes(ctx, set, &audit->view, set->log);
    for (int k = 0; k < audit->splits->class_count && trains; k++) {
        const dc_shared_class *class = &audit->splits->classes[k];
        if (!class->boxes[role])
            dc_found(&findings, DC_FOUND_UNTRAINED_CLASS, set->source, "\"%s\"", class->name);
    }
}

typedef struct {
    const char *path;
    dc_split_role role;
    uint64_t key; /* the file's size, and then its content's hash */
} image_file;

static int by_key(const void *left, const void *right) {
    const image_file *a = left, *b = right;
    if (a->key != b->key) return a->key < b->key ? -1 : 1;
    return a->role != b->role ? (int)a->role - (int)b->role : strcmp(a->path, b->path);
}

/* Keeps the files whose key occurs in more than one split, sorted. Returns their count. */
static size_t keep_shared(image_file *files, size_t count) {
    qsort(files, count, sizeof *files, by_key);
    size_t kept = 0;
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && files[end].key == files[first].key;) end++;
        if (files[first].role == files[end - 1].role) continue;
        memmove(files + kept, files + first, (end - first) * sizeof *files);
        kept += end - first;
    }
    return kept;
}

static image_file *list_files(dc_ctx *ctx, const dc_splits *splits, size_t *count) {
    image_file *files = NULL;
    size_t capacity = 0;
    for (dc_split_role role = 0; role < DC_SPLITS; role++) {
        const dc_dataset *set = splits->split[role].set;
        dc_file_info file;
        for (int i = 0; set && i < set->image_count; i++)
            if (dc_os_stat(set->images[i].path, &file) &&
                dc_grow(ctx, &files, &capacity, *count + 1, sizeof *files))
                files[(*count)++] = (image_file){set->images[i].path, role, (uint64_t)file.size};
    }
    return files;
}

/* By content, since exports rename their copies. */
static void find_shared_images(dc_ctx *ctx, dc_splits *splits) {
    size_t count = 0;
    image_file *files = list_files(ctx, splits, &count);
    if (!files) return;
    count = keep_shared(files, count);
    for (size_t i = 0; i < count && dc_ok(ctx); i++) {
        size_t size;
        char *bytes = dc_file_read(ctx, files[i].path, files[i].key, &size);
        if (bytes) files[i].key = dc_hash(bytes, size);
        free(bytes);
    }
    count = keep_shared(files, count);
    for (const image_file *first = files, *file = files; file < files + count; file++) {
        if (file->key != first->key) first = file;
        dc_findings findings = {.ctx = ctx, .log = &splits->split[file->role].log};
        if (file->role != first->role)
            dc_found(&findings, DC_FOUND_SHARED_IMAGE, file->path, "%s is in %s as %s", file->path,
                     dc_split_names[first->role], first->path);
    }
    free(files);
}

dc_status dc_audit_run(dc_ctx *ctx, dc_audit *audit) {
    const dc_split *split = audit->splits->split;
    for (dc_split_role role = 0; role < DC_SPLITS && dc_ok(ctx); role++)
        if (split[role].set) audit_split(ctx, audit, role);
    if (dc_ok(ctx)) find_shared_images(ctx, audit->splits);
    for (dc_split_role role = 0; role < DC_SPLITS; role++)
        for (size_t i = 0; i < split[role].log.count; i++)
            ++*(split[role].log.items[i].kind < DC_FOUND_ERRORS ? &audit->errors : &audit->notes);
    return dc_ctx_status(ctx);
}
