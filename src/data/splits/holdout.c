#include "data/splits/splits.h"

#include <stdlib.h>
#include <string.h>

#include "base/memo.h"
#include "base/random.h"

enum { ONE_IN = 5, MOST_HELD = 2000 };

typedef struct {
    const dc_dataset *set;
    int *all, *left; /* [class_count]: boxes to learn from, and those of them not held out */
} ledger;

/* Adds `step` to the count of each of the image's boxes' classes. */
static void count_boxes(const dc_dataset *set, int index, int *counts, int step) {
    const dc_dataset_image *image = &set->images[index];
    for (int i = 0; i < image->object_count; i++) {
        const dc_object *o = &set->objects[image->first_object + i];
        if (dc_fate_of(image, o) <= DC_BOX_REPAIRED) counts[o->label] += step;
    }
}

static bool brings_a_class(const ledger *l, const dc_dataset_image *image) {
    for (int i = 0; i < image->object_count; i++) {
        int label = l->set->objects[image->first_object + i].label;
        if (l->all[label] && l->left[label] == l->all[label]) return true;
    }
    return false;
}

static bool try_to_take(ledger *l, int index) {
    const dc_dataset_image *image = &l->set->images[index];
    count_boxes(l->set, index, l->left, -1);
    for (int i = 0; i < image->object_count; i++) {
        int label = l->set->objects[image->first_object + i].label;
        if (l->left[label] || !l->all[label]) continue;
        count_boxes(l->set, index, l->left, 1);
        return false;
    }
    return true;
}

/* Returns how many it took. */
static int take(ledger *l, const dc_id_entry *order, bool *held) {
    int count = l->set->image_count, taken = 0;
    int wanted = DC_MIN(DC_MAX((count + ONE_IN / 2) / ONE_IN, 1), MOST_HELD);
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < count && taken < wanted; i++) {
            int index = order[i].index;
            if (held[index] || (pass == 0 && !brings_a_class(l, &l->set->images[index]))) continue;
            taken += held[index] = try_to_take(l, index);
        }
    }
    return taken;
}

bool *dc_hold_out(dc_ctx *ctx, const dc_dataset *set, uint64_t seed) {
    dc_pool pool = {0};
    ledger l = {set, dc_pool_alloc(ctx, &pool, set->class_count, sizeof(int)),
                dc_pool_alloc(ctx, &pool, set->class_count, sizeof(int))};
    dc_id_entry *order = dc_pool_alloc(ctx, &pool, set->image_count, sizeof *order);
    bool *held = dc_alloc(ctx, set->image_count, sizeof *held);
    if (dc_ok(ctx)) {
        uint64_t key = dc_random_key(seed, DC_RANDOM_HOLDOUT);
        for (int i = 0; i < set->image_count; i++) {
            const char *name = set->images[i].file_name;
            uint64_t rank = dc_random_key(key, dc_hash(name, strlen(name)));
            order[i] = (dc_id_entry){{.number = (int64_t)(rank >> 1)}, i};
            count_boxes(set, i, l.all, 1);
            count_boxes(set, i, l.left, 1);
        }
        dc_id_sort(order, set->image_count);
        if (!take(&l, order, held))
            dc_fail(ctx, DC_ERR_DATA,
                    "%s: none of its %d images can be spared to validate on; label more",
                    set->source, set->image_count);
    }
    dc_pool_release(&pool);
    if (dc_ok(ctx)) return held;
    free(held);
    return NULL;
}
