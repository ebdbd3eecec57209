#include "api/internal.h"
#include "base/os/output.h"
#include "cli.h"
#include "job.h"

typedef struct {
    cli_job_options job;
    const char *checkpoint, *out;
} testing;

static void score(const dc_detections *found, const dc_dataset *set, dc_metric metric) {
    dc_evaluation *scores = dc_evaluation_new(found, metric);
    if (scores && set->mask_count) puts(metric == DC_METRIC_SEGM ? "\nMasks:" : "Boxes:");
    fputs(dc_evaluation_text(scores), stdout);
    dc_evaluation_free(scores);
}

/* The scores are printed even if the file cannot be written. */
static void write_and_score(dc_ctx *ctx, const dc_detections *found, const dc_dataset *set,
                            const char *out) {
    if (dc_detections_save(found, out) == DC_OK)
        cli_say(stdout, "Wrote %zu detections to %s", dc_detections_count(found), out);
    dc_held_error error = dc_hold_error(ctx);
    if (set->object_count) score(found, set, DC_METRIC_COCO);
    if (set->mask_count) score(found, set, DC_METRIC_SEGM);
    dc_restore_error(ctx, &error);
}

/* dc_detections_predict runs the same test, but in one process. */
static void test(const dc_setup *setup, void *user) {
    testing *t = user;
    dc_ctx *ctx = setup->ctx;
    bool leads = dc_rank(setup->ranks) == 0;
    dc_dataset *set = dc_test_open(setup, t->checkpoint);
    if (leads && set) dc_output_check(ctx, t->out, "--out");
    dc_detections *found = dc_detections_new(ctx, set);
    if (dc_ranks_agree(ctx, setup->ranks) && set && found) {
        cli_test_split(setup, set, &found->results);
        if (leads && dc_ok(ctx)) write_and_score(ctx, found, set, t->out);
    }
    dc_detections_free(found);
    dc_dataset_free(set);
}

static void run(dc_ctx *ctx, char **words) {
    testing t = {0};
    const cli_argument arguments[] = {{"CFG", .value = &t.job.model.config},
                                      {"CKPT", .value = &t.checkpoint},
                                      {"--out", .value = &t.out, .required = true},
                                      {"--gpu", .value = &t.job.model.gpu},
                                      {"--gpus", .value = &t.job.gpus},
                                      {"--rank-timeout", .value = &t.job.timeout},
                                      {"--set", .list = &t.job.model.overrides},
                                      {0}};
    if (cli_parse(ctx, words, arguments) == DC_OK) cli_run_job(ctx, &t.job, test, &t);
}

const cli_command cli_test = {
    .name = "test",
    .summary = "Detect on the test split, write COCO results and score them",
    .usage = "CFG CKPT --out FILE " CLI_JOB_USAGE,
    .help = "  CFG              a JSON config\n"
            "  CKPT             a checkpoint of detc, mmdetection or libtorch-faster-rcnn,\n"
            "                   or a name from `detc models`\n"
            "  --out FILE       the COCO results file to write\n" CLI_JOB_HELP,
    .run = run,
};
