/* A config that is being written: a base, and the keys that differ from it. Keys are dotted. */
#ifndef DC_ENGINE_RECIPE_DRAFT_H
#define DC_ENGINE_RECIPE_DRAFT_H

#include "base/text/json.h"

typedef struct {
    dc_ctx *ctx;
    cJSON *own;   /* what the file will say */
    cJSON *whole; /* the base with that merged in */
} dc_draft;

/* `base` may be NULL. The caller releases the result, even after an error. */
dc_draft dc_draft_new(dc_ctx *ctx, const char *base);
void dc_draft_release(dc_draft *d);

/* Each merges a value as `--set` would. The first takes it, and the second parses JSON. */
void dc_draft_put(dc_draft *d, const char *key, cJSON *value);
DC_PRINTF(3) void dc_draft_set(dc_draft *d, const char *key, const char *format, ...);
void dc_draft_set_string(dc_draft *d, const char *key, const char *text);
/* Takes the key's value from another config, if that has one. */
void dc_draft_copy(dc_draft *d, const char *key, const cJSON *config);

/* NULL, 0 and "" for a key that is absent, or of another type. */
const cJSON *dc_draft_get(const dc_draft *d, const char *key);
int dc_draft_int(const dc_draft *d, const char *key);
const char *dc_draft_string(const dc_draft *d, const char *key);

/* Detectors keep the same setting in sections of different names. This finds the first key that is
 * called `name` at any depth of `model`. */
enum { DC_KEY_SIZE = 256 };
bool dc_draft_find(const dc_draft *d, const char *name, char key[DC_KEY_SIZE]);

/* The file's text, for free(); or NULL with an error. */
char *dc_draft_text(const dc_draft *d);

#endif
