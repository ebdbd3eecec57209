/* Running weights as the model that they were trained as. */
#ifndef DC_ENGINE_CHECKPOINT_FOLLOW_H
#define DC_ENGINE_CHECKPOINT_FOLLOW_H

#include "base/text/json.h"
#include "engine/checkpoint/config_changes.h"
#include "engine/setup/setup.h"
#include "io/weights/checkpoint.h"

/* Takes the backbone's style and the input's channel order, mean and deviation from the file, if
 * it states them and no override does, with a note. That replaces the setup's config, settings and
 * model, so call it before the model has values or plans. Then notes each other key that differs
 * from the file's and matters for this use. `path` names the file in messages. */
dc_status dc_follow_file(const dc_setup *setup, const dc_checkpoint_meta *meta, const char *path,
                         dc_checkpoint_use use);
/* The same for the file that a new run starts from, if there is one. */
dc_status dc_follow_start(const dc_setup *setup);

/* Whether the setup's model would detect otherwise than with the file's own config. */
bool dc_detects_otherwise(const dc_setup *setup, const dc_checkpoint_meta *meta, const char *path);

/* trained_as.c */

/* A config for cJSON_Delete: the whole one of a checkpoint of ours, or those of our keys that
 * mmdetection's config gives. NULL if the file has neither. `path` names it in messages. */
cJSON *dc_trained_as(dc_ctx *ctx, const dc_checkpoint_meta *meta, const char *path);

#endif
