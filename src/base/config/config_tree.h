/* Putting a config's JSON together from its files and overrides. */
#ifndef DC_BASE_CONFIG_CONFIG_TREE_H
#define DC_BASE_CONFIG_CONFIG_TREE_H

#include <stdbool.h>

#include "base/text/json.h"

/* An object for cJSON_Delete, or NULL with an error. See dc_config_open_text. */
cJSON *dc_config_tree(dc_ctx *ctx, const char *path, const char *text, const char *const *overrides,
                      int count);
/* Takes `value`, and merges it in at a dotted key. NULL stands for a lack of memory. */
void dc_config_merge(dc_ctx *ctx, cJSON *tree, const char *key, cJSON *value);

/* The files of configs/, compiled in, so that a config can build on one wherever detc runs. */

/* In place of a config's path, this and a name mean a shipped config. */
#define DC_SHIPPED_PREFIX "detc:"
bool dc_is_shipped(const char *path);

typedef struct {
    const char *name; /* the file's, less ".json" */
    const char *text;
} dc_shipped_config;

/* Ends with a NULL name. */
extern const dc_shipped_config dc_shipped_configs[];

#endif
