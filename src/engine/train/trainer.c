#include "engine/train/trainer.h"

#include "base/os/system.h"
#include "engine/train/run_state.h"

static bool goes_on(const dc_run *r) {
    return dc_ok(r->ctx) && r->progress.stop == DC_TRAIN_GOES_ON;
}

void dc_run_report(dc_run *r, dc_train_event event) {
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

dc_checkpoint_meta dc_run_describe(const dc_run *r) {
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

/* The losses have been checked, so no fault is waiting to be found. */
static void save(dc_run *r) {
    if (!dc_ok(r->ctx) || r->saved_step == r->progress.step) return;
    dc_checkpoint_meta meta = dc_run_describe(r);
    dc_checkpoint_id id = {DC_STEP_CHECKPOINT, meta.iter};
    if (dc_is_due(meta.iter, r->data.steps_per_epoch))
        id = (dc_checkpoint_id){DC_EPOCH_CHECKPOINT, meta.epoch};
    dc_saver_start(r->saver, id, meta);
    r->saved_step = meta.iter;
}

/* Steps */

/* Every rank finds the fault. Those in whose batch it arose speak first. */
static void fail_not_finite(dc_run *r, const dc_loss_sums *sums) {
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
static void check_losses(dc_run *r) {
    dc_loss_sums sums = dc_stepper_check_losses(r->stepper);
    if (sums.fault) fail_not_finite(r, &sums); /* the device stopped counting there */
}

static void log_losses(dc_run *r) {
    dc_progress *p = &r->progress;
    p->losses = dc_stepper_take_losses(r->stepper);
    if (p->losses.fault) fail_not_finite(r, &p->losses);
    if (!dc_ok(r->ctx)) return;
    r->unlogged = 0;
    double now = dc_seconds();
    dc_log_losses(r->log, p, (now - r->logged_time) / p->losses.steps, r->setup->device);
    dc_run_report(r, DC_TRAIN_LOSSES);
    p->losses = (dc_loss_sums){0};
    r->logged_time = now;
}

/* The ranks agree on the host, which waits for no device. */
static void take_step(dc_run *r, dc_loader *loader) {
    dc_progress *p = &r->progress;
    dc_schedule_options schedule = r->settings->schedule;
    schedule.steps = p->steps;
    p->rate = dc_rate_at(&schedule, p->epoch, p->step);
    for (int i = 0; i < r->settings->grad_accum; i++) {
        dc_batch batch;
        bool stop = i == 0 && r->cancelled;
        if (!dc_loader_next(r->ctx, loader, &batch) || !dc_ranks_agree_on(r->ctx, r->ranks, &stop))
            return;
        if (stop) p->stop = DC_TRAIN_INTERRUPTED;
        if (stop || dc_stepper_step(r->stepper, batch, p->rate) != DC_OK) return;
        dc_ranks_count_work(r->ranks);
    }
    p->step++;
    r->unlogged++;
    dc_run_report(r, DC_TRAIN_STEPPED);
    if (dc_is_due(p->step, r->settings->log_period)) log_losses(r);
    dc_saver_poll(r->saver);
    if (!dc_is_due(p->step, r->settings->save_steps)) return;
    check_losses(r);
    save(r);
}

static void run_epoch(dc_run *r) {
    dc_progress *p = &r->progress;
    p->epoch = (int)(p->step / p->steps_per_epoch) + 1;
    dc_loader *loader =
        dc_training_data_load(&r->data, p->epoch, (int)(p->step % p->steps_per_epoch));
    while (goes_on(r) && p->step < (int64_t)p->epoch * p->steps_per_epoch) take_step(r, loader);
    dc_loader_free(loader);
    check_losses(r);
    if (dc_is_due(p->epoch, r->settings->save_period) || p->step == p->steps) save(r);
}

/* A file that cannot be read or written leaves the weights as the last whole step made them. */
static void finish_saving(dc_run *r) {
    dc_status status = dc_ctx_status(r->ctx);
    bool rescues = r->saver && (status == DC_ERR_IO || status == DC_ERR_DATA);
    dc_held_error error = rescues ? dc_hold_error(r->ctx) : (dc_held_error){0};
    if (rescues && dc_stepper_take_losses(r->stepper).fault) r->saved_step = r->progress.step;
    save(r);
    dc_saver_free(r->saver);
    dc_restore_error(r->ctx, &error);
}

dc_status dc_train_on(const dc_setup *setup, const dc_train_options *options) {
    dc_run r = {setup->ctx, setup, &setup->settings, options, setup->ranks, .progress.setup = setup,
                .lock = -1};
    dc_run_start(&r);
    dc_run_report(&r, DC_TRAIN_STARTING);
    r.progress.checkpoint = NULL;
    if (goes_on(&r) && r.data.val && r.start.best_standing != DC_SCORE_HOLDS)
        dc_run_rescore_best(&r);
    while (goes_on(&r)) {
        if (dc_run_validation_is_due(&r)) dc_run_validate(&r);
        if (!goes_on(&r) || r.progress.step >= r.progress.steps) break;
        run_epoch(&r);
    }
    finish_saving(&r);
    dc_ranks_agree(r.ctx, r.ranks);
    dc_run_report(&r, DC_TRAIN_ENDED);
    dc_run_log_free(r.log);
    dc_stepper_free(r.stepper);
    dc_training_data_release(&r.data);
    if (r.lock >= 0) dc_os_close(r.lock);
    return dc_ctx_status(r.ctx);
}
