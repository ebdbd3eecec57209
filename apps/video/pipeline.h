/* An assembly line: items pass through stages in order, and all the stages work at once. */
#ifndef DC_APPS_VIDEO_PIPELINE_H
#define DC_APPS_VIDEO_PIPELINE_H

#include "base/context.h"

enum { CLI_MOST_SLOTS = 32 };

typedef struct {
    /* Works on the item in a slot. False ends the line there: the items before it still pass
     * through every stage. `thread` counts from 0 within the stage. */
    bool (*work)(void *user, int slot, int thread);
    int threads; /* with 1, the stage gets the items in order */
} cli_stage;

/* Returns when the line has ended. An item holds one of the slots from the first stage to the last,
 * so memory is bounded. */
dc_status cli_pipeline_run(dc_ctx *ctx, const cli_stage *stages, int count, int slots, void *user);

#endif
