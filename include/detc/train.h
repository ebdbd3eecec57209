/* Training a detector, as `detc train` does on one device. docs/training.md describes a run. */
#ifndef DETC_TRAIN_H
#define DETC_TRAIN_H

#include <detc/context.h>
#include <stdbool.h>

DC_BEGIN_C

/* Later versions may add events, so ignore those that you do not know. */
typedef enum {
    DC_TRAIN_STARTING,   /* before the first step, with the memory reserved */
    DC_TRAIN_STEPPED,    /* a step has been queued */
    DC_TRAIN_LOSSES,     /* every log_period steps */
    DC_TRAIN_SAVED,      /* a checkpoint is whole */
    DC_TRAIN_VALIDATING, /* at the start of a validation, and after each of its batches */
    DC_TRAIN_VALIDATED,
    DC_TRAIN_ENDED /* without an error, and with everything saved */
} dc_train_event;

/* It lasts for the call that is given it. */
typedef struct dc_progress dc_progress;

/* Is called in the thread that called dc_train. Returns true to cancel: the run then saves a
 * checkpoint to resume from, and ends without an error. */
typedef bool dc_progress_fn(void *user, dc_train_event event, const dc_progress *progress);

/* Go on from the folder's newest checkpoint, if it has one. Without this, it must have none. */
enum { DC_TRAIN_RESUME = 1 };

/* Trains the model of the file `config` on GPU number `gpu`, or DC_CPU, with its checkpoints and
 * logs in `work_dir`. `overrides` is NULL, or a list of "dotted.key=value" that ends with NULL.
 * `flags` is 0 or DC_TRAIN_RESUME. `progress` may be NULL. */
DC_API dc_status dc_train(dc_ctx *ctx, const char *config, const char *const *overrides, int gpu,
                          const char *work_dir, int flags, dc_progress_fn *progress, void *user);

/* NaN for a name that is unknown, or has no value at this event.
 *   always               "step" (those finished), "steps", "epoch" (from 1), "epochs"
 *   after a step         "lr", "images_per_second", "seconds_left"
 *   DC_TRAIN_LOSSES      "loss", and its terms by their names in the log; each is a mean
 *   DC_TRAIN_VALIDATED   "mAP", "AP50", "AP75"; with masks, "mask_mAP", "mask_AP50", "mask_AP75"
 *   after a validation   "best_epoch", and "best_mAP", which is of the config's val_metric */
DC_API double dc_progress_number(const dc_progress *progress, const char *name);
/* Those names in turn, from 0, whether or not they have a value; NULL after the last. */
DC_API const char *dc_progress_name(const dc_progress *progress, int index);
/* The path of the checkpoint that was just saved, or at DC_TRAIN_STARTING of the one that the run
 * resumes from; otherwise NULL. */
DC_API const char *dc_progress_checkpoint(const dc_progress *progress);

DC_END_C
#endif
