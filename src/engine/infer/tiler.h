/* Detection in large images, a batch of tiles at a time. */
#ifndef DC_ENGINE_INFER_TILER_H
#define DC_ENGINE_INFER_TILER_H

#include "engine/infer/inference.h"

typedef struct dc_tiler dc_tiler;

/* The caller owns the result, which is NULL on failure. */
dc_tiler *dc_tiler_new(const dc_setup *setup);
/* Accepts NULL. */
void dc_tiler_free(dc_tiler *tiler);

/* Returns when it is done. The results have no sizes, and last until the slot's next use, which is
 * below DC_INFERENCE_DEPTH. */
dc_predictions dc_tiler_detect(dc_tiler *tiler, dc_batch batch, int slot);
int64_t dc_tiler_plans_made(const dc_tiler *tiler);

#endif
