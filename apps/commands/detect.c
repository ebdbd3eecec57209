#include <stdlib.h>
#include <string.h>

#include "api/internal.h"
#include "base/os/file.h"
#include "base/text/json.h"
#include "base/utf8.h"
#include "cli.h"
#include "data/dataset/listing.h"
#include "draw/draw.h"
#include "engine/infer/inference.h"
#include "eval/results.h"
#include "model_options.h"

enum { WIDEST_COLUMN = 60 };

typedef struct {
    dc_ctx *ctx;
    bool json;
    double least_score;
    dc_detector *detector;
    dc_predictor *predictor;
    dc_results results; /* of one image */
    dc_image_files files;
    const char **pictures; /* where each image is drawn, or NULL */
    int file_width, class_width;
    int failures, images_read;
    long objects;
} job;

static int characters_in(const char *text) {
    int count = 0;
    for (; *text; count++) dc_utf8_next(&text);
    return count;
}

static int column_width(const char *heading, const char *const *names, int count) {
    int width = characters_in(heading);
    for (int i = 0; i < count; i++) width = DC_MAX(width, characters_in(names[i]));
    return DC_MIN(width, WIDEST_COLUMN);
}

static void print_cell(const char *text, int width) {
    dc_utf8_print(stdout, text);
    printf("%*s", DC_MAX(width - characters_in(text), 0) + 2, "");
}

static void print_heading(job *j) {
    j->file_width = column_width("file", j->files.paths, j->files.count);
    j->class_width = column_width("label", j->detector->restored.class_names,
                                  dc_detector_class_count(j->detector));
    print_cell("file", j->file_width);
    print_cell("label", j->class_width);
    printf("%5s %8s %8s %8s %8s\n", "score", "x", "y", "w", "h");
}

/* No box is empty, so a sliver must not round to 0.0. */
static void print_side(double side) {
    printf(side < 0.1 ? " %8.1g" : " %8.1f", side);
}

static void print_rows(const job *j, const char *path, const dc_result *results, int count) {
    for (const dc_result *r = results; r < results + count; r++) {
        print_cell(path, j->file_width);
        print_cell(dc_detector_class_name(j->detector, r->label), j->class_width);
        printf("%5.3f %8.1f %8.1f", r->score, r->x, r->y);
        print_side(r->w);
        print_side(r->h);
        putchar('\n');
    }
    if (count) return;
    print_cell(path, j->file_width);
    puts("-");
}

static void print_json(const job *j, const char *path, const dc_result *results, int count) {
    for (const dc_result *r = results; r < results + count; r++) {
        printf("%s\n {\"file\": ", j->objects || r > results ? "," : "");
        dc_json_write_string(stdout, path);
        printf(", \"label\": ");
        dc_json_write_string(stdout, dc_detector_class_name(j->detector, r->label));
        printf(", \"score\": %.9g, \"bbox\": [%.9g, %.9g, %.9g, %.9g]", r->score, r->x, r->y, r->w,
               r->h);
        if (dc_result_has_mask(r)) {
            printf(", \"segmentation\": ");
            dc_result_write_mask(stdout, &j->results, r);
        }
        putchar('}');
    }
}

/* The best lies on top. */
static void draw_masks(const job *j, dc_image *image, int count) {
    dc_mask mask = {0};
    for (int i = count - 1; i >= 0; i--) {
        const dc_result *r = &j->results.items[i];
        if (dc_result_has_mask(r) && dc_result_mask(j->ctx, &j->results, r, &mask) == DC_OK)
            dc_draw_mask(image, &mask, r->label);
    }
    dc_mask_release(&mask);
}

static void draw(const job *j, dc_image *image, const char *path, int count) {
    dc_drawn_box *boxes = dc_alloc(j->ctx, count, sizeof *boxes);
    if (!boxes) return;
    for (int i = 0; i < count; i++) {
        const dc_result *r = &j->results.items[i];
        const char *name = dc_detector_class_name(j->detector, r->label);
        boxes[i] = (dc_drawn_box){r->x, r->y, r->w, r->h, r->label, name, r->score, false};
    }
    draw_masks(j, image, count);
    dc_draw_boxes(image, boxes, count);
    free(boxes);
    if (dc_make_folder_for(j->ctx, path) == DC_OK) dc_image_save(j->ctx, image, path);
}

/* Returns how many of j->results score enough. They are as a results file would hold them. */
static int find_objects(job *j, const dc_image *image, int index) {
    dc_predictor *p = j->predictor;
    dc_predictor_add_pixels(p, image->pixels, image->width, image->height, 0, DC_PIXELS_RGB);
    dc_predict(p);
    dc_predictions found = dc_found_predictions(p, 0);
    int32_t count = found.capacity; /* masks take time, so those that surely fall short go now */
    while (count && found.score[count - 1] < j->least_score - 1e-6) count--;
    found.count = &count;
    dc_results_release(&j->results);
    dc_predictions_append(j->ctx, &j->results, found, &index);
    size_t kept = 0;
    while (kept < j->results.count && j->results.items[kept].score >= j->least_score) kept++;
    return (int)kept;
}

static void detect_in(job *j, dc_image image, int index) {
    int count = find_objects(j, &image, index);
    if (!dc_ok(j->ctx)) return;
    (j->json ? print_json : print_rows)(j, j->files.paths[index], j->results.items, count);
    if (j->pictures) draw(j, &image, j->pictures[index], count);
    j->objects += count;
    j->images_read++;
}

