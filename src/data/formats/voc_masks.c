/* VOC's SegmentationObject, in which the value k is usually the kth object of the XML. */
#include "data/formats/voc.h"

#include <math.h>

#include "base/os/file.h"
#include "data/masks/label_map.h"

enum { MOST_INSTANCES = 255 };

static double overlap(dc_mask_extent e, const dc_object *o) {
    double w = fmin(e.right, o->x + o->w) - fmax(e.left, o->x);
    double h = fmin(e.bottom, o->y + o->h) - fmax(e.top, o->y);
    double shared = fmax(w, 0) * fmax(h, 0);
    return shared / ((double)(e.right - e.left) * (e.bottom - e.top) + o->w * o->h - shared);
}

/* The order is trusted where the boxes agree with it, and else the best free box is taken. */
static dc_object *owner_of(const dc_label_map *map, int instance, dc_draft_object *objects,
                           int count, int pass) {
    dc_mask_extent extent = dc_mask_extent_of(&map->regions[instance].mask);
    int64_t own = map->is_colour ? instance : (int64_t)map->regions[instance].value - 1;
    dc_object *best = NULL;
    double most = pass < 2 ? 0.5 : 0;
    for (int i = 0; i < count; i++) {
        dc_object *o = &objects[i].object;
        if (o->mask || (pass != 1 && i != own) || overlap(extent, o) <= most) continue;
        best = o;
        most = overlap(extent, o);
    }
    return best;
}

void dc_voc_add_masks(dc_draft *draft, const char *png, int first_object) {
    dc_ctx *ctx = draft->ctx;
    int count = draft->object_count - first_object;
    dc_protect(ctx, png);
    if (!draft->set->with_masks) {
        draft->set->source_masks += count;
        return;
    }
    dc_label_map map = {0};
    if (dc_label_map_read(ctx, png, &map) == DC_OK && map.count > MOST_INSTANCES)
        dc_fail(ctx, DC_ERR_DATA, "%s: it has more objects than the limit of %d", png,
                MOST_INSTANCES);
    bool placed[MOST_INSTANCES] = {false};
    for (int pass = 0; pass < 3 && count; pass++) {
        for (int i = 0; i < map.count && dc_ok(ctx); i++) {
            dc_object *o =
                placed[i] ? NULL : owner_of(&map, i, draft->objects + first_object, count, pass);
            if (o) o->mask = dc_draft_keep_mask(draft, &map.regions[i].mask);
            placed[i] |= o != NULL;
        }
    }
    for (int i = 0; i < map.count && dc_ok(ctx); i++)
        if (!placed[i])
            dc_found(&draft->findings, DC_FOUND_LOOSE_MASK, png, "%s, the value %u", png,
                     map.regions[i].value);
    dc_label_map_release(&map);
    dc_found_mask_error(&draft->findings, draft->set, png);
}
