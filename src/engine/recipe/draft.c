#include "engine/recipe/draft.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/config/config_tree.h"
#include "base/os/disk.h"
#include "base/text/text.h"
#include "data/dataset/dataset.h"
#include "engine/checkpoint/config_changes.h"

dc_draft dc_draft_new(dc_ctx *ctx, const char *base) {
    dc_draft d = {ctx, cJSON_CreateObject(),
                  dc_config_tree(ctx, base, base ? NULL : "{}", NULL, 0)};
    if (base) dc_config_merge(ctx, d.own, "base", cJSON_CreateString(base));
    dc_draft_set(&d, "data", "{}"); /* so that it comes first */
    return d;
}

void dc_draft_release(dc_draft *d) {
    cJSON_Delete(d->own);
    cJSON_Delete(d->whole);
    d->own = d->whole = NULL;
}

void dc_draft_put(dc_draft *d, const char *key, cJSON *value) {
    dc_config_merge(d->ctx, d->own, key, cJSON_Duplicate(value, true));
    dc_config_merge(d->ctx, d->whole, key, value);
}

void dc_draft_set(dc_draft *d, const char *key, const char *format, ...) {
    char json[DC_KEY_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(json, sizeof json, format, arguments);
    va_end(arguments);
    dc_draft_put(d, key, dc_json_parse(d->ctx, key, json, strlen(json)));
}

void dc_draft_set_string(dc_draft *d, const char *key, const char *text) {
    dc_draft_put(d, key, cJSON_CreateString(text));
}

void dc_draft_copy(dc_draft *d, const char *key, const cJSON *config) {
    const cJSON *value = dc_json_at(config, key);
    if (value) dc_draft_put(d, key, cJSON_Duplicate(value, true));
}

const cJSON *dc_draft_get(const dc_draft *d, const char *key) {
    return dc_json_at(d->whole, key);
}

int dc_draft_int(const dc_draft *d, const char *key) {
    const cJSON *value = dc_draft_get(d, key);
    return cJSON_IsNumber(value) ? value->valueint : 0;
}

const char *dc_draft_string(const dc_draft *d, const char *key) {
    const char *text = cJSON_GetStringValue(dc_draft_get(d, key));
    return text ? text : "";
}

/* `key` is that of `section`, and grows. */
static bool find(const cJSON *section, const char *name, char key[DC_KEY_SIZE]) {
    const size_t length = strlen(key);
    if (!cJSON_IsObject(section)) return false;
    for (const cJSON *item = section->child; item; item = item->next) {
        dc_append(key, DC_KEY_SIZE, ".%s", item->string);
        if (strcmp(item->string, name) == 0 ? !cJSON_IsNull(item) : find(item, name, key))
            return true;
        key[length] = '\0';
    }
    return false;
}

bool dc_draft_find(const dc_draft *d, const char *name, char key[DC_KEY_SIZE]) {
    snprintf(key, DC_KEY_SIZE, "model");
    return find(dc_draft_get(d, key), name, key);
}

/* Writing */

static void write_value(FILE *out, const cJSON *value, int depth);

static void new_line(FILE *out, int depth) {
    fprintf(out, "\n%*s", 2 * depth, "");
}

static void write_list(FILE *out, const cJSON *list, int depth) {
    enum { NAMES_ON_A_LINE = 6 };
    int index = 0;
    fputc('[', out);
    for (const cJSON *item = list->child; item; item = item->next, index++) {
        bool wraps = index && index % NAMES_ON_A_LINE == 0 && cJSON_IsString(item);
        if (index) fputs(wraps ? "," : ", ", out);
        if (wraps) new_line(out, depth + 1);
        write_value(out, item, depth);
    }
    fputc(']', out);
}

/* The keys of the top level, of `data` and of `model` have a line each. Any other starts a line
 * only after a section. */
static void write_section(FILE *out, const cJSON *section, int depth) {
    const bool spread = depth == 0 || (depth == 1 && (strcmp(section->string, "data") == 0 ||
                                                      strcmp(section->string, "model") == 0));
    fputc('{', out);
    for (const cJSON *item = section->child, *last = NULL; item; last = item, item = item->next) {
        bool wraps = spread || cJSON_IsObject(last);
        if (last) fputs(wraps ? "," : ", ", out);
        if (wraps) new_line(out, depth + 1);
        dc_id_write(out, (dc_id){.text = item->string});
        fputs(": ", out);
        write_value(out, item, depth + 1);
    }
    if (spread) new_line(out, depth);
    fputc('}', out);
}

static void write_value(FILE *out, const cJSON *value, int depth) {
    char word[64];
    if (cJSON_IsObject(value))
        write_section(out, value, depth);
    else if (cJSON_IsArray(value))
        write_list(out, value, depth);
    else if (cJSON_IsString(value))
        dc_id_write(out, (dc_id){.text = value->valuestring});
    else if (cJSON_PrintPreallocated((cJSON *)value, word, sizeof word, false))
        fputs(word, out);
}

char *dc_draft_text(const dc_draft *d) {
    if (!dc_ok(d->ctx)) return NULL;
    dc_memory_stream memory;
    if (dc_memory_stream_open(&memory)) {
        write_value(memory.stream, d->own, 0);
        fputc('\n', memory.stream);
    }
    char *text = dc_memory_stream_close(&memory);
    if (!text) dc_fail(d->ctx, DC_ERR_MEMORY, "out of memory while writing a config");
    return text;
}
