#include "fuzz.h"

void fuzz(dc_ctx *ctx, const uint8_t *bytes, size_t size) {
    /* A slash may only end a tag, so that no name leads out of the current folder. */
    for (size_t i = 0; i < size; i++) {
        bool ends_tag = (i && bytes[i - 1] == '<') || (i + 1 < size && bytes[i + 1] == '>');
        if (bytes[i] == '\\' || bytes[i] == '&' || (bytes[i] == '/' && !ends_tag)) return;
    }
    fuzz_labels(ctx, fuzz_write("annotations.xml", bytes, size), size);
}
