/* What a weight file says of the model that it was trained as. */
#ifndef DC_ENGINE_TRAINED_AS_H
#define DC_ENGINE_TRAINED_AS_H

#include "base/json.h"
#include "io/weights/checkpoint.h"

/* A config for cJSON_Delete: the whole one of a checkpoint of ours, or those of our keys that
 * mmdetection's config gives. NULL if the file has neither. `path` names it in messages. */
cJSON *dc_trained_as(dc_ctx *ctx, const dc_checkpoint_meta *meta, const char *path);

#endif
