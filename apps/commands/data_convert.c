/* detc data convert: any source of labels as a COCO file, or as a folder in a chosen format. */
#include <stdio.h>

#include "base/os/output.h"
#include "base/text/text.h"
#include "base/utf8.h"
#include "cli.h"
#include "data/dataset/listing.h"
#include "data/splits/splits.h"
#include "data/writers/writers.h"

static bool lacks_a_size(dc_ctx *ctx, const dc_dataset *set) {
    for (int i = 0; i < set->image_count; i++) {
        if (set->images[i].width) continue;
        dc_note(ctx, "the labels give no size for %s, so the image files are needed",
                set->images[i].file_name);
        return true;
    }
    return false;
}

static dc_status check(dc_ctx *ctx, dc_dataset *set, bool needs_images) {
    if (needs_images || lacks_a_size(ctx, set))
        return dc_dataset_check_images(ctx, set) == DC_OK ? dc_dataset_check_masks(ctx, set)
                                                          : dc_ctx_status(ctx);
    return dc_dataset_check_masks(ctx, set);
}

/* On standard error, since --out may be standard output. */
static void print_summary(const dc_dataset *set, const char *out, const char *split, bool is_file) {
    int difficult = 0;
    for (int i = 0; i < set->object_count && is_file; i++) difficult += set->objects[i].difficult;
    fputs("wrote ", stderr);
    dc_utf8_print(stderr, out);
    fprintf(stderr, "%s%s: %d images, %d boxes, %d classes", *split ? ", " : "", split,
            set->image_count, set->object_count - difficult, set->class_count);
    if (difficult) fprintf(stderr, "; difficult objects left out: %d", difficult);
    if (set->source_masks > set->mask_count)
        fprintf(stderr, "; masks left out: %d", set->source_masks - set->mask_count);
    fputc('\n', stderr);
}

static void write_file(dc_ctx *ctx, const char *source, const char *out,
                       const dc_dataset_options *options) {
    dc_dataset *set;
    if (dc_dataset_open(ctx, &set, source, options) != DC_OK) return;
    if (dc_output_check(ctx, out, "--out") == DC_OK && check(ctx, set, options->images) == DC_OK &&
        dc_dataset_write_coco(ctx, set, out) == DC_OK)
        print_summary(set, out, "", true);
    dc_dataset_free(set);
}

static void write_folder(dc_ctx *ctx, const char *source, const char *out, const dc_writer *writer,
                         dc_dataset_options options) {
    dc_splits splits = {.skips_images = !options.images};
    const dc_dataset *sets[DC_SPLITS] = {0};
    for (dc_split_role role = 0; role < DC_SPLITS; role++)
        splits.split[role].images = options.images;
    if (dc_splits_find(ctx, &splits, source) == DC_OK &&
        dc_labels_check_folder(ctx, out, "--out") == DC_OK &&
        dc_splits_open(ctx, &splits, options, false) == DC_OK) {
        for (dc_split_role role = 0; role < DC_SPLITS; role++) {
            dc_dataset *set = splits.split[role].set;
            if (set && lacks_a_size(ctx, set)) check(ctx, set, true);
            sets[role] = set;
        }
        dc_labels_write(ctx, writer, sets, out);
    }
    bool several = sets[DC_VAL_SPLIT] || sets[DC_TEST_SPLIT];
    for (dc_split_role role = 0; role < DC_SPLITS && dc_ok(ctx); role++)
        if (sets[role]) print_summary(sets[role], out, several ? dc_split_names[role] : "", false);
    dc_splits_release(&splits);
}

static void run(dc_ctx *ctx, char **words) {
    dc_dataset_options options = {.masks_optional = true, .exact_masks = true};
    const char *source = NULL, *out = NULL, *format = NULL;
    bool no_masks = false;
    const cli_argument arguments[] = {
        {"SRC", .value = &source},
        {"--out", .value = &out, .required = true},
        {"--format", .value = &format},
        {"--images", .value = &options.images},
        {"--no-masks", .flag = &no_masks},
        {"--skip-bad-images", .flag = &options.skip_bad_images},
        {0},
    };
    if (cli_parse(ctx, words, arguments) != DC_OK) return;
    const dc_writer *writer = format ? dc_writer_named(ctx, "--format", format) : NULL;
    if (!dc_ok(ctx)) return;
    options.with_masks = !no_masks;
    bool is_coco = !format || dc_strcasecmp(format, "coco") == 0;
    /* A split that lacks one of VOC's 20 classes still lists them all. */
    if (is_coco) options.class_count = 20;
    if (!format || (is_coco && (dc_has_extension(out, ".json") || dc_starts_with(out, "/dev/std"))))
        write_file(ctx, source, out, &options);
    else
        write_folder(ctx, source, out, writer, options);
}

const cli_command cli_data_convert = {
    .name = "data convert",
    .summary = "Write a data set's labels in another format",
    .usage = "SRC --out PATH [--format NAME] [--images DIR] [--no-masks] [--skip-bad-images]",
    .help = "  SRC                a folder or a file of labels, in any format that detc reads\n"
            "  --out PATH         the COCO JSON file to write; with --format, a new folder for all "
            "splits\n"
            "  --format NAME      the folder's format: coco, voc, yolo or labelme\n"
            "  --images DIR       the folder of the images, which are then checked too\n"
            "  --no-masks         write only the boxes\n"
            "  --skip-bad-images  leave out images that are needed, but missing or damaged\n",
    .run = run,
};
