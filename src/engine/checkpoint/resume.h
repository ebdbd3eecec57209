/* Finding what an earlier run left in the work directory, and going on from it. */
#ifndef DC_ENGINE_CHECKPOINT_RESUME_H
#define DC_ENGINE_CHECKPOINT_RESUME_H

#include "engine/checkpoint/work_dir.h"
#include "engine/setup/setup.h"

/* Whether best.pt's score is the one that it would get now. */
typedef enum {
    DC_SCORE_HOLDS,
    DC_SCORE_IN_DOUBT, /* the config detects otherwise, or the file has no record of its labels */
    DC_SCORE_OF_OTHER_LABELS
} dc_score_standing;

typedef struct {
    dc_checkpoint_id checkpoint; /* of no kind if the run starts afresh */
    int64_t steps;
    int best_epoch; /* best.pt's; 0 if there is none */
    double best_score;
    dc_score_standing best_standing;
} dc_resume_point;

/* A dc_checkpoint_meta's val_hash: of all in the labels that bears on a score. 0 for NULL. */
int64_t dc_resume_hash_labels(const dc_dataset *val, bool by_masks);
/* Whether a checkpoint's run chose best.pt by its masks. */
bool dc_resume_went_by_masks(const dc_checkpoint_meta *meta);

/* Picks the newest whole checkpoint. It fails if there is any and `resume` is false, or if that one
 * does not fit `now`, this run's facts. */
dc_resume_point dc_resume_find(const dc_setup *setup, const dc_work_dir *dir,
                               const dc_checkpoint_meta *now, bool resume);
/* Follows a checkpoint of the run, as in follow.h. */
dc_status dc_resume_follow(const dc_setup *setup, const char *path);
/* Loads the file's model alone, which is the average if its run kept one. */
dc_status dc_resume_load_model(const dc_setup *setup, const char *path);
/* Loads the values and the optimiser's state. If the file has no average, that starts at the
 * values. */
dc_status dc_resume_load(const dc_setup *setup, dc_optimizer *optimizer, const char *path);

#endif
