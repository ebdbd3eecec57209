/* Running weights as the model that they were trained as. */
#ifndef DC_ENGINE_FOLLOW_H
#define DC_ENGINE_FOLLOW_H

#include "engine/config_changes.h"
#include "engine/setup.h"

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

#endif
