/* The zip files that PyTorch writes: the format's constants, two readers and a writer. */
#ifndef DC_IO_TORCH_ZIP_H
#define DC_IO_TORCH_ZIP_H

#include <stdint.h>
#include <stdio.h>

#include "base/context.h"
#include "io/weights/weight_source.h"

#define ZIP_LOCAL_HEADER "PK\3\4"
#define ZIP_CENTRAL_HEADER "PK\1\2"
#define ZIP_END "PK\5\6"
#define ZIP64_END "PK\6\6"
#define ZIP64_LOCATOR "PK\6\7"

/* In a 32-bit field, this says that the value is in a zip64 record. */
#define ZIP64_MARKER UINT32_MAX

enum {
    ZIP_LOCAL_HEADER_SIZE = 30,
    ZIP_END_SIZE = 22,
    ZIP64_END_SIZE = 56,
    ZIP64_LOCATOR_SIZE = 20,
    ZIP64_EXTRA_ID = 1
};

/* dc_zip_open finds the records in place, as PyTorch compresses none that holds weights.
 * dc_zip_unpack copies them out with libzip, which TorchScript's compressed code needs. */

typedef struct dc_zip_unpacked {
    const char *name;
    char *text; /* its contents, and a final NUL */
    size_t size;
    const struct dc_zip_unpacked *next;
} dc_zip_unpacked;

typedef struct {
    dc_weight_source *source;
    dc_name_map entries;             /* by name, without the top folder */
    const dc_zip_unpacked *unpacked; /* the last first; NULL if the records are found in place */
} dc_zip;

typedef struct {
    dc_cursor data;
    uint32_t crc; /* 0 if there is nothing left to check */
} dc_zip_record;

/* Whether the file has the record that closes a zip, which one that is cut short lacks. */
bool dc_zip_has_end(const dc_weight_source *source);
/* The first record's name and everything after its header: all there is to know without an end. */
dc_cursor dc_zip_first_record(dc_weight_source *source, const char **name);

/* All of PyTorch's records are in one folder, which has the file's first name. */
const char *dc_zip_without_top_folder(const char *path);

DC_MUST_CHECK bool dc_zip_open(dc_zip *zip, dc_weight_source *source);
/* The zip then has only the records that are wanted. Release it, even after a failure. */
DC_MUST_CHECK bool dc_zip_unpack(dc_zip *zip, dc_weight_source *source,
                                 bool (*is_wanted)(const char *name));
void dc_zip_release(dc_zip *zip);

bool dc_zip_has(const dc_zip *zip, const char *name);
/* Fails if the record is missing, or still compressed. Its data is not touched. */
DC_MUST_CHECK bool dc_zip_find(const dc_zip *zip, const char *name, dc_zip_record *record);

/* Writes a zip file to a stream in one pass: uncompressed, undated, and aligned as PyTorch's are.
 * Errors go to the context or stay in the stream, so the caller checks once, at the end. */

/* Set `ctx` and `stream`, and zero the rest. */
typedef struct {
    dc_ctx *ctx;
    FILE *stream;
    uint64_t offset;
    struct dc_zip_written *records;
    size_t count, capacity;
} dc_zip_writer;

/* `path` has at most 63 bytes. */
void dc_zip_write(dc_zip_writer *zip, const char *path, const void *bytes, size_t size);
/* Writes the directory and frees the writer's memory. The stream stays open. */
void dc_zip_finish(dc_zip_writer *zip);

#endif
