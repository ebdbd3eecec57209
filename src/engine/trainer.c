#include "engine/trainer.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memo.h"
#include "engine/follow.h"
#include "engine/resume.h"
#include "engine/saver.h"
#include "engine/tester.h"
#include "engine/train_log.h"
#include "engine/training_data.h"

typedef struct {
    dc_ctx *ctx;
    const dc_setup *setup;
    const dc_settings *settings;
    const dc_train_options *options;
    dc_ranks *ranks;
    dc_training_data data;
    dc_stepper *stepper;
    dc_progress progress;
    int64_t first_step, saved_step;
    int unlogged; /* steps queued since their losses were last taken */
    bool cancelled;
    double start_time, logged_time;
    dc_resume_point start;
    char resumed_from[DC_PATH_SIZE];
    /* Rank 0 alone has these. */
    int lock;
    dc_saver *saver;
    dc_run_log *log;
} trainer;

static bool leads(const trainer *r) {
    return dc_rank(r->ranks) == 0;
}

static bool goes_on(const trainer *r) {
    return dc_ok(r->ctx) && r->progress.stop == DC_TRAIN_GOES_ON;
}

static bool is_due(int64_t count, int period) {
    return period && count % period == 0;
}

static bool is_interrupted(void *user) {
    return ((const trainer *)user)->cancelled;
}

static void report(trainer *r, dc_train_event event) {
    dc_progress *p = &r->progress;
    double seconds = dc_seconds() - r->start_time, steps = (double)(p->step - r->first_step);
    if (steps > 0) {
        p->images_per_s =
            steps * r->settings->step_batches * r->settings->train.batch_size / seconds;
        p->seconds_left = (double)(p->steps - p->step) * seconds / steps;
    }
    if (!dc_ok(r->ctx) || !r->options->report) return;
    p->event = event;
    /* The callback may make another GPU current. */
    dc_device_scope scope = dc_device_scope_enter(r->setup->device->options.gpu);
    r->cancelled |= r->options->report(r->options->user, event, p);
    dc_device_scope_leave(scope);
}

/* Saving */

static dc_checkpoint_meta describe(const trainer *r) {
    return (dc_checkpoint_meta){
        .epoch = r->progress.step / r->data.steps_per_epoch,
        .iter = r->progress.step,
        .class_names = r->data.class_names,
        .class_count = r->data.set->class_count,
        .config = dc_config_text(r->setup->config),
        .steps_per_epoch = r->data.steps_per_epoch,
        .total_batch = (int64_t)r->settings->step_batches * r->settings->train.batch_size,
    };
}

static void report_saved(void *user, const char *path) {
    trainer *r = user;
    r->progress.checkpoint = path;
    report(r, DC_TRAIN_SAVED);
    r->progress.checkpoint = NULL;
}

/* The losses have been checked, so no fault is waiting to be found. */
static void save(trainer *r) {
    if (!dc_ok(r->ctx) || r->saved_step == r->progress.step) return;
    dc_checkpoint_meta meta = describe(r);
    dc_checkpoint_id id = {DC_STEP_CHECKPOINT, meta.iter};
    if (is_due(meta.iter, r->data.steps_per_epoch))
        id = (dc_checkpoint_id){DC_EPOCH_CHECKPOINT, meta.epoch};
    dc_saver_start(r->saver, id, meta);
    r->saved_step = meta.iter;
}

/* Steps */

/* Every rank finds the fault. Those in whose batch it arose speak first. */
static void fail_not_finite(trainer *r, const dc_loss_sums *sums) {
    int step = (int)((r->progress.step - r->unlogged + sums->steps - 1) % r->data.steps_per_epoch);
    char images[1024] = "";
    if (sums->faulty_batch >= 0)
        dc_training_data_name_batch(&r->data, step, sums->faulty_batch, images, sizeof images);
    else if (!dc_ranks_agree(r->ctx, r->ranks))
        return;
    dc_fail(
        r->ctx, DC_ERR_NUMERIC,
        "training diverged: %s is not finite at step %d of epoch %d, on %s; lower optimizer.lr, "
        "raise lr_opts.warmup_steps or set optimizer.clip_norm",
        sums->fault, step + 1, r->progress.epoch,
        *images ? images : "that step's images taken together");
}

