#include "io/torch/zip.h"

#include <string.h>

/* What the central directory says of a record. Local headers may hold zeros instead. */
typedef struct {
    const char *path;
    uint64_t size, stored_size, header_offset;
    uint32_t crc;
    bool compressed;
} entry;

static bool take_signature(dc_cursor *in, const char *signature) {
    const uint8_t *bytes = dc_cursor_take(in, 4);
    return bytes && memcmp(bytes, signature, 4) == 0;
}

/* The end record's offset, or 0. Only a comment of up to 64 KiB can follow it. */
static size_t find_end(const dc_weight_source *source) {
    for (size_t back = ZIP_END_SIZE; back < source->size && back <= ZIP_END_SIZE + 0xFFFF; back++)
        if (dc_source_has(source, source->size - back, ZIP_END)) {
            dc_cursor comment_size = dc_source_cursor(source, source->size - back + 20);
            if (dc_cursor_uint(&comment_size, 2) == back - ZIP_END_SIZE) return source->size - back;
        }
    return 0;
}

bool dc_zip_has_end(const dc_weight_source *source) {
    return find_end(source) != 0;
}

/* The central directory, as the zip64 end record gives it or else the plain one. */
static dc_cursor find_directory(const dc_weight_source *source) {
    size_t end = find_end(source);
    dc_cursor in = dc_source_cursor(source, end + 12);
    int width = 4;
    if (end >= ZIP64_LOCATOR_SIZE &&
        dc_source_has(source, end - ZIP64_LOCATOR_SIZE, ZIP64_LOCATOR)) {
        dc_cursor locator = dc_source_cursor(source, end - ZIP64_LOCATOR_SIZE + 8);
        in = dc_source_cursor(source, dc_cursor_uint(&locator, 8));
        dc_cursor_take(&in, 40); /* signature, own size, versions, disks, entry counts */
        width = 8;
    }
    uint64_t size = dc_cursor_uint(&in, width);
    dc_cursor directory = dc_source_cursor(source, dc_cursor_uint(&in, width));
    return in.overrun ? in : dc_cursor_split(&directory, size);
}

static void read_zip64_fields(dc_cursor extra, entry *e) {
    uint64_t *const fields[] = {&e->size, &e->stored_size, &e->header_offset};
    while (extra.left > 0 && !extra.overrun) {
        uint64_t id = dc_cursor_uint(&extra, 2);
        dc_cursor values = dc_cursor_split(&extra, dc_cursor_uint(&extra, 2));
        for (int i = 0; id == ZIP64_EXTRA_ID && i < DC_COUNT(fields); i++)
            if (*fields[i] == ZIP64_MARKER) *fields[i] = dc_cursor_uint(&values, 8);
    }
}

static bool read_entry(dc_weight_source *source, dc_cursor *in, entry *e) {
    if (!take_signature(in, ZIP_CENTRAL_HEADER)) return false;
    dc_cursor_take(in, 6); /* versions, flags */
    e->compressed = dc_cursor_uint(in, 2) != 0;
    dc_cursor_take(in, 4); /* time, date */
    e->crc = dc_cursor_uint(in, 4);
    e->stored_size = dc_cursor_uint(in, 4);
    e->size = dc_cursor_uint(in, 4);
    uint64_t path_size = dc_cursor_uint(in, 2);
    uint64_t extra_size = dc_cursor_uint(in, 2);
    uint64_t comment_size = dc_cursor_uint(in, 2);
    dc_cursor_take(in, 8); /* disk, attributes */
    e->header_offset = dc_cursor_uint(in, 4);
    e->path = dc_source_text(source, dc_cursor_take(in, path_size), path_size);
    read_zip64_fields(dc_cursor_split(in, extra_size), e);
    dc_cursor_take(in, comment_size);
    return e->path && !in->overrun;
}

const char *dc_zip_without_top_folder(const char *path) {
    const char *slash = strchr(path, '/');
    return slash ? slash + 1 : path;
}

bool dc_zip_open(dc_zip *zip, dc_weight_source *source) {
    *zip = (dc_zip){.source = source};
    dc_cursor in = find_directory(source);
    do {
        entry *e = dc_source_alloc(source, 1, sizeof *e);
        if (!e || !read_entry(source, &in, e)) {
            dc_source_damaged(source, "its zip directory cannot be read");
            return false;
        }
        const char *name = dc_zip_without_top_folder(e->path);
        if (!dc_zip_has(zip, name)) dc_name_map_add(source, &zip->entries, name, e);
    } while (dc_source_step(source) && in.left > 0);
    return dc_ok(source->ctx);
}

bool dc_zip_has(const dc_zip *zip, const char *name) {
    return dc_name_map_find(&zip->entries, name) != NULL;
}

/* Returns the path in the header, and leaves the cursor at the record's data. */
static dc_cursor read_local_header(dc_cursor *in) {
    if (!take_signature(in, ZIP_LOCAL_HEADER)) in->overrun = true;
    dc_cursor_take(in, 22); /* version, flags, method, time, date, CRC, sizes */
    uint64_t path_size = dc_cursor_uint(in, 2);
    uint64_t extra_size = dc_cursor_uint(in, 2);
    dc_cursor path = dc_cursor_split(in, path_size);
    dc_cursor_take(in, extra_size);
    return path;
}

dc_cursor dc_zip_first_record(dc_weight_source *source, const char **name) {
    dc_cursor in = dc_source_cursor(source, 0), path = read_local_header(&in);
    const char *text = dc_source_text(source, path.at, path.left);
    *name = text ? dc_zip_without_top_folder(text) : "";
    return in;
}

static bool locate(const dc_zip *zip, const char *name, const entry *e, dc_zip_record *record) {
    if (e->compressed) {
        dc_source_fail(zip->source,
                       "the record %s is compressed, which PyTorch does not do; load "
                       "the file there and save it again",
                       name);
        return false;
    }
    dc_cursor in = dc_source_cursor(zip->source, e->header_offset), path = read_local_header(&in);
    *record = (dc_zip_record){dc_cursor_split(&in, e->stored_size), e->crc};
    if (!in.overrun && e->size == e->stored_size && path.left == strlen(e->path) &&
        memcmp(path.at, e->path, path.left) == 0)
        return true;
    dc_source_damaged(zip->source, "the record %s is not where its directory says", name);
    return false;
}

bool dc_zip_find(const dc_zip *zip, const char *name, dc_zip_record *record) {
    const void *found = dc_name_map_find(&zip->entries, name);
    if (!found) {
        dc_source_damaged(zip->source, "it lacks the record %s", name);
        return false;
    }
    if (!zip->unpacked) return locate(zip, name, found, record);
    const dc_zip_unpacked *whole = found;
    *record = (dc_zip_record){.data = {.at = (const uint8_t *)whole->text, .left = whole->size}};
    return true;
}
