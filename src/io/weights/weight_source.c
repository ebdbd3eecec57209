#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

#include "io/weights/weight_source.h"

enum { MAX_STEPS = 4000000 };

dc_cursor dc_source_cursor(const dc_weight_source *source, uint64_t offset) {
    dc_cursor cursor = {.at = source->bytes, .left = source->size};
    dc_cursor_take(&cursor, offset);
    return cursor;
}

bool dc_source_has(const dc_weight_source *source, uint64_t offset, const char *text) {
    dc_cursor cursor = dc_source_cursor(source, offset);
    const uint8_t *bytes = dc_cursor_take(&cursor, strlen(text));
    return bytes && memcmp(bytes, text, strlen(text)) == 0;
}

void *dc_source_alloc(dc_weight_source *source, size_t count, size_t size) {
    return dc_pool_alloc(source->ctx, &source->pool, count, size);
}

char *dc_source_text(dc_weight_source *source, const void *bytes, size_t size) {
    char *text = dc_source_alloc(source, size + 1, 1);
    if (text && bytes) memcpy(text, bytes, size);
    return text;
}

bool dc_source_step(dc_weight_source *source) {
    if (++source->steps > MAX_STEPS)
        dc_source_fail(source, "the file passes the limit of %d objects and references", MAX_STEPS);
    return dc_ok(source->ctx);
}

void dc_source_fail(dc_weight_source *source, const char *format, ...) {
    char cause[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    /* Names in the text come from the file, and must not steer a terminal. */
    for (char *c = cause; *c; c++)
        if ((unsigned char)*c < ' ') *c = '?';
    dc_fail(source->ctx, DC_ERR_DATA, "%s: %s", source->name, cause);
}

void dc_source_cut_short(dc_weight_source *source, uint64_t needed) {
    char expected[64] = "its end is missing";
    if (needed > source->size)
        snprintf(expected, sizeof expected, "should have at least %" PRIu64, needed);
    dc_source_fail(source, "the file is cut short: it has %zu bytes, and %s; fetch it again",
                   source->size, expected);
}

bool dc_source_verify(dc_weight_source *source, const char *name, const uint8_t *bytes, size_t size,
                      uint32_t crc) {
    if (crc == 0 || crc32_z(0, bytes, size) == crc) return true;
    dc_source_damaged(source, "%s does not match its checksum", name);
    return false;
}

static void release_table(void *table) {
    dc_memo_release(table);
}

bool dc_name_map_add(dc_weight_source *source, dc_name_map *map, const char *name, void *value) {
    if (dc_name_map_find(map, name)) {
        dc_source_fail(source, "the name \"%s\" occurs twice", name);
        return false;
    }
    if (!map->values)
        map->values = dc_memo_add(source->ctx, &source->maps, &source->maps.count, sizeof(size_t),
                                  &(dc_memo){0}, sizeof(dc_memo), release_table);
    return map->values &&
           dc_memo_add(source->ctx, map->values, name, strlen(name), &value, sizeof value, NULL);
}

void *dc_name_map_find(const dc_name_map *map, const char *name) {
    void **value = name && map->values ? dc_memo_find(map->values, name, strlen(name)) : NULL;
    return value ? *value : NULL;
}

void dc_source_release(dc_weight_source *source) {
    dc_memo_release(&source->maps);
    dc_pool_release(&source->pool);
}
