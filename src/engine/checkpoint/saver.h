/* Writes a run's checkpoints on threads of their own. A save's error comes with a later call. */
#ifndef DC_ENGINE_CHECKPOINT_SAVER_H
#define DC_ENGINE_CHECKPOINT_SAVER_H

#include "engine/checkpoint/work_dir.h"
#include "nn/state/state.h"

typedef struct dc_saver dc_saver;

/* Is called within the calls below, for each file that is whole. */
typedef void dc_saved_fn(void *user, const char *path);

/* Borrows the optimiser, and saves its network with it. The caller owns the result, which is NULL
 * on failure. */
dc_saver *dc_saver_new(const dc_optimizer *o, dc_work_dir dir, dc_saved_fn *saved, void *user);
/* Waits for the saves under way. This and the next two accept NULL. */
void dc_saver_free(dc_saver *s);

/* Starts to save the values after meta.iter steps, and borrows meta's strings. It first waits for
 * any save of earlier values. */
void dc_saver_start(dc_saver *s, dc_checkpoint_id id, dc_checkpoint_meta meta);
/* Takes note of the saves that have ended. */
void dc_saver_poll(dc_saver *s);

#endif
