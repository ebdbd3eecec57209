/* detc data convert: any source of labels as one COCO file. */
#include <stdio.h>

#include "base/os/output.h"
#include "base/utf8.h"
#include "cli.h"
#include "data/formats/formats.h"

static bool lacks_a_size(dc_ctx *ctx, const dc_dataset *set) {
    for (int i = 0; i < set->image_count; i++) {
        if (set->images[i].width) continue;
        dc_note(ctx, "the labels give no size for %s, so the image files are needed",
                set->images[i].file_name);
        return true;
    }
    return false;
}

static void print_summary(const dc_dataset *set, const char *out) {
    int difficult = 0;
    for (int i = 0; i < set->object_count; i++) difficult += set->objects[i].difficult;
    /* On standard error, since --out may be standard output. */
    fputs("wrote ", stderr);
    dc_utf8_print(stderr, out);
    fprintf(stderr, ": %d images, %d boxes, %d classes", set->image_count,
            set->object_count - difficult, set->class_count);
    if (difficult) fprintf(stderr, "; difficult objects left out: %d", difficult);
    if (set->source_masks) fprintf(stderr, "; masks left out: %d", set->source_masks);
    fputc('\n', stderr);
}

static void run(dc_ctx *ctx, char **words) {
    /* A split that lacks one of VOC's 20 classes still lists them all. */
    dc_dataset_options options = {.class_count = 20};
    const char *source = NULL, *out = NULL;
    const cli_argument arguments[] = {
        {"SRC", .value = &source},
        {"--out", .value = &out, .required = true},
        {"--images", .value = &options.images},
        {0},
    };
    if (cli_parse(ctx, words, arguments) != DC_OK) return;
    dc_dataset *set;
    if (dc_dataset_open(ctx, &set, source, &options) != DC_OK) return;
    bool checks_images = options.images || lacks_a_size(ctx, set);
    if (dc_output_check(ctx, out, "--out") == DC_OK &&
        (!checks_images || dc_dataset_check_images(ctx, set) == DC_OK) &&
        dc_dataset_write_coco(ctx, set, out) == DC_OK)
        print_summary(set, out);
    dc_dataset_free(set);
}

const cli_command cli_data_convert = {
    .name = "data convert",
    .summary = "Write a data set's labels as COCO JSON",
    .usage = "SRC --out FILE.json [--images DIR]",
    .help = "  SRC           a VOC split list, a folder of VOC XML, or a COCO JSON file\n"
            "  --out FILE    the file to write; VOC's difficult objects are left out\n"
            "  --images DIR  the folder of the images, which are then checked too\n",
    .run = run,
};
