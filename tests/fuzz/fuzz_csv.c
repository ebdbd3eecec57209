#include "fuzz.h"

void fuzz(dc_ctx *ctx, const uint8_t *bytes, size_t size) {
    fuzz_image(ctx, "a.jpg");
    fuzz_write("class-descriptions.csv", bytes, size);
    if (!fuzz_has_path(bytes, size)) fuzz_labels(ctx, fuzz_write("labels.csv", bytes, size), size);
}
