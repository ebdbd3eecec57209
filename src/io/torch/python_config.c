#include "io/torch/python_config.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/system.h"

enum { MOST_DEPTH = 32, MOST_ITEMS = 256, MOST_COPIED = 100000, WORD_SIZE = 128 };

typedef struct {
    dc_ctx *ctx;
    const char *at;
    cJSON *variables;
    int depth, copied; /* the latter counts the values that variables have stood for */
} parser;

static void skip_space(parser *p) {
    while (*(p->at += strspn(p->at, " \t\r\n\\")) == '#') p->at += strcspn(p->at, "\n");
}

static bool take(parser *p, const char *token) {
    skip_space(p);
    bool found = strncmp(p->at, token, strlen(token)) == 0;
    if (found) p->at += strlen(token);
    return found;
}

static bool is_at(parser *p, const char *characters) {
    skip_space(p);
    return *p->at && strchr(characters, *p->at);
}

/* Returns whether there is a name. */
static bool read_name(parser *p, char word[WORD_SIZE]) {
    size_t length =
        strspn(p->at, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
    snprintf(word, WORD_SIZE, "%.*s", (int)DC_MIN(length, WORD_SIZE), p->at);
    p->at += length;
    return length > 0;
}

/* Escapes stay as they are written. */
static void read_string(parser *p, char word[WORD_SIZE]) {
    char quote = *p->at++;
    const char *start = p->at;
    while (*p->at && *p->at != quote) p->at += 1 + (p->at[0] == '\\' && p->at[1]);
    snprintf(word, WORD_SIZE, "%.*s", (int)DC_MIN(p->at - start, WORD_SIZE), start);
    if (*p->at) p->at++;
}

/* Moves to the comma or the bracket that ends an item. Returns whether it was there already. */
static bool finish_item(parser *p) {
    char word[WORD_SIZE];
    skip_space(p);
    const char *start = p->at;
    for (size_t open = 0; !is_at(p, open ? "" : ",)]}") && *p->at;) {
        if (is_at(p, "'\"")) {
            read_string(p, word);
            continue;
        }
        open += is_at(p, "([{");
        open -= is_at(p, ")]}");
        p->at++;
    }
    return p->at == start;
}

static int count_values(const cJSON *value) {
    int count = 1;
    for (const cJSON *item = value->child; item; item = item->next) count += count_values(item);
    return count;
}

static cJSON *copy_variable(parser *p, const char *name) {
    const cJSON *value = cJSON_GetObjectItemCaseSensitive(p->variables, name);
    if (!value || p->copied > MOST_COPIED) return cJSON_CreateNull();
    p->copied += count_values(value);
    return cJSON_Duplicate(value, true);
}

static void put(parser *p, cJSON *container, const char *key, cJSON *value);

/* Takes `dict`, whatever it is. */
static void put_all(parser *p, cJSON *container, cJSON *dict) {
    while (cJSON_IsObject(dict) && dict->child) {
        cJSON *item = cJSON_DetachItemViaPointer(dict, dict->child);
        put(p, container, item->string, item);
    }
    cJSON_Delete(dict);
}

/* Takes `value`. A list's items have no key. */
static void put(parser *p, cJSON *container, const char *key, cJSON *value) {
    cJSON *old = cJSON_GetObjectItemCaseSensitive(container, key);
    if (cJSON_IsObject(old) && cJSON_IsObject(value) && !cJSON_HasObjectItem(value, "_delete_")) {
        put_all(p, old, value);
        return;
    }
    cJSON_Delete(cJSON_DetachItemViaPointer(container, old));
    if (cJSON_GetArraySize(container) < MOST_ITEMS) {
        if (key ? cJSON_AddItemToObject(container, key, value)
                : cJSON_AddItemToArray(container, value))
            return;
        dc_fail(p->ctx, DC_ERR_MEMORY, "out of memory while reading a checkpoint's config");
    }
    cJSON_Delete(value);
}

static cJSON *read_value(parser *p);

static cJSON *read_item(parser *p) {
    cJSON *value = read_value(p);
    if (finish_item(p)) return value;
    cJSON_Delete(value);
    return cJSON_CreateNull();
}

/* One of name=value, 'name': value, **other, or the {...} of dict({...}). */
static void read_entry(parser *p, cJSON *dict) {
    char key[WORD_SIZE];
    if (take(p, "**") || is_at(p, "{")) {
        put_all(p, dict, read_item(p));
        return;
    }
    if (is_at(p, "'\""))
        read_string(p, key);
    else
        read_name(p, key);
    if (take(p, "=") || take(p, ":")) put(p, dict, key, read_item(p));
    finish_item(p);
}

/* From after the opening bracket. */
static cJSON *read_container(parser *p, bool is_dict) {
    cJSON *container = is_dict ? cJSON_CreateObject() : cJSON_CreateArray();
    p->depth++;
    while (!is_at(p, ")]}") && *p->at) {
        if (is_dict)
            read_entry(p, container);
        else
            put(p, container, NULL, read_item(p));
        take(p, ",");
    }
    p->depth--;
    if (*p->at) p->at++;
    return container;
}

static cJSON *read_value(parser *p) {
    char word[WORD_SIZE], *end;
    if (p->depth == MOST_DEPTH) return cJSON_CreateNull();
    if (take(p, "[") || take(p, "(")) return read_container(p, false);
    if (take(p, "{") || take(p, "dict(")) return read_container(p, true);
    if (is_at(p, "'\"")) {
        read_string(p, word);
        return cJSON_CreateString(word);
    }
    if (is_at(p, "+-.0123456789")) {
        double number = strtod(p->at, &end);
        p->at = end;
        return cJSON_CreateNumber(number);
    }
    read_name(p, word);
    if (strcmp(word, "True") == 0 || strcmp(word, "False") == 0)
        return cJSON_CreateBool(*word == 'T');
    return copy_variable(p, word);
}

cJSON *dc_python_config_parse(dc_ctx *ctx, const char *text) {
    parser p = {ctx, text, .variables = cJSON_CreateObject()};
    if (!p.variables) dc_fail(ctx, DC_ERR_MEMORY, "out of memory while reading a config");
    dc_locale previous = dc_c_locale_begin();
    for (char name[WORD_SIZE]; *p.at && dc_ok(ctx); p.at += *p.at == '\n') {
        bool named = read_name(&p, name);
        p.at += strspn(p.at, " ");
        if (named && *p.at == '=') {
            p.at++;
            put(&p, p.variables, name, read_value(&p));
        }
        p.at += strcspn(p.at, "\n");
    }
    dc_c_locale_end(previous);
    if (dc_ok(ctx)) return p.variables;
    cJSON_Delete(p.variables);
    return NULL;
}
