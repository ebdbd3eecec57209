/* Several predictors on one GPU, each with a thread. One alone leaves much of the GPU idle, and
 * batches would make an image's boxes depend on its neighbours. */
#ifndef DC_APPS_PREDICTOR_POOL_H
#define DC_APPS_PREDICTOR_POOL_H

#include "data/loader/loader.h"
#include "findings.h"

typedef struct cli_pool cli_pool;

/* The caller owns the result, which is NULL on failure. */
cli_pool *cli_pool_new(dc_ctx *ctx, dc_detector *detector, double least_score);
/* Accepts NULL. */
void cli_pool_free(cli_pool *pool);

/* Whether a result is waiting, or must be waited for before more is added. */
bool cli_pool_is_due(cli_pool *pool);
/* Copies the image. `tag` comes back with its result. */
void cli_pool_add(cli_pool *pool, const dc_sample *sample, int tag);

typedef struct {
    int tag;
    dc_image image;
    cli_findings found;
} cli_pool_result;

/* Waits for the oldest image. Its result lasts until the next is taken. NULL if none is
 * left, and after an error. */
cli_pool_result *cli_pool_take(cli_pool *pool);

#endif
