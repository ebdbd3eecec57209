/* The bytes of a weight file, with what every parser of them needs: memory, limits and errors. */
#ifndef DC_IO_WEIGHTS_WEIGHT_SOURCE_H
#define DC_IO_WEIGHTS_WEIGHT_SOURCE_H

#include "base/memo.h"
#include "io/weights/cursor.h"

enum { DC_WEIGHT_NAME_SIZE = 512 };

typedef struct {
    dc_ctx *ctx;
    const char *name;
    const uint8_t *bytes;
    size_t size;
    dc_pool pool; /* owns whatever is parsed from the bytes */
    dc_memo maps; /* and this, the tables of the dc_name_maps */
    long steps;
} dc_weight_source;

/* Frees what it owns. */
void dc_source_release(dc_weight_source *source);

/* From `offset` to the end of the file. */
dc_cursor dc_source_cursor(const dc_weight_source *source, uint64_t offset);
/* Whether the file holds `text` at `offset`. */
bool dc_source_has(const dc_weight_source *source, uint64_t offset, const char *text);

/* Both return NULL, with an error, when memory runs out. The text gains a final NUL. */
void *dc_source_alloc(dc_weight_source *source, size_t count, size_t size);
char *dc_source_text(dc_weight_source *source, const void *bytes, size_t size);

/* Counts one object made or visited. A few bytes of pickle can ask for any amount of work, so
 * this is what bounds time and memory. False past the limit, and after any error. */
DC_MUST_CHECK bool dc_source_step(dc_weight_source *source);

/* Records an error that starts with the file's name. */
DC_PRINTF(2) void dc_source_fail(dc_weight_source *source, const char *format, ...);
#define dc_source_damaged(source, ...) dc_source_fail(source, "the file is damaged: " __VA_ARGS__)
/* `needed` is the least size that the file can have, or 0 if the format does not tell. */
void dc_source_cut_short(dc_weight_source *source, uint64_t needed);

/* A `crc` of 0 passes, since PyTorch writes that when it is told to compute none. */
DC_MUST_CHECK bool dc_source_verify(dc_weight_source *source, const char *name,
                                    const uint8_t *bytes, size_t size, uint32_t crc);

/* Finds things by name. A zeroed map is empty, and its memory is the source's. */

typedef struct {
    dc_memo *values;
} dc_name_map;

/* A name that is there already is an error. */
bool dc_name_map_add(dc_weight_source *source, dc_name_map *map, const char *name, void *value);
/* NULL if there is no such name, or `name` is NULL. */
void *dc_name_map_find(const dc_name_map *map, const char *name);

#endif
