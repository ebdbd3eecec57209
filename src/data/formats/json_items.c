#include "data/formats/json_items.h"

#include <math.h>
#include <string.h>

#include "base/text/text.h"

enum { MAX_DEPTH = 256 };

static size_t spaces(const char *at) {
    return strspn(at, DC_SPACES);
}

static void fail_at(const dc_json_text *json, const char *at) {
    dc_json_fail(json->ctx, json->path, json->text, json->size, at);
}

/* From an opening quote to the closing one, or to the end of the text. cJSON would end the string
 * at an escaped NUL, so that becomes the replacement character. */
static char *string_end(char *at) {
    for (at++; *at && *at != '"'; at++) {
        if (*at != '\\' || !at[1]) continue;
        if (strncmp(++at, "u0000", 5) == 0) memcpy(at + 1, (char[]){'f', 'f', 'f', 'd'}, 4);
    }
    return at;
}

static void blank_word(char *at, const char *word) {
    size_t length = strlen(word);
    if (strncmp(at, word, length) != 0) return;
    if (at[-1] == '-') at[-1] = ' ';
    memset(at, ' ', length);
    at[0] = at[1] = '"';
}

/* Returns the comma or bracket that follows the value, or the end of the text. It only pairs
 * brackets: cJSON checks the rest, in the parts that are read. */
static char *skip_value(const dc_json_text *json, char *at) {
    for (int depth = 0; *at; at++) {
        if (*at == 'N' || *at == 'I') blank_word(at, *at == 'N' ? "NaN" : "Infinity");
        if (*at == '"') at = string_end(at);
        bool closes = *at == ']' || *at == '}';
        if (!*at || (depth == 0 && (closes || *at == ','))) break;
        depth += (*at == '[' || *at == '{') - closes;
        if (depth <= MAX_DEPTH) continue;
        dc_fail(json->ctx, DC_ERR_DATA, "%s: the JSON is nested deeper than the limit of %d",
                json->path, MAX_DEPTH);
        break;
    }
    return at;
}

/* Reads `"key": value`. Returns where it stopped, which is a comma or a brace if all is well. */
static char *read_member(const dc_json_text *json, char *at, dc_json_items *arrays, int count) {
    if (*at != '"') return at;
    const char *key = at + 1;
    at = string_end(at);
    size_t length = (size_t)(at - key);
    if (*at) at += 1 + spaces(at + 1);
    if (*at != ':') {
        fail_at(json, at);
        return at;
    }
    at += 1 + spaces(at + 1);
    for (dc_json_items *a = arrays; a < arrays + count; a++) {
        if (strlen(a->key) != length || memcmp(a->key, key, length) != 0) continue;
        if (*at && *at != '[')
            dc_fail(json->ctx, DC_ERR_DATA, "%s: %s: expected an array", json->path, a->key);
        if (a->next)
            dc_note(json->ctx, "%s has \"%s\" twice, and only the last is read", json->path,
                    a->key);
        *a = (dc_json_items){.key = a->key, .next = at, .index = -1};
    }
    return skip_value(json, at);
}

void dc_json_find_arrays(const dc_json_text *json, dc_json_items *arrays, int count) {
    char *at = json->text + spaces(json->text);
    if (*at == '[')
        dc_fail(json->ctx, DC_ERR_DATA,
                "%s: expected a JSON object with \"%s\", not an array; if this is a labelling "
                "program's own format, export the labels as COCO",
                json->path, arrays->key);
    if (*at != '{') {
        fail_at(json, at);
        return;
    }
    do at = read_member(json, at + 1 + spaces(at + 1), arrays, count);
    while (*at == ',' && dc_ok(json->ctx));
    if (*at != '}')
        fail_at(json, at);
    else if (at + 1 + spaces(at + 1) != json->text + json->size)
        fail_at(json, at + 1 + spaces(at + 1));
}

dc_json_items dc_json_root_array(const dc_json_text *json) {
    char *start = json->text + spaces(json->text);
    const char *end = *start == '[' ? skip_value(json, start) : start;
    if (end != json->text + json->size || end == start) fail_at(json, end);
    return (dc_json_items){.next = start, .index = -1};
}

bool dc_json_next_item(const dc_json_text *json, dc_json_items *items) {
    cJSON_Delete(items->item);
    items->item = NULL;
    const char *at = items->next; /* at the opening bracket, a comma or the closing bracket */
    items->next = NULL;
    if (!at || !dc_ok(json->ctx) || *at == ']') return false;
    if (items->index++ < 0 && at[1 + spaces(at + 1)] == ']') return false;

    const char *end = ++at;
    items->item =
        cJSON_ParseWithLengthOpts(at, json->size - (size_t)(at - json->text), &end, false);
    if (items->item) end += spaces(end);
    if (items->item && (*end == ',' || *end == ']')) {
        items->next = end;
        return true;
    }
    fail_at(json, end);
    return dc_json_next_item(json, items); /* frees the item */
}

double dc_json_number(const cJSON *value) {
    double quoted;
    if (!cJSON_IsString(value)) return cJSON_GetNumberValue(value);
    return dc_text_number(value->valuestring, &quoted) ? quoted : NAN;
}

int dc_json_count_points(const cJSON *points) {
    int count = 0;
    if (!cJSON_IsArray(points)) return -1;
    for (const cJSON *point = points->child; point; point = point->next, count++)
        if (!cJSON_IsArray(point) || cJSON_GetArraySize(point) != 2) return -1;
    return count;
}

void dc_json_point(const cJSON *point, double xy[2]) {
    xy[0] = dc_json_number(point->child);
    xy[1] = dc_json_number(point->child->next);
}
