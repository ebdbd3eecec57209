#include <string.h>

#include "base/advice.h"
#include "base/config/config_tree.h"
#include "base/os/file.h"
#include "base/text/text.h"
#include "base/utf8.h"

enum { SIZE_LIMIT = 4 << 20, MOST_BASES = 16, MOST_KEYS = 1024 };

static void check_keys(dc_ctx *ctx, const char *path, const cJSON *object) {
    if (cJSON_GetArraySize(object) > MOST_KEYS)
        dc_fail(ctx, DC_ERR_CONFIG, "%s: an object has more keys than the limit of %d", path,
                MOST_KEYS);
    for (const cJSON *item = object->child; item && dc_ok(ctx); item = item->next) {
        if (cJSON_GetObjectItemCaseSensitive(object, item->string) != item)
            dc_fail(ctx, DC_ERR_CONFIG, "%s: the key \"%s\" is given twice", path, item->string);
        if (cJSON_IsObject(item)) check_keys(ctx, path, item);
    }
}

/* Takes `value`. Objects merge key by key; anything else replaces what was there. */
static void merge(dc_ctx *ctx, cJSON *object, const char *key, cJSON *value) {
    cJSON *old = cJSON_GetObjectItemCaseSensitive(object, key);
    if (cJSON_IsObject(old) && cJSON_IsObject(value)) {
        while (value->child) {
            cJSON *child = cJSON_DetachItemViaPointer(value, value->child);
            merge(ctx, old, child->string, child);
        }
        cJSON_Delete(value);
        return;
    }
    cJSON_Delete(old ? cJSON_DetachItemViaPointer(object, old) : NULL);
    if (cJSON_AddItemToObject(object, key, value)) return;
    dc_fail(ctx, DC_ERR_MEMORY, "out of memory while reading a config");
    cJSON_Delete(value);
}

/* A shipped config's base is shipped too. Another's is looked for beside the file that names it,
 * and then from the current folder. */
static void find_base(dc_ctx *ctx, char found[DC_PATH_SIZE], const char *path, const char *base) {
    if (dc_is_shipped(path) || dc_is_shipped(base)) {
        dc_path(ctx, found, "%s%s", dc_is_shipped(base) ? "" : DC_SHIPPED_PREFIX, base);
        return;
    }
    int folder_length = dc_is_absolute(base) ? 0 : (int)(dc_base_name(path) - path);
    if (!dc_path(ctx, found, "%.*s%s", folder_length, path, base) || dc_is_file(found)) return;
    if (!dc_is_file(base))
        dc_fail(ctx, DC_ERR_CONFIG, "%s: base: there is no file %s", path, found);
    dc_path(ctx, found, "%s", base);
}

static cJSON *read_shipped(dc_ctx *ctx, const char *path) {
    const char *name = path + strlen(DC_SHIPPED_PREFIX);
    char names[1024] = "";
    for (const dc_shipped_config *c = dc_shipped_configs; c->name; c++) {
        const char *rest = dc_starts_with(name, c->name) ? name + strlen(c->name) : NULL;
        if (rest && (!*rest || strcmp(rest, ".json") == 0))
            return dc_json_parse(ctx, path, c->text, strlen(c->text));
        dc_append(names, sizeof names, "%s" DC_SHIPPED_PREFIX "%s", *names ? ", " : "", c->name);
    }
    dc_fail(ctx, DC_ERR_CONFIG, "no config is shipped as \"%s\"; use one of: %s", path, names);
    return NULL;
}

static void merge_file(dc_ctx *ctx, cJSON *tree, const char *path, int depth) {
    cJSON *file =
        dc_is_shipped(path) ? read_shipped(ctx, path) : dc_json_read(ctx, path, SIZE_LIMIT);
    if (!cJSON_IsObject(file)) {
        dc_fail(ctx, DC_ERR_CONFIG, "%s: a config is a JSON object, in braces", path);
        cJSON_Delete(file);
        return;
    }
    check_keys(ctx, path, file);
    cJSON *base = cJSON_DetachItemFromObjectCaseSensitive(file, "base");
    if (base && !cJSON_IsString(base)) {
        dc_fail(ctx, DC_ERR_CONFIG, "%s: base: expected the name of a config file", path);
    } else if (base && depth == MOST_BASES) {
        dc_fail(ctx, DC_ERR_CONFIG, "%s: base: the configs inherit from one another in a circle",
                path);
    } else if (base) {
        char found[DC_PATH_SIZE];
        find_base(ctx, found, path, base->valuestring);
        if (dc_ok(ctx)) merge_file(ctx, tree, found, depth + 1);
    }
    while (file->child && dc_ok(ctx)) {
        cJSON *child = cJSON_DetachItemViaPointer(file, file->child);
        merge(ctx, tree, child->string, child);
    }
    cJSON_Delete(base);
    cJSON_Delete(file);
}

void dc_config_merge(dc_ctx *ctx, cJSON *tree, const char *key, cJSON *value) {
    char rest[DC_PATH_SIZE];
    dc_path(ctx, rest, "%s", key);
    for (char *dot; (dot = strrchr(rest, '.')); *dot = '\0') {
        cJSON *outer = cJSON_CreateObject();
        merge(ctx, outer, dot + 1, value);
        value = outer;
    }
    merge(ctx, tree, rest, value);
}

static void override(dc_ctx *ctx, cJSON *tree, const char *text) {
    const char *equals = strchr(text, '=');
    char key[DC_PATH_SIZE];
    if (!equals || equals == text) {
        dc_fail(ctx, DC_ERR_USAGE, DC_ADVICE_OVERRIDE ", not \"%s\"", text);
        return;
    }
    if (dc_utf8_fault(text, strlen(text))) {
        dc_fail(ctx, DC_ERR_USAGE, "the setting \"%s\" is not UTF-8", text);
        return;
    }
    if (!dc_path(ctx, key, "%.*s", (int)(equals - text), text)) return;
    cJSON *value = cJSON_ParseWithOpts(equals + 1, NULL, true);
    dc_config_merge(ctx, tree, key, value ? value : cJSON_CreateString(equals + 1));
}

cJSON *dc_config_tree(dc_ctx *ctx, const char *path, const char *text, const char *const *overrides,
                      int count) {
    cJSON *tree = text ? dc_json_parse(ctx, path, text, strlen(text)) : cJSON_CreateObject();
    if (!text)
        merge_file(ctx, tree, path, 0);
    else if (cJSON_IsObject(tree))
        check_keys(ctx, path, tree);
    else
        dc_fail(ctx, DC_ERR_CONFIG, "%s: its config is not a JSON object", path);
    for (int i = 0; i < count && dc_ok(ctx); i++) override(ctx, tree, overrides[i]);
    if (dc_ok(ctx)) return tree;
    cJSON_Delete(tree);
    return NULL;
}

bool dc_is_shipped(const char *path) {
    return dc_starts_with(path, DC_SHIPPED_PREFIX);
}

const dc_shipped_config dc_shipped_configs[] = {
#include "configs.inc"
    {0},
};
