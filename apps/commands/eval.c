#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "data/formats/formats.h"
#include "eval/scores.h"

static dc_metric find_metric(dc_ctx *ctx, const char *name) {
    for (dc_metric metric = 0; metric < DC_METRIC_COUNT; metric++)
        if (strcmp(name, dc_metric_names[metric]) == 0) return metric;
    dc_fail(ctx, DC_ERR_USAGE, "--metric takes coco, voc07, voc12 or segm, not \"%s\"", name);
    return DC_METRIC_COCO;
}

/* The usual reason why these scores are not those that `test` printed. */
static void note_images_without_results(dc_ctx *ctx, const dc_dataset *set,
                                        const dc_results *results, const char *path) {
    bool *has_result = dc_alloc(ctx, set->image_count, sizeof *has_result);
    if (!has_result) return;
    for (size_t i = 0; i < results->count; i++) has_result[results->items[i].image] = true;
    int count = 0;
    for (int i = 0; i < set->image_count; i++)
        count += !has_result[i] && set->images[i].object_count;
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
    const dc_dataset_options options = {.with_masks = metric == DC_METRIC_SEGM};
    dc_dataset *set;
    if (!dc_ok(ctx) || dc_dataset_open(ctx, &set, labels, &options) != DC_OK) return;
    if (options.with_masks && set->object_count && dc_dataset_check_masks(ctx, set) == DC_OK)
        dc_dataset_expect_masks(ctx, set, "--metric segm");

    dc_results results = {0};
    if (dc_ok(ctx) && dc_results_read(ctx, &results, set, results_path) == DC_OK) {
        note_images_without_results(ctx, set, &results, results_path);
        dc_scores *scores = dc_score(ctx, &results, set, metric);
        if (scores) (json ? dc_scores_print_json : dc_scores_print)(stdout, scores);
        free(scores);
    }
    dc_results_release(&results);
    dc_dataset_free(set);
}

const cli_command cli_eval = {
    .name = "eval",
    .summary = "Score a COCO results file against labels",
    .usage = "ANN RESULTS [--metric coco|voc07|voc12|segm] [--json]",
    .help = "  ANN       a COCO JSON file, a VOC split list or a folder of VOC XML\n"
            "  RESULTS   a JSON array of {image_id, category_id, bbox, score}\n"
            "  --metric  coco (the default), VOC's 11-point voc07 or all-point voc12,\n"
            "            or segm, which is COCO's on each detection's segmentation\n"
            "  --json    print one JSON object, with numbers in full precision\n",
    .run = run,
};
