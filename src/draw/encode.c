#include <png.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/output.h"
#include "base/text/text.h"
#include "draw/draw.h"

enum { SAVED_QUALITY = 92 };

static void put_png(dc_ctx *ctx, const dc_image *image, const char *name, FILE *stream) {
    png_image png = {.version = PNG_IMAGE_VERSION,
                     .width = image->width,
                     .height = image->height,
                     .format = PNG_FORMAT_RGB};
    if (!png_image_write_to_stdio(&png, stream, 0, image->pixels, 0, NULL))
        dc_fail(ctx, DC_ERR_IO, "%s: cannot write the PNG: %s", name, png.message);
}

void *dc_image_encode(dc_ctx *ctx, const dc_image *image, dc_picture_format format, int quality,
                      size_t *size) {
    static const char name[] = "a picture in memory";
    dc_memory_stream memory = {0};
    FILE *stream = dc_ok(ctx) && dc_memory_stream_open(&memory) ? memory.stream : NULL;
    if (stream && format == DC_PICTURE_PNG) put_png(ctx, image, name, stream);
    if (stream && format == DC_PICTURE_JPEG) dc_image_put_jpeg(ctx, image, name, stream, quality);
    char *bytes = dc_memory_stream_close(&memory);
    if (!bytes) dc_fail(ctx, DC_ERR_MEMORY, "out of memory for %s", name);
    *size = memory.size;
    if (dc_ok(ctx)) return bytes;
    free(bytes);
    return NULL;
}

dc_status dc_image_save(dc_ctx *ctx, const dc_image *image, const char *path) {
    const char *dot = strrchr(path, '.');
    if (!dot || dc_strcasecmp(dot, ".png") != 0)
        return dc_image_write_jpeg(ctx, image, path, SAVED_QUALITY);
    dc_output output;
    if (dc_output_open(ctx, &output, path) == DC_OK) put_png(ctx, image, path, output.stream);
    return dc_output_close(ctx, &output);
}
