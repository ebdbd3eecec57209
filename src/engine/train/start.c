/* Starting a training run: afresh, or from what an earlier one left. */
#include "base/memo.h"
#include "base/os/system.h"
#include "engine/checkpoint/follow.h"
#include "engine/train/run_state.h"

static void report_saved(void *user, const char *path) {
    dc_run *r = user;
    r->progress.checkpoint = path;
    dc_run_report(r, DC_TRAIN_SAVED);
    r->progress.checkpoint = NULL;
}

static dc_work_dir work_dir_of(const dc_run *r) {
    return (dc_work_dir){r->options->work_dir, r->data.steps_per_epoch,
                         r->settings->kept_checkpoints};
}

static void check_same_job(dc_run *r) {
    const char *config = dc_config_text(r->setup->config);
    const uint64_t own[] = {dc_hash(config, strlen(config)), r->data.selection.count,
                            r->data.set->object_count, dc_is_gpu(r->setup->device)};
    uint64_t first[DC_COUNT(own)];
    memcpy(first, own, sizeof own);
    dc_ranks_broadcast(r->ranks, first, sizeof first);
    if (memcmp(first, own, sizeof own) != 0)
        dc_fail(r->ctx, DC_ERR_CONFIG,
                "its config, its labels or its kind of device is not that of rank 0");
}

static dc_resume_point find_start(dc_run *r) {
    dc_resume_point point = {0};
    if (dc_run_leads(r)) {
        dc_work_dir dir = work_dir_of(r);
        dc_checkpoint_meta now = dc_run_describe(r);
        now.val_hash = dc_resume_hash_labels(r->data.val, r->settings->best_by_masks);
        r->lock = dc_work_dir_lock(r->ctx, dir.path);
        if (r->lock >= 0) point = dc_resume_find(r->setup, &dir, &now, r->options->resume);
    }
    if (dc_ranks_agree(r->ctx, r->ranks)) dc_ranks_broadcast(r->ranks, &point, sizeof point);
    return point;
}

/* A run that has nothing to resume from but best.pt starts again, and says how it differs. */
static void follow_start(dc_run *r) {
    char best[DC_PATH_SIZE];
    const char *folder = r->options->work_dir;
    if (r->start.checkpoint.kind) {
        if (dc_work_dir_checkpoint(r->ctx, r->resumed_from, folder, r->start.checkpoint))
            dc_resume_follow(r->setup, r->resumed_from);
    } else if (dc_follow_start(r->setup) == DC_OK && r->start.best_epoch &&
               dc_work_dir_checkpoint(r->ctx, best, folder, DC_BEST_ID)) {
        dc_resume_follow(r->setup, best);
    }
}

void dc_run_load_start(dc_run *r) {
    dc_optimizer *optimizer = dc_stepper_optimizer(r->stepper);
    if (r->start.checkpoint.kind)
        dc_resume_load(r->setup, optimizer, r->resumed_from);
    else if (dc_setup_start_weights(r->setup, r->data.set) == DC_OK)
        dc_optimizer_restart_average(optimizer);
}

static void start_from(dc_run *r, dc_resume_point point) {
    dc_progress *p = &r->progress;
    p->images = r->data.selection.count;
    p->steps_per_epoch = r->data.steps_per_epoch;
    p->steps = (int64_t)r->settings->epochs * p->steps_per_epoch;
    p->step = r->first_step = r->saved_step = point.steps;
    p->epoch = (int)DC_CEIL_DIV(p->step, p->steps_per_epoch);
    p->best_epoch = point.best_epoch;
    p->best_score = point.best_score;
    p->checkpoint = point.checkpoint.kind ? r->resumed_from : NULL;
    dc_run_load_start(r);
}

/* An epoch is saved before it is validated, so a run that resumes there validates again. */
static void open_files(dc_run *r) {
    const dc_progress *p = &r->progress;
    const char *folder = r->options->work_dir;
    dc_work_dir_begin(r->ctx, folder, r->setup->config_path, dc_config_text(r->setup->config));
    int epochs_done = (int)(p->step / p->steps_per_epoch) - dc_run_validation_is_due(r);
    r->log = dc_run_log_open(r->ctx, folder, epochs_done, p->step);
    r->saver = dc_saver_new(dc_stepper_optimizer(r->stepper), work_dir_of(r), report_saved, r);
}

void dc_run_start(dc_run *r) {
    if (dc_training_data_open(&r->data, r->setup) == DC_OK) dc_run_check_validation(r);
    if (!dc_ranks_agree(r->ctx, r->ranks)) return;
    check_same_job(r);
    r->start = find_start(r);
    if (dc_ok(r->ctx)) follow_start(r);
    r->stepper = dc_stepper_new(r->setup, r->data.set, &r->data.selection);
    if (r->stepper) start_from(r, r->start);
    if (dc_ranks_agree(r->ctx, r->ranks) && dc_run_leads(r)) open_files(r);
    r->start_time = r->logged_time = dc_seconds();
}
