/* Making small images of a large one. */
#include <string.h>

#include "data/image/image.h"

static const uint8_t *pixel_at(const dc_image *image, int x, int y) {
    return image->pixels + 3 * ((size_t)y * image->width + x);
}

bool dc_image_crop(dc_ctx *ctx, dc_image *part, const dc_image *whole, int left, int top, int width,
                   int height) {
    if (!dc_image_reserve(ctx, part, "a tile", width, height)) return false;
    const size_t row = 3 * (size_t)width;
    for (int y = 0; y < height; y++)
        memcpy(part->pixels + y * row, pixel_at(whole, left, top + y), row);
    return true;
}

static void average(uint8_t *to, const dc_image *whole, int left, int top, int right, int bottom) {
    uint64_t sums[3] = {0}, count = (uint64_t)(right - left) * (bottom - top);
    for (int y = top; y < bottom; y++)
        for (const uint8_t *p = pixel_at(whole, left, y); p < pixel_at(whole, right, y); p += 3)
            for (int c = 0; c < 3; c++) sums[c] += p[c];
    for (int c = 0; c < 3; c++) to[c] = (uint8_t)((sums[c] + count / 2) / count);
}

static int edge(int index, int count, int length) {
    return (int)((int64_t)index * length / count);
}

bool dc_image_shrink(dc_ctx *ctx, dc_image *small, const dc_image *whole, int width, int height) {
    if (!dc_image_reserve(ctx, small, "a shrunken image", width, height)) return false;
#pragma omp parallel for
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            average(small->pixels + 3 * ((size_t)y * width + x), whole,
                    edge(x, width, whole->width), edge(y, height, whole->height),
                    edge(x + 1, width, whole->width), edge(y + 1, height, whole->height));
    return true;
}
