#include "fuzz.h"

#include <stdlib.h>
#include <string.h>

#include "data/formats/formats.h"

enum { WIDEST = 2048 }; /* filling takes time in proportion */

static void fill_masks(dc_ctx *ctx, const dc_dataset *set) {
    dc_mask mask = {0};
    for (const dc_dataset_image *i = set->images; i < set->images + set->image_count; i++) {
        for (int j = 0; j < i->object_count && i->width <= WIDEST; j++) {
            dc_object_mask(ctx, set, i, &set->objects[i->first_object + j], &mask);
            if (mask.count % 2 || dc_mask_area(&mask) > (int64_t)i->width * i->height) abort();
        }
    }
    dc_mask_release(&mask);
}

void fuzz(dc_ctx *ctx, const uint8_t *bytes, size_t size) {
    /* The loader may look at the files that the labels name, so keep it in the current folder. */
    if (memchr(bytes, '/', size) || memchr(bytes, '\\', size)) return;
    dc_dataset *set;
    const dc_dataset_options options = {.with_masks = true};
    if (dc_dataset_open(ctx, &set, fuzz_write("labels.json", bytes, size), &options) != DC_OK)
        return;
    if (dc_dataset_check_masks(ctx, set) == DC_OK) fill_masks(ctx, set);
    dc_dataset_free(set);
}
