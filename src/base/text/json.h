/* cJSON, with errors that name a line and a column. */
#ifndef DC_BASE_TEXT_JSON_H
#define DC_BASE_TEXT_JSON_H

#include <cjson/cJSON.h>
#include <stdio.h>

#include "base/context.h"

/* Both return a tree for cJSON_Delete, or NULL with an error. A byte-order mark is skipped.
 * `text` ends with a NUL after its `size` bytes, and `name` stands for it in messages. */
cJSON *dc_json_parse(dc_ctx *ctx, const char *name, const char *text, size_t size);
cJSON *dc_json_read(dc_ctx *ctx, const char *path, size_t size_limit);
/* Reports a syntax error at `stop`, which points into the text. */
void dc_json_fail(dc_ctx *ctx, const char *name, const char *text, size_t size, const char *stop);

/* The JSON text of an array of strings, for free(); or NULL with an error. */
char *dc_json_print_strings(dc_ctx *ctx, const char *const *strings, int count);
/* In quotes. JSON is UTF-8, which a file's name need not be: other bytes are replaced. */
void dc_json_write_string(FILE *stream, const char *text);

#endif
