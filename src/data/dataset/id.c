#include "data/dataset/id.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

int dc_id_compare(dc_id a, dc_id b) {
    if (a.text && b.text) return strcmp(a.text, b.text);
    if (a.text || b.text) return a.text ? 1 : -1;
    return (a.number > b.number) - (a.number < b.number);
}

bool dc_id_from_json(const cJSON *value, dc_id *id) {
    *id = (dc_id){.text = cJSON_GetStringValue(value)};
    if (id->text) return true;
    double number = cJSON_GetNumberValue(value); /* NaN for any other type */
    if (number != floor(number) || fabs(number) >= 0x1p53) return false;
    id->number = (int64_t)number;
    return true;
}

void dc_id_write(FILE *stream, dc_id id) {
    if (!id.text) {
        fprintf(stream, "%" PRId64, id.number);
        return;
    }
    fputc('"', stream);
    for (const unsigned char *c = (const unsigned char *)id.text; *c; c++) {
        if (*c == '"' || *c == '\\') fputc('\\', stream);
        if (*c < ' ')
            fprintf(stream, "\\u%04x", *c);
        else
            fputc(*c, stream);
    }
    fputc('"', stream);
}

dc_id_text dc_id_format(dc_id id) {
    dc_id_text result;
    if (id.text)
        snprintf(result.text, sizeof result.text, "\"%.120s\"", id.text);
    else
        snprintf(result.text, sizeof result.text, "%" PRId64, id.number);
    return result;
}

static int compare_entries(const void *left, const void *right) {
    const dc_id_entry *a = left, *b = right;
    int order = dc_id_compare(a->id, b->id);
    return order ? order : a->index - b->index;
}

const dc_id_entry *dc_id_sort(dc_id_entry *entries, int count) {
    if (count > 1) qsort(entries, (size_t)count, sizeof *entries, compare_entries);
    for (int i = 1; i < count; i++)
        if (dc_id_compare(entries[i - 1].id, entries[i].id) == 0) return &entries[i];
    return NULL;
}

/* The number of entries before the id, with or without those equal to it. */
static int count_before(const dc_id_entry *sorted, int count, dc_id id, bool with_equal) {
    int first = 0;
    for (int end = count; first < end;) {
        int middle = first + (end - first) / 2, order = dc_id_compare(sorted[middle].id, id);
        if (order < 0 || (order == 0 && with_equal))
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

const dc_id_entry *dc_id_find_all(const dc_id_entry *sorted, int count, dc_id id, int *matches) {
    int first = count_before(sorted, count, id, false);
    *matches = count_before(sorted, count, id, true) - first;
    return *matches ? &sorted[first] : NULL;
}

int dc_id_find(const dc_id_entry *sorted, int count, dc_id id) {
    int matches;
    const dc_id_entry *entry = dc_id_find_all(sorted, count, id, &matches);
    return entry ? entry->index : -1;
}
