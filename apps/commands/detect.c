#include <inttypes.h>
#include <omp.h>
#include <stdlib.h>

#include "api/internal.h"
#include "base/os/file.h"
#include "base/text/text.h"
#include "cli.h"
#include "data/dataset/listing.h"
#include "draw/draw.h"
#include "findings.h"
#include "found_labels.h"
#include "model_options.h"
#include "predictor_pool.h"
#include "video/sources.h"
#include "video/watch.h"

typedef struct {
    dc_ctx *ctx;
    double least_score;
    int gpu;
    const char *folder;        /* to draw in, or NULL */
    const char *labels_folder; /* or NULL */
    const dc_writer *writer;
    cli_labels labels;
    dc_detector *detector;
    dc_predictor *predictor; /* for the images */
    cli_pool *pool;          /* or this, for many */
    const dc_video_codec *codec;
    dc_image_files files;
    cli_videos videos;
    const char **pictures, **drawn_videos; /* where each is drawn, or NULL */
    cli_rows rows;
    int failures, images_read;
    int64_t frames_read;
    bool interrupted;
} job;

static void report(job *j, dc_image *image, int index, const cli_findings *found) {
    cli_rows_print(&j->rows, j->files.paths[index], -1, found);
    j->images_read++;
    if (j->labels_folder)
        cli_labels_add(j->ctx, &j->labels, j->files.paths[index], j->files.names[index], image,
                       found);
    if (j->pictures && cli_findings_draw(j->ctx, j->detector, found, image) == DC_OK &&
        dc_make_folder_for(j->ctx, j->pictures[index]) == DC_OK)
        dc_image_save(j->ctx, image, j->pictures[index]);
}

/* Reports the pool's results that are due, or all of them. */
static void report_pool(job *j, bool all) {
    cli_pool_result *r;
    while (j->pool && (all || cli_pool_is_due(j->pool)) && (r = cli_pool_take(j->pool)))
        report(j, &r->image, r->tag, &r->found);
}

static void detect_in(job *j, const dc_sample *sample, int index) {
    dc_image image = sample->image;
    cli_findings found = {0};
    if (j->pool)
        cli_pool_add(j->pool, sample, index);
    else if (cli_find(j->ctx, j->predictor, &image, j->least_score, j->least_score, &found) ==
             DC_OK)
        report(j, &image, index, &found);
    cli_findings_release(&found);
    report_pool(j, false);
}

/* A pool takes a while to start, and tiles keep a GPU busy by themselves. */
static void start_predictors(job *j) {
    enum { FILES_FOR_A_POOL = 200 };
    if (j->gpu != DC_CPU && j->files.count >= FILES_FOR_A_POOL &&
        !dc_has_tiles(&j->detector->restored.setup->settings.tiling))
        j->pool = cli_pool_new(j->ctx, j->detector, j->least_score);
    else
        j->predictor = dc_predictor_new(j->ctx, j->detector, 1);
}

/* With nobody to read the rows, only pictures and labels are worth the work. */
static bool goes_on(const job *j) {
    return dc_ok(j->ctx) && (j->folder || j->labels_folder || !ferror(stdout));
}

/* A file that cannot be probed will be named when it is read. */
static size_t largest_image(const dc_image_files *files) {
    dc_ctx *quiet = dc_ctx_new();
    size_t largest = 0;
    for (int i = 0; quiet && i < files->count; i++) {
        dc_image_info info;
        if (dc_is_file(files->paths[i]) && dc_image_probe(quiet, files->paths[i], &info) == DC_OK)
            largest = DC_MAX(largest, (size_t)info.width * info.height * 3);
        dc_clear_error(quiet);
    }
    dc_ctx_free(quiet);
    return largest;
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
    if (j->pool && options.workers)
        options.workers = DC_MAX(options.workers, DC_MIN(omp_get_num_procs() * 2 / 3, 12));
    if (dc_has_tiles(&s->tiling)) options.largest_image = largest_image(&j->files);
    bool has_noted_blank = false;
    dc_loader *loader;
    dc_status status = dc_loader_new(j->ctx, &loader, &set, &options);
    for (int i = 0; i < count && status == DC_OK && goes_on(j); i++) {
        /* Ctrl-C keeps the labels of the images that are done. */
        j->interrupted = j->labels_folder && cli_is_interrupted();
        if (j->interrupted) break;
        dc_batch batch;
        if (dc_loader_next(j->ctx, loader, &batch)) {
            if (!has_noted_blank)
                has_noted_blank = dc_note_if_blank(j->ctx, j->files.paths[i], &batch.samples->info,
                                                   s->decoding.levels);
            detect_in(j, batch.samples, i);
            continue;
        }
        fprintf(stderr, "error: %s\n", dc_error(j->ctx));
        dc_clear_error(j->ctx);
        j->failures++;
    }
    report_pool(j, true);
    dc_loader_free(loader);
    free(set.images);
}

