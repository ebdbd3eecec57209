#include "fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/file.h"
#include "data/formats/formats.h"

const char *fuzz_write(const char *name, const void *bytes, size_t size) {
    remove(name); /* overwriting would make some file systems wait for the disk */
    FILE *file = fopen(name, "wb");
    if (!file || fwrite(bytes, 1, size, file) != size || fclose(file) != 0) abort();
    return name;
}

void fuzz_image(dc_ctx *ctx, const char *name) {
    static uint8_t black[64 * 48 * 3];
    if (!dc_is_file(name)) dc_image_write_jpeg(ctx, &(dc_image){black, 64, 48, 0}, name, 50);
}

bool fuzz_has_path(const uint8_t *bytes, size_t size) {
    return size && (memchr(bytes, '/', size) || memchr(bytes, '\\', size));
}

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

void fuzz_labels(dc_ctx *ctx, const char *source, size_t size) {
    dc_finding_log log = {0};
    const dc_dataset_options options = {
        .images = ".", .with_masks = true, .exact_masks = true, .log = size % 2 ? &log : NULL};
    dc_dataset *set;
    if (dc_dataset_open(ctx, &set, source, &options) == DC_OK &&
        dc_dataset_check_masks(ctx, set) == DC_OK)
        fill_masks(ctx, set);
    dc_dataset_free(set);
    dc_finding_log_release(&log);
}

/* Without a handler, notes would never be formatted. */
static void drop_note(void *user, const char *text) {
    (void)user;
    (void)text;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    dc_ctx *ctx = dc_ctx_new();
    if (!ctx) abort();
    dc_ctx_on_note(ctx, drop_note, NULL);
    fuzz(ctx, bytes, size);
    dc_ctx_free(ctx);
    return 0;
}
