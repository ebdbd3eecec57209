/* The id of an image or a class: a JSON integer or string, written back as it came. */
#ifndef DC_DATA_DATASET_ID_H
#define DC_DATA_DATASET_ID_H

#include <cjson/cJSON.h>
#include <stdint.h>
#include <stdio.h>

#include "base/context.h"

typedef struct {
    const char *text; /* borrowed; NULL for an integer */
    int64_t number;
} dc_id;

/* Negative, zero or positive. Integers come before strings, so 7 and "7" differ. */
int dc_id_compare(dc_id a, dc_id b);
/* False unless `value` is a string, which the id then borrows, or an integer below 2^53. */
bool dc_id_from_json(const cJSON *value, dc_id *id);
/* Writes the id as JSON. */
void dc_id_write(FILE *stream, dc_id id);

typedef struct {
    char text[128];
} dc_id_text;
/* For messages: a string is quoted, and cut if it is long. */
dc_id_text dc_id_format(dc_id id);

/* An array of these, once sorted, finds positions by id. */
typedef struct {
    dc_id id;
    int index;
} dc_id_entry;

/* Sorts by id, then by index. Returns the first entry that repeats the id before it, or NULL. */
const dc_id_entry *dc_id_sort(dc_id_entry *entries, int count);
/* The `index` of the entry with this id, or -1. */
int dc_id_find(const dc_id_entry *sorted, int count, dc_id id);
/* The first of the *matches entries with this id, or NULL. */
const dc_id_entry *dc_id_find_all(const dc_id_entry *sorted, int count, dc_id id, int *matches);

#endif
