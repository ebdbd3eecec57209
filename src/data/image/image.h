/* JPEG, PNG, BMP, WebP and TIFF, told apart by content and decoded to 8-bit RGB. */
#ifndef DC_DATA_IMAGE_IMAGE_H
#define DC_DATA_IMAGE_IMAGE_H

#include <stdint.h>
#include <stdio.h>

#include "base/context.h"
#include "data/image/levels.h"

enum { DC_MAX_IMAGE_SIDE = 65500, DC_MAX_IMAGE_PIXELS = 1 << 29 };

/* A zeroed image is empty. Decoding into an image again reuses its memory. */
typedef struct {
    uint8_t *pixels; /* [height, width, 3] */
    int width, height;
    size_t capacity; /* bytes */
} dc_image;

typedef enum { DC_EXIF_APPLY, DC_EXIF_IGNORE } dc_exif_mode;

/* Zeroed options decode as OpenCV does. */
typedef struct {
    bool ignore_exif;
    dc_levels levels; /* for 16-bit images */
} dc_decode_options;

/* `name` stands for the bytes in messages. A file that is cut short is an error. */
DC_MUST_CHECK dc_status dc_image_decode(dc_ctx *ctx, dc_image *image, const char *name,
                                        const void *bytes, size_t size, dc_exif_mode exif);
DC_MUST_CHECK dc_status dc_image_read(dc_ctx *ctx, dc_image *image, const char *path,
                                      dc_exif_mode exif);
/* Sets the size and leaves the pixels undefined. False, with an error, past a limit. */
DC_MUST_CHECK bool dc_image_reserve(dc_ctx *ctx, dc_image *image, const char *name, int64_t width,
                                    int64_t height);
/* Each fills the first image from `whole`, and is false after an error. The part must lie within
 * it. Shrinking averages the pixels, to a size that is no larger. */
bool dc_image_crop(dc_ctx *ctx, dc_image *part, const dc_image *whole, int left, int top, int width,
                   int height);
bool dc_image_shrink(dc_ctx *ctx, dc_image *small, const dc_image *whole, int width, int height);
/* Frees the pixels, and leaves the image empty. */
void dc_image_release(dc_image *image);

typedef struct {
    int width, height; /* as stored, before any EXIF turn */
    int orientation;   /* EXIF's 1 to 8: 1 is upright */
    bool is_16_bit;
    dc_sample_range range; /* once a 16-bit image has been decoded */
    bool ends_well;        /* if not, only decoding tells a cut file from one with trailing bytes */
} dc_image_info;

static inline bool dc_exif_swaps_sides(int orientation) {
    return orientation >= 5;
}

/* As dc_image_decode. `info` may be NULL. */
DC_MUST_CHECK dc_status dc_image_decode_with(dc_ctx *ctx, dc_image *image, const char *name,
                                             const void *bytes, size_t size,
                                             dc_decode_options options, dc_image_info *info);
/* As dc_image_read. `info` may be NULL. */
DC_MUST_CHECK dc_status dc_image_read_with(dc_ctx *ctx, dc_image *image, const char *path,
                                           dc_decode_options options, dc_image_info *info);
/* Notes an image that was decoded with these levels if it looks blank, and returns whether so. */
bool dc_note_if_blank(dc_ctx *ctx, const char *name, const dc_image_info *info, dc_levels levels);
/* Reads only the file's headers and its last bytes. */
DC_MUST_CHECK dc_status dc_image_probe(dc_ctx *ctx, const char *path, dc_image_info *info);

/* `quality` is from 1 to 100. */
dc_status dc_image_write_jpeg(dc_ctx *ctx, const dc_image *image, const char *path, int quality);
/* The same, to an open stream that `name` stands for in messages. */
void dc_image_put_jpeg(dc_ctx *ctx, const dc_image *image, const char *name, FILE *stream,
                       int quality);

#endif
