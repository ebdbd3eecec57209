#include "fuzz.h"

#include <string.h>

void fuzz(dc_ctx *ctx, const uint8_t *bytes, size_t size) {
    static const char yaml[] = "train: .\nnames: [cat, dog]\n";
    fuzz_image(ctx, "a.jpg");
    fuzz_write("a.txt", bytes, size);
    fuzz_labels(ctx, fuzz_write("data.yaml", yaml, strlen(yaml)), size);
}
