#include "fuzz.h"

void fuzz(dc_ctx *ctx, const uint8_t *bytes, size_t size) {
    fuzz_image(ctx, "a.jpg"); /* which it takes in place of any that the input names */
    fuzz_write("a.json", bytes, size);
    fuzz_labels(ctx, ".", size);
}
