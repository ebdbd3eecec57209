#include <stdlib.h>

#include "base/os/system.h"
#include "base/text/text.h"
#include "cli.h"
#include "engine/train/trainer.h"
#include "io/logs/scalars.h"
#include "job.h"

typedef struct {
    const char *work_dir;
    bool resume;
    double start, validation_start;
    cli_bar bar;
    bool interrupted;
} training;

static void print_start(const dc_setup *setup, const dc_progress *p) {
    const dc_settings *s = &setup->settings;
    printf("Training on ");
    cli_print_job(setup);
    printf(", with %zu MiB of its memory\n", DC_CEIL_DIV(setup->device->allocated, 1 << 20));
    printf("%d images in %d classes; %d epochs of %d steps at batch %d", p->images,
           setup->model->facts.class_count, s->epochs, p->steps_per_epoch,
           s->train.batch_size * s->step_batches);
    if (s->step_batches > 1) printf(" (%d x %d)", s->step_batches, s->train.batch_size);
    printf("\n");
    if (p->checkpoint) cli_say(stdout, "Resuming from %s", p->checkpoint);
}

static int step_in_epoch(const dc_progress *p) {
    return (int)((p->step - 1) % p->steps_per_epoch) + 1;
}

/* libtorch-faster-rcnn's line. */
static void print_losses(const dc_progress *p) {
    char stamp[32];
    const struct tm now = dc_local_time();
    strftime(stamp, sizeof stamp, "%Y-%m-%d %H:%M:%S", &now);
    printf("%s, epoch[%d][%d/%d], %g, ", stamp, p->epoch, step_in_epoch(p), p->steps_per_epoch,
           p->rate);
    double total = 0;
    for (int i = 0; i < p->losses.count; i++) {
        printf("%s:%.3f, ", p->losses.name[i], p->losses.sum[i] / p->losses.steps);
        total += p->losses.sum[i] / p->losses.steps;
    }
    dc_duration left = dc_format_duration(p->seconds_left);
    printf("loss:%.3f, eta: %s, fps: %.3f\n", total, left.text, p->images_per_s);
}

static void print_standing(const dc_progress *p) {
    if (p->best_epoch == p->epoch)
        printf("; the best so far");
    else
        printf("; the best is %.3f, at epoch %d", p->best_score, p->best_epoch);
}

/* The standing follows the scores that choose best.pt. */
static void print_validation(const dc_progress *p) {
    const bool by_masks = p->setup->settings.best_by_masks;
    printf("Validated epoch %d: mAP %.3f, AP50 %.3f, AP75 %.3f", p->epoch, p->stats[DC_AP],
           p->stats[DC_AP50], p->stats[DC_AP75]);
    if (!by_masks) print_standing(p);
    if (p->has_mask_stats)
        printf("\n  mask AP %.3f, AP50 %.3f, AP75 %.3f", p->mask_stats[DC_AP],
               p->mask_stats[DC_AP50], p->mask_stats[DC_AP75]);
    if (by_masks) print_standing(p);
    printf("\n");
}

static void print_end(const training *t, const dc_progress *p) {
    if (p->stop == DC_TRAIN_INTERRUPTED) {
        printf("Interrupted after step %lld of %lld; add --resume to go on\n", (long long)p->step,
               (long long)p->steps);
        return;
    }
    if (p->stop == DC_TRAIN_NO_GAIN)
        printf("Stopping early: no validation has gained since epoch %d\n", p->best_epoch);
    if (p->best_epoch)
        cli_say(stdout, "%s/best.pt is epoch %d, with %s %.3f", t->work_dir, p->best_epoch,
                p->setup->settings.best_by_masks ? "mask AP" : "mAP", p->best_score);
    dc_duration taken = dc_format_duration(dc_seconds() - t->start);
    printf("Finished in %s\n", taken.text);
}

/* A log has the lines of losses instead. */
static void draw_steps(training *t, const dc_progress *p) {
    if (!cli_is_terminal() || !cli_bar_is_due(&t->bar)) return;
    char label[32];
    snprintf(label, sizeof label, "epoch %d/%d ", p->epoch, p->setup->settings.epochs);
    cli_bar_draw(&t->bar, label, step_in_epoch(p), p->steps_per_epoch, p->images_per_s,
                 "all done in", p->seconds_left);
}

