#include "data/dataset/dataset.h"

#include <math.h>

int dc_dataset_add_mask(dc_ctx *ctx, dc_dataset *set, dc_segmentation segmentation) {
    if (!segmentation.words || !dc_grow(ctx, &set->masks, &set->mask_capacity,
                                        (size_t)set->mask_count + 1, sizeof segmentation))
        return 0;
    set->masks[set->mask_count] = segmentation;
    return ++set->mask_count;
}

bool dc_found_mask_error(dc_findings *f, const dc_dataset *set, const char *file) {
    dc_status status = dc_ctx_status(f->ctx);
    if (!set->masks_optional || (status != DC_ERR_DATA && status != DC_ERR_IO))
        return dc_found_error(f, DC_FOUND_BAD_OBJECT, file);
    dc_held_error error = dc_hold_error(f->ctx);
    dc_found(f, DC_FOUND_BAD_MASK, file, "%s", error.message);
    return true;
}

static void check_fit(dc_ctx *ctx, const dc_dataset *set, const dc_dataset_image *image,
                      const dc_object *object) {
    const dc_segmentation *s = &set->masks[object->mask - 1];
    if (!image->width)
        dc_fail(ctx, DC_ERR_DATA,
                "%s: the image with the id %s has masks, so it needs its width "
                "and height",
                image->source, dc_id_format(image->id).text);
    else if (image->labels && !dc_segmentation_fits(s, image->width, image->height))
        dc_fail(ctx, DC_ERR_DATA, "%s: a mask is %d x %d, but its image %s is %d x %d",
                image->labels, s->width, s->height, image->file_name, image->width, image->height);
    else if (!dc_segmentation_fits(s, image->width, image->height))
        dc_fail(ctx, DC_ERR_DATA,
                "%s: annotations[%d].segmentation: its size is [%d, %d], but the [height, width] "
                "of %s is [%d, %d]",
                image->source, object->place, s->height, s->width, image->file_name, image->height,
                image->width);
}

/* The share of the span from `start` to `end` that lies between `low` and `high`. */
static double share_within(double start, double end, double low, double high) {
    return fmax(fmin(end, high) - fmax(start, low), 0) / (end - start);
}

/* It goes by the box around the mask, since filling every polygon would take long. */
static void check_place(dc_findings *f, const dc_dataset *set, const dc_dataset_image *image,
                        const dc_object *o) {
    enum { SLACK = 2 };
    double box[4];
    dc_segmentation_extent(&set->masks[o->mask - 1], box);
    double left = fmax(box[0], 0), right = fmin(box[2], image->width);
    double top = fmax(box[1], 0), bottom = fmin(box[3], image->height);
    if (left >= right || top >= bottom)
        dc_found_object(f, DC_FOUND_EMPTY_MASK, set, image, o, "");
    else if (share_within(left, right, o->x - SLACK, o->x + o->w + SLACK) *
                 share_within(top, bottom, o->y - SLACK, o->y + o->h + SLACK) <
             0.5)
        dc_found_object(f, DC_FOUND_STRAY_MASK, set, image, o, "");
}

/* As for boxes, each such polygon is valid, and a model would learn nothing from them. */
static void refuse_fractions(dc_ctx *ctx, const dc_dataset *set) {
    bool has_large_box = false;
    for (const dc_object *o = set->objects; o < set->objects + set->object_count; o++) {
        if (!o->mask) continue;
        const dc_segmentation *s = &set->masks[o->mask - 1];
        double box[4];
        dc_segmentation_extent(s, box);
        if (s->width || fmax(box[2], box[3]) > 2) return;
        has_large_box |= fmax(o->x + o->w, o->y + o->h) > 4;
    }
    if (has_large_box)
        dc_fail(ctx, DC_ERR_DATA,
                "%s: every polygon lies in its image's first pixels; the coordinates must be "
                "pixels, not fractions",
                set->source);
}

dc_status dc_dataset_check_masks(dc_ctx *ctx, dc_dataset *set) {
    dc_findings findings = dc_findings_of(ctx, set);
    if (!dc_ok(ctx) || !set->mask_count) return dc_ctx_status(ctx);
    refuse_fractions(ctx, set);
    bool fractions = dc_found_mask_error(&findings, set, set->source);
    for (int i = 0; i < set->image_count && dc_ok(ctx) && !fractions; i++) {
        const dc_dataset_image *image = &set->images[i];
        for (int j = 0; j < image->object_count; j++) {
            dc_object *object = &set->objects[image->first_object + j];
            if (object->mask) {
                check_fit(ctx, set, image, object);
                if (!dc_found_mask_error(&findings, set, image->source))
                    check_place(&findings, set, image, object);
            } else if (!set->masks_optional) {
                object->ignore = true;
                dc_found_object(&findings, DC_FOUND_NO_MASK, set, image, object, "");
            }
        }
    }
    dc_findings_note(&findings);
    return dc_ctx_status(ctx);
}

dc_status dc_dataset_expect_masks(dc_ctx *ctx, const dc_dataset *set, const char *purpose) {
    if (set->mask_count) return dc_ctx_status(ctx);
    return dc_fail(ctx, DC_ERR_DATA,
                   "%s has no masks, which %s needs; use labels with polygons, or COCO JSON "
                   "whose annotations have a \"segmentation\"",
                   set->source, purpose);
}

dc_status dc_object_mask(dc_ctx *ctx, const dc_dataset *set, const dc_dataset_image *image,
                         const dc_object *object, dc_mask *mask) {
    static const dc_segmentation none;
    const dc_segmentation *own = object->mask ? &set->masks[object->mask - 1] : &none;
    if (!image->whole) return dc_segmentation_fill(ctx, own, image->width, image->height, mask);
    dc_mask whole = {0};
    dc_mask_reset(mask, image->width, image->height);
    if (dc_segmentation_fill(ctx, own, image->whole->width, image->whole->height, &whole) == DC_OK)
        dc_mask_crop(ctx, mask, &whole, image->left, image->top);
    dc_mask_release(&whole);
    return dc_ctx_status(ctx);
}
