/* A JSON config, read key by key. Every read is noted, so that the keys which nobody asked for can
 * be refused at the end. Errors name the file and the key's path, and go to the context; a read
 * that fails yields a harmless value (the minimum, ""), so callers check once, at the end.
 * A key whose value is null counts as absent. */
#ifndef DC_BASE_CONFIG_CONFIG_H
#define DC_BASE_CONFIG_CONFIG_H

#include <detc/config.h>

#include "base/context.h"

/* Merges the file over its `base`, if it names one, and then applies each "dotted.key=value".
 * The caller owns *out, which is NULL on failure. */
DC_MUST_CHECK dc_status dc_config_open(dc_ctx *ctx, dc_config **out, const char *path,
                                       const char *const *overrides, int override_count);
/* The same for what dc_config_text gave, which `path` then only names. If `text` is NULL, the file
 * is read. */
DC_MUST_CHECK dc_status dc_config_open_text(dc_ctx *ctx, dc_config **out, const char *path,
                                            const char *text, const char *const *overrides,
                                            int override_count);
/* Takes the root. Accepts NULL. */
void dc_config_free(dc_config *root);

/* Fails on the first key that was never read, and suggests the nearest that was. */
dc_status dc_config_finish(dc_config *root);
/* The whole config as one JSON text, with nothing left to inherit or override. */
const char *dc_config_text(dc_config *root);

/* Never NULL. One that is absent reads as empty, so its first required key is the error. */
dc_config *dc_config_section(dc_config *c, const char *key);
bool dc_config_has(dc_config *c, const char *key);
/* For a key that takes several forms: 1 for a list, 2 if that starts with a list, and so on. */
int dc_config_depth(dc_config *c, const char *key);
/* The object's keys, for one whose keys are data; NULL past the last. */
const char *dc_config_key(const dc_config *c, int index);

/* Required keys. detc/config.h reads optional ones. */
int dc_config_int(dc_config *c, const char *key, int min, int max);
double dc_config_number(dc_config *c, const char *key, double min, double max);
const char *dc_config_string(dc_config *c, const char *key);
/* An index into `names`, which end with NULL. The key is required if `absent` is negative. */
int dc_config_choice(dc_config *c, const char *key, const char *const *names, int absent);

/* Required arrays of `fewest` to `most` items. Each returns the count. */
int dc_config_ints(dc_config *c, const char *key, int *values, int fewest, int most, int min,
                   int max);
int dc_config_floats(dc_config *c, const char *key, float *values, int fewest, int most, double min,
                     double max);
/* A list of 1 to `most` lists of two. */
int dc_config_int_pairs(dc_config *c, const char *key, int (*pairs)[2], int most, int min, int max);
int dc_config_strings(dc_config *c, const char *key, const char *const **values);

DC_PRINTF(3) void dc_config_fail(dc_config *c, const char *key, const char *format, ...);

#endif