static void draw_validation(training *t, const dc_progress *p) {
    if (!p->validated) {
        t->validation_start = t->bar.last_drawn = dc_seconds();
    } else if (cli_bar_is_due(&t->bar)) {
        double speed = p->validated / (dc_seconds() - t->validation_start);
        cli_bar_draw(&t->bar, "validating ", p->validated, p->val_images, speed, "eta",
                     (p->val_images - p->validated) / speed);
    }
}

static void print_event(training *t, dc_train_event event, const dc_progress *p) {
    if (event != DC_TRAIN_STEPPED && event != DC_TRAIN_VALIDATING) cli_bar_clear(&t->bar);
    switch (event) {
    case DC_TRAIN_STARTING: print_start(p->setup, p); break;
    case DC_TRAIN_STEPPED: draw_steps(t, p); break;
    case DC_TRAIN_LOSSES: print_losses(p); break;
    case DC_TRAIN_SAVED: cli_say(stdout, "Saved %s", p->checkpoint); break;
    case DC_TRAIN_VALIDATING: draw_validation(t, p); break;
    case DC_TRAIN_VALIDATED: print_validation(p); break;
    case DC_TRAIN_ENDED:
        t->interrupted = p->stop == DC_TRAIN_INTERRUPTED;
        print_end(t, p);
        break;
    }
}

/* The signals are caught before the first line says that the run has begun. */
static bool report(void *user, dc_train_event event, const dc_progress *p) {
    bool interrupted = cli_is_interrupted();
    if (dc_rank(p->setup->ranks) == 0)
        print_event(user, event, p);
    else if (event == DC_TRAIN_STARTING) /* from here on, a rank's notes are of its own images */
        dc_ctx_on_note(p->setup->ctx, cli_print_note, NULL);
    return interrupted;
}

static void train_as_rank(const dc_setup *setup, void *user) {
    training *t = user;
    dc_train_on(setup, &(dc_train_options){t->work_dir, t->resume, report, t});
}

static void train(dc_ctx *ctx, const cli_job_options *job, training *t) {
    int gpu;
    cli_overrides overrides;
    cli_list_overrides(ctx, &job->model, &overrides);
    if (cli_job_is_alone(ctx, job, &gpu))
        dc_train(ctx, job->model.config, overrides.values, gpu, t->work_dir,
                 t->resume ? DC_TRAIN_RESUME : 0, report, t);
    else
        cli_run_job(ctx, job, train_as_rank, t);
    cli_bar_clear(&t->bar);
    if (fflush(stdout) == 0 && !ferror(stdout)) return;
    dc_note(ctx, "standard output could not be written; the losses are in %s/" DC_SCALARS_NAME,
            t->work_dir);
    clearerr(stdout);
}

static void run(dc_ctx *ctx, char **words) {
    cli_job_options job = {0};
    training t = {.start = dc_seconds()};
    const cli_argument arguments[] = {{"CFG", .value = &job.model.config},
                                      {"--work-dir", .value = &t.work_dir, .required = true},
                                      {"--gpu", .value = &job.model.gpu},
                                      {"--gpus", .value = &job.gpus},
                                      {"--rank-timeout", .value = &job.timeout},
                                      {"--resume", .flag = &t.resume},
                                      {"--seed", .value = &job.model.seed},
                                      {"--set", .list = &job.model.overrides},
                                      {0}};
    if (cli_parse(ctx, words, arguments) == DC_OK) train(ctx, &job, &t);
    if (t.interrupted) exit(cli_interrupted_status());
}

const cli_command cli_train = {
    .name = "train",
    .summary = "Train a detector, and write epoch_N.pt checkpoints",
    .usage = "CFG --work-dir DIR [--resume] [--seed N] " CLI_JOB_USAGE,
    .help = "  CFG              a JSON config\n"
            "  --work-dir DIR   the folder for checkpoints, which is created if need be\n"
            "  --resume         go on from the newest checkpoint in DIR, if there is one\n"
            "  --seed N         the same as --set seed=N\n" CLI_JOB_HELP,
    .run = run,
};
