#include "base/config/config.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/config/config_tree.h"
#include "base/pool.h"
#include "base/text/text.h"

/* A key that someone asked for, whether or not it was there. */
typedef struct request {
    struct request *next;
    const cJSON *object;
    const char *path, *key; /* the path is the object's, with a final dot */
} request;

typedef struct document document;

struct dc_config {
    document *document;
    const cJSON *object; /* NULL if absent */
    const char *path;
};

struct document {
    dc_config root, empty;
    dc_ctx *ctx;
    const char *name;
    cJSON *tree;
    char *text;
    request *requests;
    dc_pool pool;
};

dc_status dc_config_open(dc_ctx *ctx, dc_config **out, const char *path,
                         const char *const *overrides, int override_count) {
    return dc_config_open_text(ctx, out, path, NULL, overrides, override_count);
}

dc_status dc_config_open_text(dc_ctx *ctx, dc_config **out, const char *path, const char *text,
                              const char *const *overrides, int override_count) {
    *out = NULL;
    document *d = dc_ok(ctx) ? dc_alloc(ctx, 1, sizeof *d) : NULL;
    if (!d) return dc_ctx_status(ctx);
    d->ctx = ctx;
    d->name = dc_pool_format(ctx, &d->pool, "%s", path);
    d->tree = dc_config_tree(ctx, path, text, overrides, override_count);
    d->root = (dc_config){d, d->tree, ""};
    d->empty = (dc_config){d, NULL, ""};
    if (dc_ok(ctx))
        *out = &d->root;
    else
        dc_config_free(&d->root);
    return dc_ctx_status(ctx);
}

void dc_config_free(dc_config *root) {
    if (!root) return;
    document *d = root->document;
    cJSON_Delete(d->tree);
    cJSON_free(d->text);
    dc_pool_release(&d->pool);
    free(d);
}

const char *dc_config_text(dc_config *root) {
    document *d = root->document;
    if (!d->text) d->text = cJSON_Print(d->tree);
    if (!d->text) dc_fail(d->ctx, DC_ERR_MEMORY, "out of memory while writing a config");
    return d->text ? d->text : "";
}

void dc_config_fail(dc_config *c, const char *key, const char *format, ...) {
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    dc_fail(c->document->ctx, DC_ERR_CONFIG, "%s: %s%s: %s", c->document->name, c->path, key, text);
}

static bool was_requested(const dc_config *c, const char *key) {
    for (const request *r = c->document->requests; r; r = r->next)
        if (r->object == c->object && strcmp(r->key, key) == 0) return true;
    return false;
}

static const cJSON *find(dc_config *c, const char *key) {
    document *d = c->document;
    request made = {d->requests, c->object, c->path, dc_pool_format(d->ctx, &d->pool, "%s", key)};
    request *stored = made.key ? dc_pool_copy(d->ctx, &d->pool, &made, sizeof made) : NULL;
    if (stored) d->requests = stored;
    const cJSON *item = cJSON_GetObjectItemCaseSensitive(c->object, key);
    return cJSON_IsNull(item) ? NULL : item;
}

static void fail_missing(dc_config *c, const char *key) {
    const char *slip = NULL;
    for (const cJSON *item = c->object ? c->object->child : NULL; item; item = item->next)
        if (dc_edit_distance(item->string, key) <= 2 && !was_requested(c, item->string))
            slip = item->string;
    if (slip) dc_config_fail(c, slip, "unknown key; did you mean \"%s\"?", key);
    dc_config_fail(c, key, "this key is required");
}

static const cJSON *require(dc_config *c, const char *key) {
    const cJSON *item = find(c, key);
    if (!item) fail_missing(c, key);
    return item;
}

static void fail_unknown(dc_config *c, const char *key) {
    const request *best = NULL;
    int best_cost = 0;
    for (const request *r = c->document->requests; r; r = r->next) {
        bool here = r->object == c->object; /* elsewhere, only the same key, in any case */
        int cost = here ? dc_edit_distance(key, r->key) : 3;
        if (!here && dc_strcasecmp(key, r->key) != 0) continue;
        if (best && cost >= best_cost) continue;
        best = r;
        best_cost = cost;
    }
    if (best && best->object != c->object)
        dc_config_fail(c, key, "unknown key; did you mean %s%s?", best->path, best->key);
    else if (best)
        dc_config_fail(c, key, "unknown key; %s \"%s\"%s",
                       dc_is_near(key, best->key) ? "did you mean" : "the nearest is", best->key,
                       dc_is_near(key, best->key) ? "?" : "");
    else
        dc_config_fail(c, key, "unknown key");
}

dc_status dc_config_finish(dc_config *root) {
    dc_ctx *ctx = root->document->ctx;
    for (const cJSON *item = root->object->child; item && dc_ok(ctx); item = item->next) {
        if (cJSON_IsNull(item)) continue;
        if (!was_requested(root, item->string)) fail_unknown(root, item->string);
        dc_config *inner = cJSON_IsObject(item) ? dc_config_section(root, item->string) : NULL;
        if (inner && inner->object) dc_config_finish(inner);
    }
    return dc_ctx_status(ctx);
}

static void fail_type(dc_config *c, const char *key, const cJSON *item, const char *expected) {
    char *given = cJSON_PrintUnformatted(item);
    dc_config_fail(c, key, "expected %s, not %.80s", expected, given ? given : "this");
    cJSON_free(given);
}

