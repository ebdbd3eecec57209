#include "base/text/json.h"

#include <stdlib.h>
#include <string.h>

#include "base/text/text.h"
#include "base/utf8.h"

/* What people and Python write, though JSON has none of it. */
static const struct {
    const char *text, *cause;
} slips[] = {
    {"NaN", "a number is NaN"},
    {"Infinity", "a number is infinite"},
    {"-Infinity", "a number is infinite"},
    {"True", "write true, in lower case"},
    {"False", "write false, in lower case"},
    {"None", "write null, not None"},
    {"'", "JSON's strings take plain double quotes"},
    {"\xE2\x80\x9C", "JSON's strings take plain double quotes"},
    {"\xC2\xA0", "this is a no-break space; replace it with a plain one"},
    {"//", "JSON has no comments"},
    {"/*", "JSON has no comments"},
    {"```", "remove the Markdown fence"},
    {"#", "JSON has no comments"},
};

static bool closes_after_comma(const char *text, const char *at) {
    if (*at != '}' && *at != ']') return false;
    while (at > text && strchr(DC_SPACES, at[-1])) at--;
    return at > text && at[-1] == ',';
}

/* NULL if there is no known one. */
static const char *slip_at(const char *text, const char *at) {
    for (int i = 0; i < DC_COUNT(slips); i++)
        if (dc_starts_with(at, slips[i].text)) return slips[i].cause;
    return closes_after_comma(text, at) ? "remove the comma before this bracket" : NULL;
}

/* Brackets in strings count too, which is close enough for a message. */
static bool is_too_deep(const char *text, const char *stop) {
    long depth = 0;
    for (; text < stop; text++)
        depth += (*text == '[' || *text == '{') - (*text == ']' || *text == '}');
    return depth >= CJSON_NESTING_LIMIT;
}

static const char *cause(const char *text, const char *stop, const char *end) {
    /* Where a key should start, cJSON stops one byte late. */
    const char *slip = slip_at(text, stop);
    if (!slip && stop > text) slip = slip_at(text, stop - 1);
    if (slip) return slip;
    if (is_too_deep(text, stop)) return "the JSON is nested deeper than the limit of 1000";
    return stop >= end ? "the JSON ends too early" : "this is not valid JSON";
}

void dc_json_fail(dc_ctx *ctx, const char *name, const char *text, size_t size, const char *stop) {
    long line = 1, column = 1;
    for (const char *c = text; c < stop; c++) {
        line += *c == '\n';
        column = *c == '\n' ? 1 : column + 1;
    }
    dc_fail(ctx, DC_ERR_DATA, "%s:%ld:%ld: %s", name, line, column, cause(text, stop, text + size));
}

cJSON *dc_json_parse(dc_ctx *ctx, const char *name, const char *text, size_t size) {
    const char *stop = text;
    cJSON *root = cJSON_ParseWithLengthOpts(text, size + 1, &stop, true);
    if (!root) dc_json_fail(ctx, name, text, size, stop);
    return root;
}

cJSON *dc_json_read(dc_ctx *ctx, const char *path, size_t size_limit) {
    size_t size;
    char *text = dc_text_read(ctx, path, size_limit, &size);
    cJSON *root = text ? dc_json_parse(ctx, path, text, size) : NULL;
    free(text);
    return root;
}

char *dc_json_print_strings(dc_ctx *ctx, const char *const *strings, int count) {
    cJSON *array = cJSON_CreateStringArray(strings, count);
    char *text = cJSON_PrintUnformatted(array);
    cJSON_Delete(array);
    if (!text) dc_fail(ctx, DC_ERR_MEMORY, "out of memory while writing JSON");
    return text;
}

void dc_json_write_string(FILE *stream, const char *text) {
    fputc('"', stream);
    while (*text) {
        const char *start = text;
        uint32_t c = dc_utf8_next(&text);
        if (dc_is_control(c) || c == DC_REPLACEMENT_CHARACTER)
            fprintf(stream, "\\u%04x", c);
        else
            fprintf(stream, "%s%.*s", c == '"' || c == '\\' ? "\\" : "", (int)(text - start),
                    start);
    }
    fputc('"', stream);
}
