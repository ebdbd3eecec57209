/* Unpacking a zip file's records, compressed or not, through libzip. */
#include "io/torch/zip.h"

#include <stdlib.h>
#include <string.h>

#ifdef DC_WITH_ZIP
#include <zip.h>

/* Weights hardly compress, and code is short. */
enum { MOST_GROWTH = 4, SPARE_BYTES = 32 << 20 };

static zip_t *open_archive(dc_weight_source *source) {
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t *bytes = zip_source_buffer_create(source->bytes, source->size, 0, &error);
    zip_t *archive = bytes ? zip_open_from_source(bytes, ZIP_RDONLY, &error) : NULL;
    if (!archive) {
        dc_source_damaged(source, "its zip directory cannot be read: %s",
                          zip_error_strerror(&error));
        zip_source_free(bytes);
    }
    zip_error_fini(&error);
    return archive;
}

/* libzip compares the checksum when it is asked for more than there is. PyTorch writes 0 if it is
 * told to compute none. */
static void read_contents(dc_weight_source *source, zip_t *archive, const zip_stat_t *stat,
                          dc_zip_unpacked *record) {
    zip_file_t *file = zip_fopen_index(archive, stat->index, 0);
    char beyond;
    if (!file || zip_fread(file, record->text, stat->size) != (zip_int64_t)stat->size ||
        (stat->crc && zip_fread(file, &beyond, 1) != 0)) {
        const zip_error_t *error = file ? zip_file_get_error(file) : zip_get_error(archive);
        dc_source_damaged(source, "the record %s cannot be unpacked: %s", record->name,
                          zip_error_code_zip(error) ? zip_error_strerror((zip_error_t *)error)
                                                    : "its size is wrong");
    }
    if (file) zip_fclose(file);
}

static void unpack(dc_zip *zip, zip_t *archive, const zip_stat_t *stat, const char *name) {
    dc_weight_source *source = zip->source;
    dc_zip_unpacked *record = dc_source_alloc(source, 1, sizeof *record);
    if (!record) return;
    *record =
        (dc_zip_unpacked){dc_source_text(source, name, strlen(name)),
                          dc_alloc(source->ctx, stat->size + 1, 1), stat->size, zip->unpacked};
    zip->unpacked = record;
    if (dc_ok(source->ctx) && dc_name_map_add(source, &zip->entries, name, record))
        read_contents(source, archive, stat, record);
}

bool dc_zip_unpack(dc_zip *zip, dc_weight_source *source, bool (*is_wanted)(const char *name)) {
    *zip = (dc_zip){.source = source};
    zip_t *archive = open_archive(source);
    if (!archive) return false;
    uint64_t room = MOST_GROWTH * (uint64_t)source->size + SPARE_BYTES;
    for (zip_int64_t i = 0; i < zip_get_num_entries(archive, 0) && dc_source_step(source); i++) {
        zip_stat_t stat;
        if (zip_stat_index(archive, i, 0, &stat) != 0) {
            dc_source_damaged(source, "its zip directory cannot be read: %s",
                              zip_strerror(archive));
            break;
        }
        const char *name = dc_zip_without_top_folder(stat.name);
        if (!is_wanted(name) || dc_zip_has(zip, name)) continue;
        if (stat.size > room) {
            dc_source_fail(source, "unpacked, it passes the limit of %d times its size and %d MiB",
                           MOST_GROWTH, SPARE_BYTES >> 20);
            break;
        }
        room -= stat.size;
        unpack(zip, archive, &stat, name);
    }
    zip_discard(archive);
    return dc_ok(source->ctx);
}

#else

bool dc_zip_unpack(dc_zip *zip, dc_weight_source *source, bool (*is_wanted)(const char *name)) {
    (void)is_wanted;
    *zip = (dc_zip){.source = source};
    dc_source_fail(source, "this build cannot run TorchScript; install libzip-dev and build again");
    return false;
}

#endif

void dc_zip_release(dc_zip *zip) {
    for (; zip->unpacked; zip->unpacked = zip->unpacked->next) free(zip->unpacked->text);
}