/* With nobody to read the rows, only pictures are worth the work. */
static bool goes_on(const job *j) {
    return dc_ok(j->ctx) && (j->pictures || !ferror(stdout));
}

/* A loader's threads decode ahead. A file that cannot be read ends nothing. */
static void detect_in_files(job *j) {
    const dc_settings *s = &j->detector->restored.setup->settings;
    int count = j->files.count;
    dc_dataset set = {.images = dc_alloc(j->ctx, count, sizeof *set.images), .image_count = count};
    for (int i = 0; set.images && i < count; i++)
        set.images[i] = (dc_dataset_image){.path = j->files.paths[i], .decoding = s->decoding};
    dc_loader_options options = {.count = count,
                                 .batch_size = 1,
                                 .workers = s->test.workers,
                                 .transform = s->test.transform};
    dc_loader *loader;
    dc_status status = dc_loader_new(j->ctx, &loader, &set, &options);
    for (int i = 0; i < count && status == DC_OK && goes_on(j); i++) {
        dc_batch batch;
        if (dc_loader_next(j->ctx, loader, &batch)) {
            detect_in(j, batch.samples->image, i);
            continue;
        }
        fprintf(stderr, "error: %s\n", dc_error(j->ctx));
        dc_clear_error(j->ctx);
        j->failures++;
    }
    dc_loader_free(loader);
    free(set.images);
}

static void detect(job *j, const char *folder) {
    if (j->json)
        putchar('[');
    else
        print_heading(j);
    detect_in_files(j);
    if (j->json) puts(j->objects ? "\n]" : "]");
    if (!goes_on(j)) return;
    cli_say(stderr, "Found %ld object%s scoring %g or more in %d image%s, on %s%s%s", j->objects,
            j->objects == 1 ? "" : "s", j->least_score, j->images_read,
            j->images_read == 1 ? "" : "s", j->detector->restored.setup->device->name,
            folder ? "; drawn in " : "", folder ? folder : "");
    if (j->failures)
        dc_fail(j->ctx, DC_ERR_DATA, "%d of the inputs could not be read", j->failures);
}

static void list_images(job *j, char **paths, int count) {
    for (int i = 0; i < count; i++) {
        if (dc_image_files_add(j->ctx, &j->files, paths[i]) || !dc_ok(j->ctx)) continue;
        cli_say(stderr, "error: %s: the folder holds no JPEG, PNG or BMP image", paths[i]);
        j->failures++;
    }
    if (!j->files.count) dc_fail(j->ctx, DC_ERR_DATA, "there is no image to detect in");
}

static void run(dc_ctx *ctx, char **words) {
    job j = {.ctx = ctx};
    cli_model_options model = {0};
    const char *checkpoint = NULL, *folder = NULL, *score = "0.3";
    int count = 0;
    const cli_argument arguments[] = {{"CKPT", .value = &checkpoint},
                                      {"IMAGE or DIR", .count = &count},
                                      {"--gpu", .value = &model.gpu},
                                      {"--json", .flag = &j.json},
                                      {"--draw", .value = &folder},
                                      {"--score", .value = &score},
                                      {"--config", .value = &model.config},
                                      {"--set", .list = &model.overrides},
                                      {0}};
    if (cli_parse(ctx, words, arguments) != DC_OK) return;
    j.least_score = cli_fraction(ctx, "--score", score);
    int gpu = cli_gpu_of(ctx, &model);
    cli_overrides overrides;
    cli_list_overrides(ctx, &model, &overrides);
    if (dc_ok(ctx)) list_images(&j, words, count);
    j.detector = dc_detector_open(ctx, checkpoint, model.config, overrides.values, gpu);
    j.predictor = dc_predictor_new(ctx, j.detector, 1);
    /* The folder comes first: until it exists, a path such as new/../photos leads nowhere. */
    if (j.predictor && folder && dc_make_folder(ctx, folder) == DC_OK)
        j.pictures = dc_picture_paths(ctx, &j.files.pool, j.files.names, j.files.count, folder);
    if (j.predictor && dc_ok(ctx)) detect(&j, folder);
    dc_predictor_free(j.predictor);
    dc_detector_close(j.detector);
    dc_results_release(&j.results);
    dc_image_files_release(&j.files);
}

const cli_command cli_detect = {
    .name = "detect",
    .summary = "Find objects in images, and list or draw them",
    .usage = "CKPT IMAGE|DIR... [--gpu N] [--json] [--draw DIR] [--score T] [--config CFG] "
             "[--set KEY=VALUE]...",
    .help = "  CKPT             a checkpoint, or a name from `detc models`\n"
            "  IMAGE|DIR        JPEG, PNG or BMP files, or folders to search for them\n"
            "  --json           print an array of {file, label, score, bbox: [x, y, w, h]},\n"
            "                   with each mask, if the model finds them, as segmentation\n"
            "  --draw DIR       write each image to DIR, with its boxes and any masks\n"
            "  --score T        keep what scores T or more (default: 0.3)\n"
            "  --config CFG     the model's config, for a checkpoint that detc did not "
            "write\n" CLI_MODEL_HELP,
    .run = run,
};