dc_config *dc_config_section(dc_config *c, const char *key) {
    document *d = c->document;
    const cJSON *item = find(c, key);
    if (item && !cJSON_IsObject(item)) fail_type(c, key, item, "an object");
    dc_config made = {d, cJSON_IsObject(item) ? item : NULL,
                      dc_pool_format(d->ctx, &d->pool, "%s%s.", c->path, key)};
    dc_config *section = made.path ? dc_pool_copy(d->ctx, &d->pool, &made, sizeof made) : NULL;
    return section ? section : &d->empty;
}

bool dc_config_has(dc_config *c, const char *key) {
    return c && key && find(c, key);
}

int dc_config_depth(dc_config *c, const char *key) {
    int depth = 0;
    for (const cJSON *item = find(c, key); item && cJSON_IsArray(item); item = item->child) depth++;
    return depth;
}

const char *dc_config_key(const dc_config *c, int index) {
    const cJSON *item = cJSON_GetArrayItem(c->object, index);
    return item ? item->string : NULL;
}

static double number_of(dc_config *c, const char *key, const cJSON *item, bool whole, double min,
                        double max) {
    double value = cJSON_GetNumberValue(item); /* NaN for anything else */
    if (value >= min && value <= max && (!whole || value == floor(value))) return value;
    char expected[96];
    snprintf(expected, sizeof expected, "a %snumber from %.10g to %.10g", whole ? "whole " : "",
             min, max);
    if (item) fail_type(c, key, item, expected);
    return min;
}

int dc_config_int(dc_config *c, const char *key, int min, int max) {
    return (int)number_of(c, key, require(c, key), true, min, max);
}

int dc_config_int_or(dc_config *c, const char *key, int min, int max, int absent) {
    return dc_config_has(c, key) ? dc_config_int(c, key, min, max) : absent;
}

double dc_config_number(dc_config *c, const char *key, double min, double max) {
    return number_of(c, key, require(c, key), false, min, max);
}

double dc_config_number_or(dc_config *c, const char *key, double min, double max, double absent) {
    return dc_config_has(c, key) ? dc_config_number(c, key, min, max) : absent;
}

bool dc_config_bool_or(dc_config *c, const char *key, bool absent) {
    const cJSON *item = c && key ? find(c, key) : NULL;
    if (item && !cJSON_IsBool(item)) fail_type(c, key, item, "true or false");
    return cJSON_IsBool(item) ? cJSON_IsTrue(item) : absent;
}

static const char *string_of(dc_config *c, const char *key, const cJSON *item) {
    if (item && cJSON_IsString(item) && item->valuestring[0]) return item->valuestring;
    if (item) fail_type(c, key, item, "a string with something in it");
    return "";
}

const char *dc_config_string(dc_config *c, const char *key) {
    return string_of(c, key, require(c, key));
}

const char *dc_config_string_or(dc_config *c, const char *key, const char *absent) {
    return dc_config_has(c, key) ? dc_config_string(c, key) : absent;
}

int dc_config_choice(dc_config *c, const char *key, const char *const *names, int absent) {
    if (absent >= 0 && !dc_config_has(c, key)) return absent;
    const char *given = dc_config_string(c, key);
    char list[512] = "";
    for (int i = 0; names[i]; i++) {
        if (strcmp(names[i], given) == 0) return i;
        dc_append(list, sizeof list, "%s%s", i ? ", " : "", names[i]);
    }
    dc_config_fail(c, key, "unknown value \"%s\"; use one of: %s", given, list);
    return 0;
}

/* The array's first item, with its length in *count; or NULL, with `fewest`. */
static const cJSON *items_of(dc_config *c, const char *key, int fewest, int most, int *count) {
    const cJSON *array = require(c, key);
    *count = cJSON_GetArraySize(array);
    if (array && cJSON_IsArray(array) && *count >= fewest && *count <= most) return array->child;
    char expected[64];
    snprintf(expected, sizeof expected, "a list of %d", fewest);
    if (most > fewest) dc_append(expected, sizeof expected, " to %d", most);
    if (array) fail_type(c, key, array, expected);
    *count = fewest;
    return NULL;
}

int dc_config_ints(dc_config *c, const char *key, int *values, int fewest, int most, int min,
                   int max) {
    int count;
    const cJSON *item = items_of(c, key, fewest, most, &count);
    for (int i = 0; i < count; i++, item = item ? item->next : NULL)
        values[i] = (int)number_of(c, key, item, true, min, max);
    return count;
}

int dc_config_int_pairs(dc_config *c, const char *key, int (*pairs)[2], int most, int min,
                        int max) {
    int count;
    const cJSON *pair = items_of(c, key, 1, most, &count);
    for (int i = 0; i < count; i++, pair = pair ? pair->next : NULL) {
        if (pair && (!cJSON_IsArray(pair) || cJSON_GetArraySize(pair) != 2))
            fail_type(c, key, pair, "lists of 2");
        for (int j = 0; j < 2; j++)
            pairs[i][j] = (int)number_of(c, key, cJSON_GetArrayItem(pair, j), true, min, max);
    }
    return count;
}

int dc_config_floats(dc_config *c, const char *key, float *values, int fewest, int most, double min,
                     double max) {
    int count;
    const cJSON *item = items_of(c, key, fewest, most, &count);
    for (int i = 0; i < count; i++, item = item ? item->next : NULL)
        values[i] = (float)number_of(c, key, item, false, min, max);
    return count;
}

int dc_config_strings(dc_config *c, const char *key, const char *const **values) {
    enum { MOST = 100000 };
    int count;
    const cJSON *item = items_of(c, key, 1, MOST, &count);
    const char **strings =
        dc_pool_alloc(c->document->ctx, &c->document->pool, count, sizeof(char *));
    *values = strings;
    for (int i = 0; strings && i < count; i++, item = item ? item->next : NULL)
        strings[i] = string_of(c, key, item);
    return strings ? count : 0;
}
