#include "fuzz.h"

#include <stdlib.h>

#include "data/image/image.h"

enum { MAX_PIXELS = 1 << 16 }; /* larger images are slower and reach no more code */

void fuzz(dc_ctx *ctx, const uint8_t *bytes, size_t size) {
    dc_image_info info;
    if (dc_image_probe(ctx, fuzz_write("image", bytes, size), &info) != DC_OK ||
        (int64_t)info.width * info.height > MAX_PIXELS)
        return;
    dc_image image = {0};
    if (dc_image_decode(ctx, &image, "image", bytes, size, DC_EXIF_APPLY) == DC_OK &&
        (int64_t)image.width * image.height != (int64_t)info.width * info.height)
        abort();
    dc_image_release(&image);
}
