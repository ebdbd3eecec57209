#include "fuzz.h"

#include <stdio.h>

#include "base/os/output.h"
#include "data/masks/label_map.h"

static void write_map(dc_ctx *ctx, const char *path) {
    dc_output png;
    if (dc_is_file(path) || dc_make_folder_for(ctx, path) != DC_OK) return;
    if (dc_output_open(ctx, &png, path) == DC_OK)
        dc_label_map_put(ctx, path, png.stream, (const uint8_t[]){0, 1, 2, 2}, 2, 2);
    dc_output_close(ctx, &png);
}

/* The names of the classes in masks: CVAT's labelmap.txt, and then LabelMe's class_names.txt. */
void fuzz(dc_ctx *ctx, const uint8_t *bytes, size_t size) {
    fuzz_image(ctx, "a.jpg");
    write_map(ctx, "SegmentationObject/a.png");
    write_map(ctx, "SegmentationClass/a.png");
    for (int i = 0; i < 2; i++) {
        const char *names = fuzz_write(i ? "class_names.txt" : "labelmap.txt", bytes, size);
        fuzz_labels(ctx, "SegmentationObject", size);
        dc_clear_error(ctx);
        remove(names);
    }
}
