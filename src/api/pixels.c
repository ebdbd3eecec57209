#include "api/internal.h"

#include <string.h>

static const char caller[] = "dc_predictor_add_pixels";

typedef struct {
    int size, red, green, blue; /* a pixel's bytes, and where each colour is among them */
} layout;

static const layout layouts[] = {
    [DC_PIXELS_RGB] = {3, 0, 1, 2},  [DC_PIXELS_BGR] = {3, 2, 1, 0},
    [DC_PIXELS_GREY] = {1, 0, 0, 0}, [DC_PIXELS_RGBA] = {4, 0, 1, 2},
    [DC_PIXELS_BGRA] = {4, 2, 1, 0},
};

static void convert_row(uint8_t *to, const uint8_t *from, int width, layout l) {
    for (int x = 0; x < width; x++, to += 3, from += l.size) {
        to[0] = from[l.red];
        to[1] = from[l.green];
        to[2] = from[l.blue];
    }
}

dc_status dc_image_from_pixels(dc_ctx *ctx, dc_image *image, const uint8_t *pixels, int width,
                               int height, ptrdiff_t stride, dc_pixel_format format) {
    if ((unsigned)format >= DC_COUNT(layouts))
        return dc_fail(ctx, DC_ERR_USAGE, "%s: %d is not a dc_pixel_format", caller, (int)format);
    ptrdiff_t row_size = (ptrdiff_t)width * layouts[format].size;
    if (!stride) stride = row_size;
    if (stride < row_size && stride > -row_size)
        return dc_fail(ctx, DC_ERR_USAGE,
                       "%s: the stride is %td, but it counts bytes, and a row has %td", caller,
                       stride, row_size);
    if (!dc_image_reserve(ctx, image, caller, width, height)) return dc_ctx_status(ctx);
    for (int y = 0; y < height; y++) {
        uint8_t *row = image->pixels + (size_t)y * width * 3;
        if (format == DC_PIXELS_RGB)
            memcpy(row, pixels + y * stride, row_size);
        else
            convert_row(row, pixels + y * stride, width, layouts[format]);
    }
    return DC_OK;
}
