#include "data/formats/formats.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/file.h"
#include "base/text/text.h"
#include "data/dataset/dataset.h"

static bool append(dc_ctx *ctx, void *items, int *count, const void *more, int more_count,
                   size_t size) {
    if (more_count > INT_MAX - *count)
        dc_fail(ctx, DC_ERR_DATA, "the joined data sets have over %d images or objects", INT_MAX);
    size_t capacity = (size_t)*count;
    if (!dc_ok(ctx) || !more_count) return dc_ok(ctx);
    if (!dc_grow(ctx, items, &capacity, capacity + more_count, size)) return false;
    memcpy(*(char **)items + *count * size, more, more_count * size);
    *count += more_count;
    return true;
}

static dc_id key_of(dc_ctx *ctx, dc_pool *pool, const char *name, bool folded) {
    if (!folded) return (dc_id){.text = name};
    char *key = dc_utf8_fold(ctx, pool, name);
    return (dc_id){.text = key ? dc_text_trim(key) : NULL};
}

/* Fills in the labels that are still -1, where the set has a class of that name. */
static void match(dc_ctx *ctx, dc_pool *pool, const dc_dataset *set, const dc_dataset *part,
                  int *labels, bool folded) {
    dc_id_entry *names = dc_pool_alloc(ctx, pool, set->class_count, sizeof *names);
    if (!names) return;
    for (int k = 0; k < set->class_count; k++)
        names[k] = (dc_id_entry){key_of(ctx, pool, set->classes[k].name, folded), k};
    dc_id_sort(names, set->class_count);
    for (int k = 0; k < part->class_count; k++)
        if (labels[k] < 0)
            labels[k] = dc_id_find(names, set->class_count,
                                   key_of(ctx, pool, part->classes[k].name, folded));
}

static void join_classes(dc_ctx *ctx, dc_dataset *set, dc_dataset *part) {
    dc_pool pool = {0};
    int *labels = dc_pool_alloc(ctx, &pool, part->class_count, sizeof *labels);
    if (!labels) return;
    for (int k = 0; k < part->class_count; k++) labels[k] = -1;
    match(ctx, &pool, set, part, labels, false);
    match(ctx, &pool, set, part, labels, true);
    dc_findings findings = dc_findings_of(ctx, part);
    for (int k = 0; k < part->class_count; k++) {
        const char *name = part->classes[k].name;
        if (labels[k] >= 0 && strcmp(name, set->classes[labels[k]].name) != 0)
            dc_found(&findings, DC_FOUND_RESPELT, part->source, "\"%s\" as \"%s\"", name,
                     set->classes[labels[k]].name);
        if (labels[k] >= 0) continue;
        labels[k] = set->class_count;
        append(ctx, &set->classes, &set->class_count, &part->classes[k], 1, sizeof(dc_class));
    }
    dc_findings_note(&findings);
    for (dc_object *o = part->objects; o < part->objects + part->object_count; o++)
        o->label = labels[o->label];
    dc_pool_release(&pool);
}

/* Leaves the part fit only to be freed. */
static void absorb(dc_ctx *ctx, dc_dataset *set, dc_dataset *part) {
    dc_pool_absorb(&set->pool, &part->pool);
    for (dc_object *o = part->objects; o < part->objects + part->object_count; o++)
        if (o->mask) o->mask = dc_dataset_add_mask(ctx, set, part->masks[o->mask - 1]);
    int first_image = set->image_count, first_object = set->object_count;
    if (!append(ctx, &set->objects, &set->object_count, part->objects, part->object_count,
                sizeof(dc_object)) ||
        !append(ctx, &set->images, &set->image_count, part->images, part->image_count,
                sizeof(dc_dataset_image)))
        return;
    for (int i = first_image; i < set->image_count; i++)
        set->images[i].first_object += first_object;
    set->source_boxes += part->source_boxes;
    set->samples = dc_range_union(set->samples, part->samples);
}

static dc_id_entry *number_from_1(dc_ctx *ctx, dc_pool *pool, int count) {
    dc_id_entry *entries = dc_pool_alloc(ctx, pool, count, sizeof *entries);
    for (int i = 0; entries && i < count; i++) entries[i] = (dc_id_entry){{.number = i + 1}, i};
    return entries;
}

static void renumber(dc_ctx *ctx, dc_dataset *set) {
    set->classes_by_id = number_from_1(ctx, &set->pool, set->class_count);
    set->images_by_id = number_from_1(ctx, &set->pool, set->image_count);
    if (!set->classes_by_id || !set->images_by_id) return;
    for (int k = 0; k < set->class_count; k++) set->classes[k].id = set->classes_by_id[k].id;
    for (int i = 0; i < set->image_count; i++) set->images[i].id = set->images_by_id[i].id;
}

dc_status dc_dataset_join(dc_ctx *ctx, dc_dataset *set, dc_sources more,
                          dc_dataset_options options) {
    for (int i = 0; i < more.count && dc_ok(ctx); i++) {
        if (more.images) options.images = more.images[i];
        dc_dataset *part;
        if (dc_dataset_open(ctx, &part, more.labels[i], &options) != DC_OK) {
            dc_found_error(&(dc_findings){.ctx = ctx, .log = options.log}, DC_FOUND_BAD_LABELS,
                           more.labels[i]);
        } else if (dc_dataset_check_images(ctx, part) == DC_OK) {
            if (!options.class_names) join_classes(ctx, set, part);
            absorb(ctx, set, part);
        }
        dc_dataset_free(part);
    }
    if (!more.count || !dc_ok(ctx)) return dc_ctx_status(ctx);
    renumber(ctx, set);
    const char *name =
        more.count == 1
            ? dc_pool_format(ctx, &set->pool, "%s + %s", set->source, dc_base_name(more.labels[0]))
            : dc_pool_format(ctx, &set->pool, "%s + %d more", set->source, more.count);
    if (name) set->source = name;
    return dc_ctx_status(ctx);
}
