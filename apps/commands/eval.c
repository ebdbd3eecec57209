#include <detc/score.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "eval/scores.h"

static dc_metric find_metric(dc_ctx *ctx, const char *name) {
    for (int metric = 0; metric < DC_METRIC_COUNT; metric++)
        if (strcmp(name, dc_metric_names[metric]) == 0) return metric;
    dc_fail(ctx, DC_ERR_USAGE, "--metric takes coco, voc07, voc12 or segm, not \"%s\"", name);
    return DC_METRIC_COCO;
}

/* The usual reason why these scores are not those that `test` printed. */
static void note_images_without_results(dc_ctx *ctx, const dc_dataset *set,
                                        const dc_detections *found, const char *path) {
    bool *has_result = dc_alloc(ctx, dc_dataset_image_count(set), sizeof *has_result);
    if (!has_result) return;
    int image;
    for (size_t i = 0; dc_detections_get(found, i, &image, NULL, NULL, NULL); i++)
        has_result[image] = true;
    int count = 0;
    for (int i = 0; i < dc_dataset_image_count(set); i++)
        count += !has_result[i] && dc_dataset_object_count(set, i);
    if (count)
        dc_note(
            ctx,
            "%s has no detection in %d of the labelled images, so their objects count as missed. "
            "`detc test` leaves out of its scores any that data.skip_bad_images skips",
            path, count);
    free(has_result);
}

static void run(dc_ctx *ctx, char **words) {
    const char *labels = NULL, *results_path = NULL, *metric_name = "coco";
    bool json = false;
    const cli_argument arguments[] = {{"ANN", .value = &labels},
                                      {"RESULTS", .value = &results_path},
                                      {"--metric", .value = &metric_name},
                                      {"--json", .flag = &json},
                                      {0}};
    if (cli_parse(ctx, words, arguments) != DC_OK) return;
    dc_metric metric = find_metric(ctx, metric_name);
    int flags = metric == DC_METRIC_SEGM ? DC_DATASET_MASKS : 0;
    dc_dataset *set = dc_dataset_read(ctx, labels, NULL, NULL, flags);
    dc_detections *found = dc_detections_new(ctx, set);
    if (dc_detections_read(found, results_path) == DC_OK)
        note_images_without_results(ctx, set, found, results_path);
    dc_evaluation *scores = dc_evaluation_new(found, metric);
    fputs(json ? dc_evaluation_json(scores) : dc_evaluation_text(scores), stdout);
    dc_evaluation_free(scores);
    dc_detections_free(found);
    dc_dataset_free(set);
}

const cli_command cli_eval = {
    .name = "eval",
    .summary = "Score a COCO results file against labels",
    .usage = "ANN RESULTS [--metric coco|voc07|voc12|segm] [--json]",
    .help = "  ANN       one split's labels: a file such as COCO JSON, a list or a folder\n"
            "  RESULTS   a JSON array of {image_id, category_id, bbox, score}\n"
            "  --metric  coco (the default), VOC's 11-point voc07 or all-point voc12,\n"
            "            or segm, which is COCO's on each detection's segmentation\n"
            "  --json    print one JSON object, with numbers in full precision\n",
    .run = run,
};
