#include "io/torch/zip.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum {
    ALIGNMENT = 64,
    PADDING_ID = 'F' | 'B' << 8, /* PyTorch's extra field for alignment */
    FIELD_HEADER_SIZE = 4,       /* an extra field's id and size */
    VERSION = 45,                /* 4.5, which brought zip64 */
    FIRST_DATE = 1 << 5 | 1      /* 1 January 1980 */
};

typedef struct dc_zip_written {
    char path[64];
    uint64_t size, header_offset;
    uint32_t crc;
} record;

static void put_bytes(dc_zip_writer *zip, const void *bytes, size_t size) {
    if (size > 0) fwrite(bytes, 1, size, zip->stream);
    zip->offset += size;
}

static void put_text(dc_zip_writer *zip, const char *text) {
    put_bytes(zip, text, strlen(text));
}

/* A value that does not fit becomes all ones, which sends a reader to the zip64 records. */
static void put_uint(dc_zip_writer *zip, uint64_t value, int width) {
    if (width < 8 && value >> 8 * width) value = UINT64_MAX;
    for (int i = 0; i < width; i++) put_bytes(zip, &(uint8_t){value >> 8 * i}, 1);
}

/* The values that are too large for a header, for its extra field. */
typedef struct {
    uint64_t values[3];
    int count, size;
} zip64_field;

static zip64_field large_values(uint64_t size, uint64_t header_offset) {
    const uint64_t candidates[] = {size, size, header_offset}; /* plain and stored size */
    zip64_field field = {.count = 0};
    for (int i = 0; i < DC_COUNT(candidates); i++)
        if (candidates[i] >= ZIP64_MARKER) field.values[field.count++] = candidates[i];
    field.size = field.count ? FIELD_HEADER_SIZE + 8 * field.count : 0;
    return field;
}

static void put_zip64_field(dc_zip_writer *zip, const zip64_field *field) {
    if (field->count == 0) return;
    put_uint(zip, ZIP64_EXTRA_ID, 2);
    put_uint(zip, field->size - FIELD_HEADER_SIZE, 2);
    for (int i = 0; i < field->count; i++) put_uint(zip, field->values[i], 8);
}

/* The part that local and central headers have in common. */
static void put_description(dc_zip_writer *zip, const record *r, size_t extra_size) {
    put_uint(zip, VERSION, 2);
    put_uint(zip, 0, 6); /* flags, method, time */
    put_uint(zip, FIRST_DATE, 2);
    put_uint(zip, r->crc, 4);
    put_uint(zip, r->size, 4);
    put_uint(zip, r->size, 4);
    put_uint(zip, strlen(r->path), 2);
    put_uint(zip, extra_size, 2);
}

static void put_local_header(dc_zip_writer *zip, const record *r) {
    zip64_field large = large_values(r->size, 0);
    size_t fields_size = large.size + FIELD_HEADER_SIZE;
    uint64_t end = zip->offset + ZIP_LOCAL_HEADER_SIZE + strlen(r->path) + fields_size;
    size_t padding = DC_ROUND_UP(end, ALIGNMENT) - end;
    put_text(zip, ZIP_LOCAL_HEADER);
    put_description(zip, r, fields_size + padding);
    put_text(zip, r->path);
    put_zip64_field(zip, &large);
    put_uint(zip, PADDING_ID, 2);
    put_uint(zip, padding, 2);
    for (size_t i = 0; i < padding; i++) put_text(zip, "Z");
}

void dc_zip_write(dc_zip_writer *zip, const char *path, const void *bytes, size_t size) {
    if (!dc_ok(zip->ctx) ||
        !dc_grow(zip->ctx, &zip->records, &zip->capacity, zip->count + 1, sizeof(record)))
        return;
    record *r = &zip->records[zip->count++];
    *r = (record){.size = size, .header_offset = zip->offset, .crc = crc32_z(0, bytes, size)};
    snprintf(r->path, sizeof r->path, "%s", path);
    put_local_header(zip, r);
    put_bytes(zip, bytes, size);
}

static void put_central_header(dc_zip_writer *zip, const record *r) {
    zip64_field large = large_values(r->size, r->header_offset);
    put_text(zip, ZIP_CENTRAL_HEADER);
    put_uint(zip, VERSION, 2);
    put_description(zip, r, large.size);
    put_uint(zip, 0, 4); /* comment size, disk */
    put_uint(zip, 0, 6); /* attributes */
    put_uint(zip, r->header_offset, 4);
    put_text(zip, r->path);
    put_zip64_field(zip, &large);
}

/* As in PyTorch's files, the zip64 end is there whether or not it is needed. */
static void put_ends(dc_zip_writer *zip, uint64_t directory_offset) {
    uint64_t end_offset = zip->offset, directory_size = end_offset - directory_offset;
    put_text(zip, ZIP64_END);
    put_uint(zip, ZIP64_END_SIZE - 12, 8); /* what follows this field */
    put_uint(zip, VERSION, 2);
    put_uint(zip, VERSION, 2);
    put_uint(zip, 0, 8); /* disks */
    put_uint(zip, zip->count, 8);
    put_uint(zip, zip->count, 8);
    put_uint(zip, directory_size, 8);
    put_uint(zip, directory_offset, 8);

    put_text(zip, ZIP64_LOCATOR);
    put_uint(zip, 0, 4); /* disk */
    put_uint(zip, end_offset, 8);
    put_uint(zip, 1, 4); /* number of disks */

    put_text(zip, ZIP_END);
    put_uint(zip, 0, 4); /* disks */
    put_uint(zip, zip->count, 2);
    put_uint(zip, zip->count, 2);
    put_uint(zip, directory_size, 4);
    put_uint(zip, directory_offset, 4);
    put_uint(zip, 0, 2); /* comment size */
}

void dc_zip_finish(dc_zip_writer *zip) {
    uint64_t directory_offset = zip->offset;
    for (size_t i = 0; i < zip->count; i++) put_central_header(zip, &zip->records[i]);
    put_ends(zip, directory_offset);
    free(zip->records);
    *zip = (dc_zip_writer){0};
}
