/* How a config differs from the one that a checkpoint was made with. */
#ifndef DC_ENGINE_CHECKPOINT_CONFIG_CHANGES_H
#define DC_ENGINE_CHECKPOINT_CONFIG_CHANGES_H

#include "base/text/json.h"

/* The value at a dotted key. NULL if it is absent or null, or the tree is NULL. */
const cJSON *dc_json_at(const cJSON *tree, const char *key);

/* What is to be done with the checkpoint, which decides the keys that matter. */
typedef enum {
    DC_FOR_RESUMING,
    DC_FOR_DETECTING,
    DC_FOR_STARTING /* the keys that no weights work without: the style, and the input's colours */
} dc_checkpoint_use;

typedef struct {
    const cJSON *then, *now; /* resolved configs; without `then`, nothing differs */
    bool partial;            /* a key that `then` lacks is unknown, rather than at its default */
    dc_checkpoint_use use;
} dc_config_pair;

/* The values are JSON, or "absent". */
typedef void dc_change_fn(void *user, const char *key, const char *was, const char *is);
/* Calls `found`, unless it is NULL, for each key that matters and differs. Returns their count. */
int dc_config_changes(dc_config_pair pair, dc_change_fn *found, void *user);

#endif