/* Waits for the device. */
static void check_losses(trainer *r) {
    dc_loss_sums sums = dc_stepper_check_losses(r->stepper);
    if (sums.fault) fail_not_finite(r, &sums); /* the device stopped counting there */
}

static void log_losses(trainer *r) {
    dc_progress *p = &r->progress;
    p->losses = dc_stepper_take_losses(r->stepper);
    if (p->losses.fault) fail_not_finite(r, &p->losses);
    if (!dc_ok(r->ctx)) return;
    r->unlogged = 0;
    double now = dc_seconds();
    dc_log_losses(r->log, p, (now - r->logged_time) / p->losses.steps, r->setup->device);
    report(r, DC_TRAIN_LOSSES);
    p->losses = (dc_loss_sums){0};
    r->logged_time = now;
}

/* The ranks agree on the host, which waits for no device. */
static void take_step(trainer *r, dc_loader *loader) {
    dc_progress *p = &r->progress;
    dc_schedule_options schedule = r->settings->schedule;
    schedule.steps = p->steps;
    p->rate = dc_rate_at(&schedule, p->epoch, p->step);
    for (int i = 0; i < r->settings->grad_accum; i++) {
        dc_batch batch;
        bool stop = i == 0 && is_interrupted(r);
        if (!dc_loader_next(r->ctx, loader, &batch) || !dc_ranks_agree_on(r->ctx, r->ranks, &stop))
            return;
        if (stop) p->stop = DC_TRAIN_INTERRUPTED;
        if (stop || dc_stepper_step(r->stepper, batch, p->rate) != DC_OK) return;
        dc_ranks_count_work(r->ranks);
    }
    p->step++;
    r->unlogged++;
    report(r, DC_TRAIN_STEPPED);
    if (is_due(p->step, r->settings->log_period)) log_losses(r);
    dc_saver_poll(r->saver);
    if (!is_due(p->step, r->settings->save_steps)) return;
    check_losses(r);
    save(r);
}

static void run_epoch(trainer *r) {
    dc_progress *p = &r->progress;
    p->epoch = (int)(p->step / p->steps_per_epoch) + 1;
    dc_loader *loader =
        dc_training_data_load(&r->data, p->epoch, (int)(p->step % p->steps_per_epoch));
    while (goes_on(r) && p->step < (int64_t)p->epoch * p->steps_per_epoch) take_step(r, loader);
    dc_loader_free(loader);
    check_losses(r);
    if (is_due(p->epoch, r->settings->save_period) || p->step == p->steps) save(r);
}

/* A file that cannot be read or written leaves the weights as the last whole step made them. */
static void finish_saving(trainer *r) {
    dc_status status = dc_ctx_status(r->ctx);
    bool rescues = r->saver && (status == DC_ERR_IO || status == DC_ERR_DATA);
    dc_held_error error = rescues ? dc_hold_error(r->ctx) : (dc_held_error){0};
    if (rescues && dc_stepper_take_losses(r->stepper).fault) r->saved_step = r->progress.step;
    save(r);
    dc_saver_free(r->saver);
    dc_restore_error(r->ctx, &error);
}

/* Validation */

static bool validation_is_due(const trainer *r) {
    const dc_progress *p = &r->progress;
    return r->data.val && p->step && is_due(p->step, p->steps_per_epoch) &&
           (is_due(p->epoch, r->settings->val_period) || p->step == p->steps);
}

static void report_validating(void *user, int done, int total) {
    trainer *r = user;
    r->progress.validated = done;
    r->progress.val_images = total;
    report(r, DC_TRAIN_VALIDATING);
    dc_saver_poll(r->saver);
}

