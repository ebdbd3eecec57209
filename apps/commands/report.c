#include <stdlib.h>
#include <string.h>

#include "base/os/output.h"
#include "cli.h"
#include "engine/checkpoint/config_changes.h"
#include "engine/checkpoint/resume.h"
#include "io/zoo/zoo.h"
#include "job.h"
#include "model_options.h"
#include "report/report.h"

/* `sources` is a config's path, or its list of them. */
static bool names(const cJSON *sources, const char *labels) {
    const char *path = cJSON_GetStringValue(sources);
    if (path) return strcmp(path, labels) == 0 || dc_is_same_file(path, labels);
    const cJSON *item;
    cJSON_ArrayForEach (item, sources)
        if (names(item, labels)) return true;
    return false;
}

/* Only best.pt has a score. Its hash tells labels that have moved, and its config tells those that
 * have been corrected since. */
static void read_exposure(dc_report *report, const dc_checkpoint_meta *meta, const dc_dataset *set,
                          const char *labels) {
    cJSON *config = cJSON_Parse(meta->config);
    const cJSON *val = dc_json_at(config, "data.val_ann");
    report->was_trained_on = names(dc_json_at(config, "data.train_ann"), labels);
    report->was_chosen_on =
        (meta->val_hash || meta->score > 0) &&
        (meta->val_hash == dc_resume_hash_labels(set, dc_resume_went_by_masks(meta)) ||
         names(val ? val : dc_json_at(config, "data.test_ann"), labels));
    cJSON_Delete(config);
}

/* Where the checkpoint stands in its run, what it has seen, and that run's curves. */
static void read_history(const dc_setup *setup, const dc_dataset *set, dc_report *report,
                         dc_scalars *scalars, const char *path) {
    dc_ctx *ctx = setup->ctx;
    dc_weight_file *file;
    if (dc_weight_file_open(ctx, &file, report->checkpoint) != DC_OK) return;
    report->epoch = dc_weight_file_meta(file)->epoch;
    report->step = dc_weight_file_meta(file)->iter;
    read_exposure(report, dc_weight_file_meta(file), set, setup->settings.test.labels);
    dc_weight_file_free(file);
    if (dc_is_file(path) && !dc_zoo_meant_by(report->checkpoint))
        dc_scalars_read(ctx, scalars, path);
    report->scalars = scalars;
}

static void write_report(const dc_setup *setup, const dc_dataset *set, dc_report report,
                         double threshold, const char *out) {
    dc_ctx *ctx = setup->ctx;
    dc_results results = {0};
    dc_analysis analysis = {0};
    cli_test_split(setup, set, &results);
    dc_scores *scores = dc_score(ctx, &results, set, DC_METRIC_COCO);
    dc_scores *masks = set->mask_count ? dc_score(ctx, &results, set, DC_METRIC_SEGM) : NULL;
    report.scores = scores;
    report.mask_scores = masks;
    report.analysis = &analysis;
    if (scores && dc_analyse(ctx, &analysis, &results, set, threshold) == DC_OK)
        printf("mAP %.3f, AP50 %.3f; F1 %.3f at a score of %.9g\n", scores->stats[DC_AP],
               scores->stats[DC_AP50], analysis.chosen.f1, analysis.chosen.threshold);
    if (masks && dc_ok(ctx))
        printf("Mask AP %.3f, AP50 %.3f\n", masks->stats[DC_AP], masks->stats[DC_AP50]);
    if (dc_ok(ctx) && dc_report_caution(&report)) puts(dc_report_caution(&report));
    if (dc_ok(ctx) && dc_find_label_errors(ctx, &report.label_errors, &results, set) == DC_OK)
        printf("Likely label errors: %zu\n", report.label_errors.count);
    if (dc_ok(ctx) && dc_report_write(ctx, &report, out) == DC_OK) cli_say(stdout, "Wrote %s", out);
    dc_analysis_release(&analysis);
    free(report.label_errors.items);
    free(masks);
    free(scores);
    dc_results_release(&results);
}

static void make_report(const dc_setup *setup, const char *checkpoint, double threshold,
                        const char *out) {
    dc_ctx *ctx = setup->ctx;
    char log[DC_PATH_SIZE];
    if (!dc_path(ctx, log, "%.*s" DC_SCALARS_NAME, (int)(dc_base_name(checkpoint) - checkpoint),
                 checkpoint))
        return;
    dc_dataset *set = dc_test_open(setup, checkpoint);
    if (!set) return;
    if (!set->object_count)
        dc_fail(ctx, DC_ERR_DATA,
                "%s has no labelled object to judge the model by; use `detc detect` on images "
                "without labels",
                set->source);
    dc_report report = {.checkpoint = checkpoint};
    dc_scalars scalars = {0};
    if (dc_ok(ctx)) read_history(setup, set, &report, &scalars, log);
    if (dc_output_check(ctx, out, "--out") == DC_OK)
        write_report(setup, set, report, threshold, out);
    dc_scalars_release(&scalars);
    dc_dataset_free(set);
}

static void run(dc_ctx *ctx, char **words) {
    cli_model_options model = {0};
    const char *checkpoint = NULL, *out = NULL, *score = NULL;
    const cli_argument arguments[] = {{"CFG", .value = &model.config},
                                      {"CKPT", .value = &checkpoint},
                                      {"--out", .value = &out, .required = true},
                                      {"--gpu", .value = &model.gpu},
                                      {"--score", .value = &score},
                                      {"--set", .list = &model.overrides},
                                      {0}};
    if (cli_parse(ctx, words, arguments) != DC_OK) return;
    double threshold = score ? cli_fraction(ctx, "--score", score) : -1;
    dc_setup *setup = cli_open_model(ctx, &model);
    if (setup) make_report(setup, checkpoint, threshold, out);
    dc_setup_free(setup);
}

const cli_command cli_report = {
    .name = "report",
    .summary = "Test a detector, and show its scores and errors in one HTML file",
    .usage = "CFG CKPT --out FILE.html [--gpu N] [--score T] [--set KEY=VALUE]...",
    .help = "  CFG              a JSON config, whose test split is used\n"
            "  CKPT             a checkpoint; a scalars.json beside it gives the curves\n"
            "  --out FILE.html  the page to write\n"
            "  --score T        count errors at this threshold, not at that of the best "
            "F1\n" CLI_MODEL_HELP,
    .run = run,
};
