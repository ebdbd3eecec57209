/* A training run, from a config to checkpoints. docs/training.md describes it. */
#ifndef DC_ENGINE_TRAIN_TRAINER_H
#define DC_ENGINE_TRAIN_TRAINER_H

#include <detc/train.h>

#include "engine/train/stepper.h"
#include "eval/scores.h"

typedef enum { DC_TRAIN_GOES_ON, DC_TRAIN_NO_GAIN, DC_TRAIN_INTERRUPTED } dc_train_stop;

struct dc_progress {
    const dc_setup *setup;
    dc_train_event event;
    int images, steps_per_epoch;
    int epoch;           /* from 1 */
    int64_t step, steps; /* finished, and in all, over all epochs */
    double rate;
    dc_loss_sums losses;               /* since the last DC_TRAIN_LOSSES */
    double images_per_s, seconds_left; /* since the first step */
    const char *checkpoint;            /* that was just saved, or that the run resumes from */

    int validated, val_images;
    double stats[DC_STAT_COUNT]; /* COCO's, of the last validation */
    bool has_mask_stats;
    double mask_stats[DC_STAT_COUNT];
    int best_epoch;     /* 0 before the first */
    double best_score;  /* the AP of the boxes or of the masks, as val_metric says */
    dc_train_stop stop; /* why it ends before its last epoch, if it does */
};

typedef struct {
    const char *work_dir;
    /* Go on from the folder's newest checkpoint, if it has one. Without this, it must have none. */
    bool resume;
    /* Optional. Every rank calls it; if one is told to cancel, all save and end. */
    dc_progress_fn *report;
    void *user;
} dc_train_options;

/* Collective. */
dc_status dc_train_on(const dc_setup *setup, const dc_train_options *options);

#endif