/* Returns whether it got to the end. */
static bool detect(trainer *r, bool averages, dc_results *results) {
    dc_optimizer *optimizer = dc_stepper_optimizer(r->stepper);
    if (averages) dc_optimizer_swap(optimizer);
    bool whole =
        dc_test_unless(is_interrupted, r->setup, r->data.val, results, report_validating, r);
    if (averages) dc_optimizer_swap(optimizer);
    return whole;
}

/* Of the weights, or of their average. Returns whether every rank now has the stats. */
static bool score(trainer *r, bool averages) {
    dc_progress *p = &r->progress;
    dc_results results = {0};
    report_validating(r, 0, r->data.val->image_count);
    bool whole = detect(r, averages, &results);
    dc_scores *scores =
        whole && leads(r) ? dc_score(r->ctx, &results, r->data.val, DC_METRIC_COCO) : NULL;
    if (scores) memcpy(p->stats, scores->stats, sizeof p->stats);
    free(scores);
    dc_results_release(&results);
    if (!whole) p->stop = DC_TRAIN_INTERRUPTED;
    if (!dc_ranks_agree(r->ctx, r->ranks) || !whole) return false;
    dc_ranks_broadcast(r->ranks, p->stats, sizeof p->stats);
    return true;
}

/* best.pt may be from a later epoch than the run resumed at. Until then nothing counts as a gain,
 * and nothing as a validation without one, so the run ends as an unbroken one does. */
static void validate(trainer *r) {
    dc_progress *p = &r->progress;
    const dc_settings *s = r->settings;
    double start = dc_seconds();
    if (!score(r, s->average.momentum > 0)) return;
    r->logged_time += dc_seconds() - start;
    dc_log_validation(r->log, p);
    if (!p->best_epoch || p->stats[DC_AP] > p->best_score) {
        dc_checkpoint_meta meta = describe(r);
        p->best_epoch = p->epoch;
        p->best_score = meta.score = p->stats[DC_AP];
        meta.val_hash = dc_resume_hash_labels(r->data.val);
        dc_saver_start(r->saver, DC_BEST_ID, meta);
    }
    report(r, DC_TRAIN_VALIDATED);
    if (s->early_stop && p->step < p->steps &&
        p->epoch / s->val_period - p->best_epoch / s->val_period >= s->early_stop)
        p->stop = DC_TRAIN_NO_GAIN;
}

/* Starting */

static dc_work_dir work_dir_of(const trainer *r) {
    return (dc_work_dir){r->options->work_dir, r->data.steps_per_epoch,
                         r->settings->kept_checkpoints};
}

