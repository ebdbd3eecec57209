/* A training run's state, for the files that start it, step it and validate it. */
#ifndef DC_ENGINE_TRAIN_RUN_STATE_H
#define DC_ENGINE_TRAIN_RUN_STATE_H

#include "engine/checkpoint/resume.h"
#include "engine/checkpoint/saver.h"
#include "engine/train/trainer.h"
#include "engine/train/training_data.h"
#include "io/logs/run_log.h"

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
} dc_run;

static inline bool dc_run_leads(const dc_run *r) {
    return dc_rank(r->ranks) == 0;
}

static inline bool dc_is_due(int64_t count, int period) {
    return period && count % period == 0;
}

/* trainer.c */

/* Tells the run's callback, which may cancel it. */
void dc_run_report(dc_run *r, dc_train_event event);
/* What a checkpoint of this moment says about itself. */
dc_checkpoint_meta dc_run_describe(const dc_run *r);

/* start.c */

/* Collective. Opens the data and the work directory, and gives the model its values. */
void dc_run_start(dc_run *r);
/* Gives the model and the optimiser the state that the run starts from. */
void dc_run_load_start(dc_run *r);

/* validation.c. The last two are collective. */

/* Fails unless the model and the validation split have what val_metric scores. */
void dc_run_check_validation(const dc_run *r);
bool dc_run_validation_is_due(const dc_run *r);
/* Scores the model, saves it if it is the best so far, and decides whether to stop early. */
void dc_run_validate(dc_run *r);
/* Scores best.pt anew, so that validations are compared with what it scores now. */
void dc_run_rescore_best(dc_run *r);

/* train_log.c: the run's progress, under the names that mmdetection gives its scalars. `log` may be
 * NULL. */

void dc_log_losses(dc_run_log *log, const dc_progress *p, double seconds_per_step,
                   const dc_device *device);
void dc_log_validation(dc_run_log *log, const dc_progress *p);

#endif
