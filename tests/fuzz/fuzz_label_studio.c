#include "fuzz.h"

void fuzz(dc_ctx *ctx, const uint8_t *bytes, size_t size) {
    if (!fuzz_has_path(bytes, size)) fuzz_labels(ctx, fuzz_write("tasks.json", bytes, size), size);
}
