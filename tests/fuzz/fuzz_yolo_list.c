#include "fuzz.h"

#include <string.h>

void fuzz(dc_ctx *ctx, const uint8_t *bytes, size_t size) {
    static const char data[] = "classes = 1\ntrain = list.txt\n", box[] = "0 0.5 0.5 0.5 0.5\n";
    if (fuzz_has_path(bytes, size)) return;
    fuzz_image(ctx, "a.jpg");
    fuzz_image(ctx, "b c.jpg");
    fuzz_write("a.txt", box, strlen(box));
    fuzz_write("list.txt", bytes, size);
    fuzz_labels(ctx, fuzz_write("obj.data", data, strlen(data)), size);
}
