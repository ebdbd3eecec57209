#include "data/splits.h"

#include <stdlib.h>
#include <string.h>

#include "base/memo.h"
#include "base/plain_text.h"
#include "base/utf8.h"

const char *const dc_split_names[DC_SPLITS] = {"train", "val", "test"};

typedef struct {
    dc_ctx *ctx;
    dc_splits *splits;
    bool listed; /* every split has the same classes, which may differ in case alone */
    dc_memo indices;
} class_index;

/* Adds the class if it is new. NULL after an error. */
static dc_shared_class *class_named(class_index *index, const char *name) {
    dc_splits *s = index->splits;
    char *own = dc_pool_format(index->ctx, &s->pool, "%s", name);
    char *key = index->listed ? own : dc_utf8_fold(index->ctx, &s->pool, name);
    if (!own || !key) return NULL;
    if (!index->listed) {
        own = dc_text_trim(own);
        key = dc_text_trim(key);
    }
    const int *known = dc_memo_find(&index->indices, key, strlen(key) + 1);
    if (known) return &s->classes[*known];
    if (!dc_grow(index->ctx, &s->classes, &s->class_capacity, (size_t)s->class_count + 1,
                 sizeof *s->classes) ||
        !dc_memo_add(index->ctx, &index->indices, key, strlen(key) + 1, &s->class_count,
                     sizeof(int), NULL))
        return NULL;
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
    dc_findings findings = dc_findings_of(index->ctx, set);
    for (int k = 0; k < set->class_count; k++) {
        const char *name = set->classes[k].name;
        dc_shared_class *class =
            counts[k].objects || index->listed ? class_named(index, name) : NULL;
        if (!class) continue;
        if (strcmp(class->name, name) != 0)
            dc_found(&findings, DC_FOUND_RESPELT, set->source, "\"%s\" as \"%s\"", name,
                     class->name);
        class->boxes[role] += counts[k].boxes;
        class->images[role] += counts[k].images;
    }
    free(counts);
}

dc_status dc_splits_open(dc_ctx *ctx, dc_splits *splits, dc_dataset_options options, bool logged) {
    class_index index = {.ctx = ctx, .splits = splits, .listed = options.class_names != NULL};
    for (dc_split_role role = 0; role < DC_SPLITS && dc_ok(ctx); role++) {
        dc_split *split = &splits->split[role];
        if (!split->labels) continue;
        options.images = split->images;
        options.log = logged ? &split->log : NULL;
        if (dc_dataset_open(ctx, &split->set, split->labels, &options) == DC_OK &&
            dc_dataset_check_images(ctx, split->set) == DC_OK &&
            dc_dataset_join(ctx, split->set, split->more, options) == DC_OK)
            add_classes(&index, role);
        else if (!split->set)
            dc_found_error(&(dc_findings){.ctx = ctx, .log = options.log}, DC_FOUND_BAD_LABELS,
                           split->labels);
    }
    dc_memo_release(&index.indices);
    return dc_ctx_status(ctx);
}

void dc_splits_release(dc_splits *splits) {
    for (dc_split_role role = 0; role < DC_SPLITS; role++) {
        dc_dataset_free(splits->split[role].set);
        dc_finding_log_release(&splits->split[role].log);
    }
    free(splits->classes);
    dc_pool_release(&splits->pool);
    *splits = (dc_splits){0};
}