static void check_same_job(trainer *r) {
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

static dc_resume_point find_start(trainer *r) {
    dc_resume_point point = {0};
    if (leads(r)) {
        dc_work_dir dir = work_dir_of(r);
        dc_checkpoint_meta now = describe(r);
        now.val_hash = dc_resume_hash_labels(r->data.val);
        r->lock = dc_work_dir_lock(r->ctx, dir.path);
        if (r->lock >= 0) point = dc_resume_find(r->setup, &dir, &now, r->options->resume);
    }
    if (dc_ranks_agree(r->ctx, r->ranks)) dc_ranks_broadcast(r->ranks, &point, sizeof point);
    return point;
}

/* A run that has nothing to resume from but best.pt starts again, and says how it differs. */
static void follow_start(trainer *r) {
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

static void load_start(trainer *r) {
    dc_optimizer *optimizer = dc_stepper_optimizer(r->stepper);
    if (r->start.checkpoint.kind)
        dc_resume_load(r->setup, optimizer, r->resumed_from);
    else if (dc_setup_start_weights(r->setup, r->data.set) == DC_OK)
        dc_optimizer_restart_average(optimizer);
}

static void start_from(trainer *r, dc_resume_point point) {
    dc_progress *p = &r->progress;
    p->images = r->data.selection.count;
    p->steps_per_epoch = r->data.steps_per_epoch;
    p->steps = (int64_t)r->settings->epochs * p->steps_per_epoch;
    p->step = r->first_step = r->saved_step = point.steps;
    p->epoch = (int)DC_CEIL_DIV(p->step, p->steps_per_epoch);
    p->best_epoch = point.best_epoch;
    p->best_score = point.best_score;
    p->checkpoint = point.checkpoint.kind ? r->resumed_from : NULL;
    load_start(r);
}

/* An epoch is saved before it is validated, so a run that resumes there validates again. */
static void open_files(trainer *r) {
    const dc_progress *p = &r->progress;
    const char *folder = r->options->work_dir;
    dc_work_dir_begin(r->ctx, folder, r->setup->config_path, dc_config_text(r->setup->config));
    int epochs_done = (int)(p->step / p->steps_per_epoch) - validation_is_due(r);
    r->log = dc_run_log_open(r->ctx, folder, epochs_done, p->step);
    r->saver = dc_saver_new(dc_stepper_optimizer(r->stepper), work_dir_of(r), report_saved, r);
}

static void prepare(trainer *r) {
    dc_training_data_open(&r->data, r->setup);
    if (!dc_ranks_agree(r->ctx, r->ranks)) return;
    check_same_job(r);
    r->start = find_start(r);
    if (dc_ok(r->ctx)) follow_start(r);
    r->stepper = dc_stepper_new(r->setup, r->data.set, &r->data.selection);
    if (r->stepper) start_from(r, r->start);
    if (dc_ranks_agree(r->ctx, r->ranks) && leads(r)) open_files(r);
    r->start_time = r->logged_time = dc_seconds();
}

/* So that validations are compared with what best.pt scores now. */
static void rescore_best(trainer *r) {
    dc_progress *p = &r->progress;
    char path[DC_PATH_SIZE];
    if (dc_work_dir_checkpoint(r->ctx, path, r->options->work_dir, DC_BEST_ID))
        dc_resume_load_model(r->setup, path);
    if (dc_ranks_agree(r->ctx, r->ranks) && score(r, false)) {
        bool relabelled = r->start.best_standing == DC_SCORE_OF_OTHER_LABELS;
        if (relabelled || fabs(p->stats[DC_AP] - p->best_score) >= 0.001)
            dc_note(r->ctx,
                    "the validation %s changed since %s scored %.3f; it now scores %.3f, which is "
                    "the mAP to beat",
                    relabelled ? "labels have" : "labels or settings have", path, p->best_score,
                    p->stats[DC_AP]);
        p->best_score = p->stats[DC_AP];
    }
    if (dc_ok(r->ctx)) load_start(r);
    r->start_time = r->logged_time = dc_seconds();
}

dc_status dc_train_on(const dc_setup *setup, const dc_train_options *options) {
    trainer r = {setup->ctx, setup,        &setup->settings,
                 options,    setup->ranks, .progress.setup = setup,
                 .lock = -1};
    prepare(&r);
    report(&r, DC_TRAIN_STARTING);
    r.progress.checkpoint = NULL;
    if (goes_on(&r) && r.data.val && r.start.best_standing != DC_SCORE_HOLDS) rescore_best(&r);
    while (goes_on(&r)) {
        if (validation_is_due(&r)) validate(&r);
        if (!goes_on(&r) || r.progress.step >= r.progress.steps) break;
        run_epoch(&r);
    }
    finish_saving(&r);
    dc_ranks_agree(r.ctx, r.ranks);
    report(&r, DC_TRAIN_ENDED);
    dc_run_log_free(r.log);
    dc_stepper_free(r.stepper);
    dc_training_data_release(&r.data);
    if (r.lock >= 0) close(r.lock);
    return dc_ctx_status(r.ctx);
}
