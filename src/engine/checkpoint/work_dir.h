/* The folder that a training run writes to. */
#ifndef DC_ENGINE_CHECKPOINT_WORK_DIR_H
#define DC_ENGINE_CHECKPOINT_WORK_DIR_H

#include <stdint.h>

#include "base/os/file.h"

/* epoch_N.pt, step_N.pt from within an epoch, and best.pt, from which no run resumes. */
typedef struct {
    enum { DC_NO_CHECKPOINT, DC_EPOCH_CHECKPOINT, DC_STEP_CHECKPOINT, DC_BEST_CHECKPOINT } kind;
    int64_t number;
} dc_checkpoint_id;

#define DC_BEST_ID ((dc_checkpoint_id){DC_BEST_CHECKPOINT, 0})

typedef struct {
    const char *path;
    int steps_per_epoch; /* which puts the two kinds in order */
    int kept_epochs;     /* 0 for all */
} dc_work_dir;

/* Creates the folder, and keeps other runs out of it. Returns the descriptor to close at the end of
 * the run, or -1 with an error. */
int dc_work_dir_lock(dc_ctx *ctx, const char *folder);
/* Removes what a killed run left half written, and stores a copy of the config file and the
 * resolved config. Fails if the run would come to overwrite one of its inputs. */
dc_status dc_work_dir_begin(dc_ctx *ctx, const char *folder, const char *config_path,
                            const char *resolved);

bool dc_work_dir_checkpoint(dc_ctx *ctx, char path[DC_PATH_SIZE], const char *folder,
                            dc_checkpoint_id id);
/* Those of epochs and of steps, newest first, for free(). */
dc_checkpoint_id *dc_work_dir_list(dc_ctx *ctx, const dc_work_dir *dir, int *count);
/* Follows the writing of one of those: points last_checkpoint at it, and removes the older ones
 * that are not to be kept. */
dc_status dc_work_dir_settle(dc_ctx *ctx, const dc_work_dir *dir, dc_checkpoint_id newest);

#endif
