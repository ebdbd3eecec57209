/* Reads the long arrays of a JSON object an item at a time. A tree of a whole annotation file
 * would take ten times the file's size. */
#ifndef DC_DATA_FORMATS_JSON_ITEMS_H
#define DC_DATA_FORMATS_JSON_ITEMS_H

#include "base/text/json.h"

typedef struct {
    dc_ctx *ctx;
    const char *path;
    char *text; /* ends with a NUL after its `size` bytes */
    size_t size;
} dc_json_text;

typedef struct {
    const char *key;
    const char *next; /* NULL if the object lacks the key, and after the last item */
    int index;        /* of the current item */
    cJSON *item;
} dc_json_items;

/* Finds the arrays whose keys are set. Python's NaN and Infinity become empty strings. */
void dc_json_find_arrays(const dc_json_text *json, dc_json_items *arrays, int count);
/* The same for a text that is itself an array. */
dc_json_items dc_json_root_array(const dc_json_text *json);
/* Replaces the current item by the next. Call it until it gives false, at the end or on error. */
bool dc_json_next_item(const dc_json_text *json, dc_json_items *items);

/* Some programs quote their numbers. Anything else, or nothing, gives NaN. */
double dc_json_number(const cJSON *value);
/* How many points [[x, y], ...] has; -1 if it is anything else. */
int dc_json_count_points(const cJSON *points);
/* One of those. */
void dc_json_point(const cJSON *point, double xy[2]);

#endif
