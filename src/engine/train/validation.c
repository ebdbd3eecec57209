/* Validating a training run, and keeping its best checkpoint. */
#include <math.h>
#include <stdlib.h>

#include "base/os/system.h"
#include "engine/infer/tester.h"
#include "engine/train/run_state.h"

static bool is_interrupted(void *user) {
    return ((const dc_run *)user)->cancelled;
}

void dc_run_check_validation(const dc_run *r) {
    const dc_dataset *val = r->data.val;
    if (!val || !r->settings->best_by_masks) return;
    if (!r->setup->model->facts.masks)
        dc_config_fail(r->setup->config, "val_metric",
                       "\"segm\" scores masks, but the model has no mask head; set it to \"bbox\"");
    else
        dc_dataset_expect_masks(r->ctx, val, "val_metric \"segm\"");
}

bool dc_run_validation_is_due(const dc_run *r) {
    const dc_progress *p = &r->progress;
    return r->data.val && p->step && dc_is_due(p->step, p->steps_per_epoch) &&
           (dc_is_due(p->epoch, r->settings->val_period) || p->step == p->steps);
}

static void report_validating(void *user, int done, int total) {
    dc_run *r = user;
    r->progress.validated = done;
    r->progress.val_images = total;
    dc_run_report(r, DC_TRAIN_VALIDATING);
    dc_saver_poll(r->saver);
}

/* Returns whether it got to the end. */
static bool detect(dc_run *r, bool averages, dc_results *results) {
    dc_optimizer *optimizer = dc_stepper_optimizer(r->stepper);
    if (averages) dc_optimizer_swap(optimizer);
    bool whole =
        dc_test_unless(is_interrupted, r->setup, r->data.val, results, report_validating, r);
    if (averages) dc_optimizer_swap(optimizer);
    return whole;
}

static void take_stats(const dc_run *r, const dc_results *results, dc_metric metric,
                       double stats[DC_STAT_COUNT]) {
    dc_scores *scores = dc_score(r->ctx, results, r->data.val, metric);
    if (scores) memcpy(stats, scores->stats, sizeof scores->stats);
    free(scores);
}

static double deciding_score(const dc_run *r) {
    return (r->settings->best_by_masks ? r->progress.mask_stats : r->progress.stats)[DC_AP];
}

/* Of the weights, or of their average. Returns whether every rank now has the stats. */
static bool score(dc_run *r, bool averages) {
    dc_progress *p = &r->progress;
    dc_results results = {0};
    report_validating(r, 0, r->data.val->image_count);
    bool whole = detect(r, averages, &results);
    p->has_mask_stats = r->data.val->mask_count; /* which are read only for a model with masks */
    if (whole && dc_run_leads(r)) {
        take_stats(r, &results, DC_METRIC_COCO, p->stats);
        if (p->has_mask_stats) take_stats(r, &results, DC_METRIC_SEGM, p->mask_stats);
    }
    dc_results_release(&results);
    if (!whole) p->stop = DC_TRAIN_INTERRUPTED;
    if (!dc_ranks_agree(r->ctx, r->ranks) || !whole) return false;
    dc_ranks_broadcast(r->ranks, p->stats, sizeof p->stats);
    dc_ranks_broadcast(r->ranks, p->mask_stats, sizeof p->mask_stats);
    return true;
}

/* best.pt may be from a later epoch than the run resumed at. Until then nothing counts as a gain,
 * and nothing as a validation without one, so the run ends as an unbroken one does. */
void dc_run_validate(dc_run *r) {
    dc_progress *p = &r->progress;
    const dc_settings *s = r->settings;
    double start = dc_seconds();
    if (!score(r, s->average.momentum > 0)) return;
    r->logged_time += dc_seconds() - start;
    dc_log_validation(r->log, p);
    if (!p->best_epoch || deciding_score(r) > p->best_score) {
        dc_checkpoint_meta meta = dc_run_describe(r);
        p->best_epoch = p->epoch;
        p->best_score = meta.score = deciding_score(r);
        meta.val_hash = dc_resume_hash_labels(r->data.val, s->best_by_masks);
        dc_saver_start(r->saver, DC_BEST_ID, meta);
    }
    dc_run_report(r, DC_TRAIN_VALIDATED);
    if (s->early_stop && p->step < p->steps &&
        p->epoch / s->val_period - p->best_epoch / s->val_period >= s->early_stop)
        p->stop = DC_TRAIN_NO_GAIN;
}

void dc_run_rescore_best(dc_run *r) {
    dc_progress *p = &r->progress;
    char path[DC_PATH_SIZE];
    if (dc_work_dir_checkpoint(r->ctx, path, r->options->work_dir, DC_BEST_ID))
        dc_resume_load_model(r->setup, path);
    if (dc_ranks_agree(r->ctx, r->ranks) && score(r, false)) {
        bool relabelled = r->start.best_standing == DC_SCORE_OF_OTHER_LABELS;
        if (relabelled || fabs(deciding_score(r) - p->best_score) >= 0.001)
            dc_note(r->ctx,
                    "the validation %s changed since %s scored %.3f; it now scores %.3f, which is "
                    "the %s to beat",
                    relabelled ? "labels have" : "labels or settings have", path, p->best_score,
                    deciding_score(r), r->settings->best_by_masks ? "mask AP" : "mAP");
        p->best_score = deciding_score(r);
    }
    if (dc_ok(r->ctx)) dc_run_load_start(r);
    r->start_time = r->logged_time = dc_seconds();
}