/* Ctrl-C is how a camera is stopped, so from here on it lets the outputs be completed. */
static void detect_in_videos(job *j) {
    cli_watcher *watcher =
        cli_watcher_new(j->ctx, &(cli_watch_options){j->codec, j->detector, &j->rows,
                                                     j->least_score, j->gpu != DC_CPU});
    for (int i = 0; i < j->videos.count && goes_on(j) && !cli_is_interrupted(); i++)
        j->failures += !cli_watch(watcher, &j->videos.items[i],
                                  j->folder ? j->drawn_videos[i] : NULL, &j->frames_read);
    j->interrupted = cli_is_interrupted();
    cli_watcher_free(watcher);
}

static const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

static void summarise(const job *j) {
    char inputs[96] = "";
    if (j->files.count)
        dc_append(inputs, sizeof inputs, "%d image%s", j->images_read, plural(j->images_read));
    if (j->videos.count)
        dc_append(inputs, sizeof inputs, "%s%" PRId64 " frame%s", *inputs ? " and " : "",
                  j->frames_read, plural(j->frames_read));
    bool has_labels = j->labels.set.image_count > 0;
    cli_say(stderr, "%s %" PRId64 " object%s scoring %g or more in %s, on %s%s%s%s%s",
            j->interrupted ? "Interrupted. Found" : "Found", j->rows.objects,
            plural(j->rows.objects), j->least_score, inputs,
            j->detector->restored.setup->device->name, j->folder ? "; drawn in " : "",
            j->folder ? j->folder : "", has_labels ? "; labels in " : "",
            has_labels ? j->labels_folder : "");
}

static void detect(job *j) {
    j->rows.detector = j->detector;
    j->rows.has_frames = j->videos.count > 0;
    for (int i = 0; i < j->files.count; i++) cli_rows_make_room(&j->rows, j->files.paths[i]);
    for (int i = 0; i < j->videos.count; i++) cli_rows_make_room(&j->rows, j->videos.items[i].name);
    cli_rows_begin(&j->rows);
    if (j->files.count) detect_in_files(j);
    if (j->videos.count && goes_on(j)) detect_in_videos(j);
    cli_rows_end(&j->rows);
    if (j->labels.set.image_count && dc_ok(j->ctx))
        cli_labels_write(j->ctx, &j->labels, j->detector, j->writer, j->labels_folder);
    if (!goes_on(j)) return;
    summarise(j);
    if (j->failures)
        dc_fail(j->ctx, DC_ERR_DATA, "%d of the inputs could not be read", j->failures);
}

static void list_inputs(job *j, char **paths, int count) {
    for (int i = 0; i < count; i++) {
        if (cli_videos_add(j->ctx, &j->videos, paths[i])) continue;
        if (dc_is_folder(paths[i])) cli_note_videos_in(j->ctx, paths[i]);
        if (dc_image_files_add(j->ctx, &j->files, paths[i]) || !dc_ok(j->ctx)) continue;
        cli_say(stderr, "error: %s: the folder holds no JPEG, PNG or BMP image, nor WebP or TIFF",
                paths[i]);
        j->failures++;
    }
    if (!j->files.count && !j->videos.count)
        dc_fail(j->ctx, DC_ERR_DATA, "there is no image to detect in");
    if (j->rows.has_tracks && !j->videos.count)
        dc_fail(j->ctx, DC_ERR_USAGE, "--track follows objects through a video, and none is given");
    if (j->labels_folder && j->videos.count)
        dc_fail(j->ctx, DC_ERR_USAGE,
                "--labels takes images, and %s is a video; save the frames that you want to label, "
                "as with: mkdir frames && ffmpeg -i VIDEO -vf fps=1 -q:v 2 frames/%%06d.jpg",
                j->videos.items->name);
    if (j->videos.count && dc_ok(j->ctx))
        j->codec = dc_video_codec_load(j->ctx, j->videos.items->name);
}

/* The folder comes first: until it exists, a path such as new/../photos leads nowhere. */
static void name_outputs(job *j) {
    if (dc_make_folder(j->ctx, j->folder) != DC_OK) return;
    j->pictures =
        dc_picture_paths(j->ctx, &j->files.pool, j->files.names, j->files.count, j->folder);
    j->drawn_videos = cli_videos_drawn_paths(j->ctx, &j->videos, j->folder);
}

