/* Which boxes are sound, and which images and objects training uses: mmdetection's filters. */
#include <stdlib.h>

#include "data/dataset/dataset.h"

enum { MIN_IMAGE_SIDE = 32 };

static bool is_ordinary(const dc_object *o) {
    return !o->crowd && !o->difficult && !o->ignore;
}

static bool is_thin(const dc_object *o) {
    return o->w < 1 || o->h < 1;
}

static bool is_outside(const dc_dataset_image *image, const dc_object *o) {
    return o->x >= image->width || o->y >= image->height || o->x + o->w <= 0 || o->y + o->h <= 0;
}

/* One pixel over is common: it is what VOC's conversion makes of labels that count from 0. */
static bool passes_edge(const dc_dataset_image *image, const dc_object *o) {
    return o->x < -1 || o->y < -1 || o->x + o->w > image->width + 1 ||
           o->y + o->h > image->height + 1;
}

bool dc_is_target(const dc_dataset_image *image, const dc_object *object) {
    return is_ordinary(object) && !is_thin(object) && !is_outside(image, object);
}

static bool is_small(const dc_dataset_image *image) {
    return DC_MIN(image->width, image->height) < MIN_IMAGE_SIDE;
}

dc_box_fate dc_fate_of(const dc_dataset_image *image, const dc_object *object) {
    if (!is_ordinary(object)) return DC_BOX_IGNORED;
    if (is_small(image) || !dc_is_target(image, object)) return DC_BOX_DROPPED;
    return object->swapped || passes_edge(image, object) ? DC_BOX_REPAIRED : DC_BOX_USED;
}

/* Difficult objects do not count, so that a VOC set trains as its conversion to COCO does. */
static bool is_empty(const dc_dataset *set, const dc_dataset_image *image) {
    for (int i = 0; i < image->object_count; i++)
        if (!set->objects[image->first_object + i].difficult) return false;
    return true;
}

static int count_targets(const dc_dataset *set, const dc_dataset_image *image) {
    int count = 0;
    for (int i = 0; i < image->object_count; i++)
        count += dc_is_target(image, &set->objects[image->first_object + i]);
    return count;
}

static void report_boxes(dc_findings *seen, const dc_dataset *set, const dc_dataset_image *image) {
    for (int i = 0; i < image->object_count; i++) {
        const dc_object *o = &set->objects[image->first_object + i];
        if (!is_ordinary(o)) continue;
        if (is_thin(o))
            dc_found_object(seen, DC_FOUND_THIN, set, image, o, "");
        else if (image->width && is_outside(image, o))
            dc_found_object(seen, DC_FOUND_OUTSIDE, set, image, o, "");
        else if (image->width && passes_edge(image, o))
            dc_found_object(seen, DC_FOUND_CLIPPED, set, image, o, "");
    }
}

/* Boxes in another convention are valid one by one, and would train or score to an AP of 0. */
static void check_convention(dc_ctx *ctx, const dc_dataset *set) {
    enum { FEW = 3, ONE_IN = 10 };
    int fractions = 0, corners = 0, past_edge = 0, sized = 0;
    for (const dc_dataset_image *image = set->images; image < set->images + set->image_count;
         image++) {
        for (int i = 0; i < image->object_count; i++) {
            const dc_object *o = &set->objects[image->first_object + i];
            fractions += o->x + o->w <= 2 && o->y + o->h <= 2;
            if (!image->width) continue;
            sized++;
            corners += !image->labels && o->w >= o->x && o->h >= o->y && o->w <= image->width + 1 &&
                       o->h <= image->height + 1;
            past_edge += passes_edge(image, o);
        }
    }
    if (sized && fractions == set->object_count)
        dc_fail(ctx, DC_ERR_DATA,
                "%s: every box lies in its image's first pixels; the coordinates must be pixels, "
                "not fractions",
                set->source);
    if (corners == sized && past_edge > FEW && past_edge > corners / ONE_IN)
        dc_fail(ctx, DC_ERR_DATA,
                "%s: %d of %d boxes pass their image's edge; does bbox hold [x1, y1, x2, y2]? It "
                "must be [x, y, width, height]",
                set->source, past_edge, corners);
}

dc_status dc_dataset_check_boxes(dc_ctx *ctx, const dc_dataset *set) {
    if (!dc_ok(ctx)) return dc_ctx_status(ctx);
    dc_findings seen = dc_findings_of(ctx, set);
    check_convention(ctx, set);
    dc_found_error(&seen, DC_FOUND_BAD_LABELS, set->source);
    for (int i = 0; i < set->image_count; i++) report_boxes(&seen, set, &set->images[i]);
    dc_findings_note(&seen);
    return dc_ctx_status(ctx);
}

dc_status dc_dataset_select_training(dc_ctx *ctx, const dc_dataset *set, bool keep_empty,
                                     dc_selection *out) {
    *out = (dc_selection){.indices = dc_alloc(ctx, set->image_count, sizeof(int))};
    dc_findings seen = dc_findings_of(ctx, set);
    for (int i = 0; i < set->image_count && out->indices; i++) {
        const dc_dataset_image *image = &set->images[i];
        if (is_small(image)) {
            dc_found(&seen, DC_FOUND_SMALL_IMAGE, image->path, "%s", image->file_name);
        } else if (!keep_empty && is_empty(set, image)) {
            dc_found(&seen, DC_FOUND_EMPTY_IMAGE, image->path, "%s", image->file_name);
        } else {
            int targets = count_targets(set, image);
            out->max_targets = DC_MAX(out->max_targets, targets);
            out->indices[out->count++] = i;
        }
    }
    dc_findings_note(&seen);
    if (!out->max_targets)
        dc_fail(ctx, DC_ERR_DATA, "%s: none of its %d images has a box to train on", set->source,
                set->image_count);
    if (!dc_ok(ctx)) {
        free(out->indices);
        *out = (dc_selection){0};
    }
    return dc_ctx_status(ctx);
}
