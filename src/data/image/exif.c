/* EXIF's orientation tag, which cameras write instead of turning the pixels. */
#include <string.h>

#include "data/image/codec.h"

enum { TIFF_HEADER_SIZE = 8, ENTRY_SIZE = 12, ENTRY_VALUE = 8, ORIENTATION_TAG = 0x0112 };

int dc_exif_orientation(const uint8_t *tiff, size_t size) {
    if (size < TIFF_HEADER_SIZE) return 1;
    bool big_endian = tiff[0] == 'M';
    size_t at = dc_read_unsigned(tiff + 4, 4, big_endian);
    if (at > size - 2) return 1;
    uint32_t entries = dc_read_unsigned(tiff + at, 2, big_endian);
    for (at += 2; entries > 0 && at + ENTRY_SIZE <= size; entries--, at += ENTRY_SIZE) {
        if (dc_read_unsigned(tiff + at, 2, big_endian) != ORIENTATION_TAG) continue;
        uint32_t value = dc_read_unsigned(tiff + at + ENTRY_VALUE, 2, big_endian);
        return value >= 1 && value <= 8 ? (int)value : 1;
    }
    return 1;
}

void dc_exif_apply(dc_ctx *ctx, dc_image *image, const char *name, int orientation) {
    /* Whether the stored columns and rows run backwards, for each orientation. */
    static const struct {
        bool columns, rows;
    } reversed[] = {
        [2] = {1, 0}, [3] = {1, 1}, [4] = {0, 1}, [6] = {0, 1}, [7] = {1, 1}, [8] = {1, 0}};
    if (orientation == 1) return;
    int width = image->width, height = image->height;
    bool swaps = dc_exif_swaps_sides(orientation);
    dc_image upright = {0};
    if (!dc_image_reserve(ctx, &upright, name, swaps ? height : width, swaps ? width : height))
        return;
    for (int row = 0; row < height; row++) {
        size_t y = reversed[orientation].rows ? height - 1 - row : row;
        for (int column = 0; column < width; column++) {
            size_t x = reversed[orientation].columns ? width - 1 - column : column;
            memcpy(&upright.pixels[3 * (swaps ? x * height + y : y * width + x)],
                   &image->pixels[3 * ((size_t)row * width + column)], 3);
        }
    }
    dc_image_release(image);
    *image = upright;
}