/* The folder of labels must still be empty when the last image is done. */
static void check_labels_folder(job *j) {
    if (j->folder && dc_is_same_file(j->folder, j->labels_folder))
        dc_fail(j->ctx, DC_ERR_USAGE, "--labels and --draw need a folder each");
    dc_labels_check_folder(j->ctx, j->labels_folder, "--labels");
}

static void run(dc_ctx *ctx, char **words) {
    job j = {.ctx = ctx};
    cli_model_options model = {0};
    const char *checkpoint = NULL, *score = "0.3", *format = NULL;
    int count = 0;
    const cli_argument arguments[] = {{"CKPT", .value = &checkpoint},
                                      {"IMAGE or DIR", .count = &count},
                                      {"--gpu", .value = &model.gpu},
                                      {"--json", .flag = &j.rows.json},
                                      {"--track", .flag = &j.rows.has_tracks},
                                      {"--draw", .value = &j.folder},
                                      {"--labels", .value = &j.labels_folder},
                                      {"--format", .value = &format},
                                      {"--score", .value = &score},
                                      {"--tile", .value = &model.tile},
                                      {"--tile-overlap", .value = &model.tile_overlap},
                                      {"--config", .value = &model.config},
                                      {"--set", .list = &model.overrides},
                                      {0}};
    if (cli_parse(ctx, words, arguments) != DC_OK) return;
    j.least_score = cli_fraction(ctx, "--score", score);
    if (format && !j.labels_folder)
        dc_fail(ctx, DC_ERR_USAGE, "--format is the format of --labels DIR, which is not given");
    j.writer = dc_writer_named(ctx, "--format", format ? format : "coco");
    j.gpu = cli_gpu_of(ctx, &model);
    cli_overrides overrides;
    cli_list_overrides(ctx, &model, &overrides);
    if (dc_ok(ctx)) list_inputs(&j, words, count);
    j.detector = dc_detector_open(ctx, checkpoint, model.config, overrides.values, j.gpu);
    if (j.detector && model.tile_overlap &&
        !dc_has_tiles(&j.detector->restored.setup->settings.tiling))
        dc_fail(ctx, DC_ERR_USAGE,
                "--tile-overlap needs --tile, since this model has no tiles of its own");
    if (j.detector && j.files.count && dc_ok(ctx)) start_predictors(&j);
    if (j.detector && j.folder && dc_ok(ctx)) name_outputs(&j);
    if (j.labels_folder) check_labels_folder(&j);
    if (j.detector && dc_ok(ctx)) detect(&j);
    cli_labels_release(&j.labels);
    dc_predictor_free(j.predictor);
    cli_pool_free(j.pool);
    dc_detector_close(j.detector);
    dc_image_files_release(&j.files);
    cli_videos_release(&j.videos);
    if (j.interrupted && dc_ok(ctx)) exit(cli_interrupted_status());
}

const cli_command cli_detect = {
    .name = "detect",
    .summary = "Find objects in images and videos, and list, draw or label them",
    .usage = "CKPT IMAGE|DIR|VIDEO... [--gpu N] [--json] [--draw DIR] [--track] [--score T] "
             "[--labels DIR [--format NAME]] [--tile WxH] [--tile-overlap F] [--config CFG] [--set "
             "KEY=VALUE]...",
    .help =
        "  CKPT             a checkpoint, or a name from `detc models`\n"
        "  IMAGE|DIR        JPEG, PNG, BMP, WebP or TIFF files, or folders to search for them\n"
        "  VIDEO            a file, a camera such as /dev/video0, a URL such as rtsp://HOST/live,\n"
        "                   or - for standard input\n"
        "  --json           print an array of {file, label, score, bbox: [x, y, w, h]},\n"
        "                   with each mask, if the model finds them, as segmentation,\n"
        "                   and in a video with frame, from 0\n"
        "  --draw DIR       write each image or video to DIR, with its boxes and any masks\n"
        "  --track          give each object in a video a number that it keeps, as track\n"
        "  --score T        keep what scores T or more (default: 0.3)\n"
        "  --labels DIR     write what is found in images as labels, into a new or empty folder\n"
        "  --format NAME    their format: coco (the default), voc, yolo or labelme\n"
        "  --tile WxH       find small objects in large images, in tiles of this size\n"
        "  --tile-overlap F\n"
        "                   the share of a tile that the next one has too (default: 0.2)\n"
        "  --config CFG     the model's config, for a checkpoint that detc did not "
        "write\n" CLI_MODEL_HELP,
    .run = run,
};
