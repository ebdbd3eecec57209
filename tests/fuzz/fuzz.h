/* What the fuzz targets share. tools/fuzz.sh starts each in an empty folder of its own. */
#ifndef DC_TESTS_FUZZ_H
#define DC_TESTS_FUZZ_H

#include <stdint.h>

#include "base/context.h"

/* Each target defines this: it parses the input, and frees whatever it made. */
void fuzz(dc_ctx *ctx, const uint8_t *bytes, size_t size);

/* For parsers that take a path. Writes a file in the current folder, and returns `name`. */
const char *fuzz_write(const char *name, const void *bytes, size_t size);
/* Writes an image of 64 x 48, unless it is there. */
void fuzz_image(dc_ctx *ctx, const char *name);
/* Whether the input has a slash, with which it could name a file outside the current folder. */
bool fuzz_has_path(const uint8_t *bytes, size_t size);
/* Opens labels with their masks, and fills those. With an odd `size`, it goes on past errors. */
void fuzz_labels(dc_ctx *ctx, const char *source, size_t size);

#endif
