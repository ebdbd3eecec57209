/* A copy on the host of a model's values, moments and average as they lie, which takes a GPU a few
 * milliseconds. Any thread can then do the slow part of a save, while training goes on. */
#ifndef DC_ENGINE_SNAPSHOT_H
#define DC_ENGINE_SNAPSHOT_H

#include "io/weights/checkpoint.h"
#include "nn/parameters.h"

typedef struct dc_snapshot dc_snapshot;

/* Borrows the parameters. The caller owns the result, which is NULL on failure. */
dc_snapshot *dc_snapshot_new(const dc_parameters *all);
/* Accepts NULL. */
void dc_snapshot_free(dc_snapshot *s);

/* Waits for the queued work, and replaces the copy. */
dc_status dc_snapshot_take(dc_snapshot *s);
/* Writes the copy as a checkpoint; without moments it holds just the average, if there is one.
 * Several threads may, each with a context of its own. */
dc_status dc_snapshot_save(dc_ctx *ctx, const dc_snapshot *s, const char *path,
                           dc_checkpoint_meta meta, bool with_moments);

#endif
