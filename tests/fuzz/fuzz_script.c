/* An input is a whole archive, or else its code alone, which then needs no checksum. */
#include "fuzz.h"

#include "../script/code_archive.h"
#include "autograd/core/tape.h"

enum { MAX_VALUES = 1 << 16 }; /* a line of code can ask for any amount of arithmetic */

static bool is_small(const dc_tape *t) {
    int64_t total = 0;
    for (int i = 0; dc_tape_tensor(t, i); i++) total += dc_tensor_count(dc_tape_tensor(t, i));
    return total <= MAX_VALUES;
}

void fuzz(dc_ctx *ctx, const uint8_t *bytes, size_t size) {
    dc_device *device = dc_device_new(ctx, DC_CPU);
    dc_script *script = size > 1 && memcmp(bytes, "PK", 2) == 0
                            ? dc_script_open_memory(device, "input", bytes, size)
                            : open_code(ctx, device, bytes, size);
    dc_tape *t = dc_tape_new(device);
    dc_tensor *x = dc_tensor_new(t, DC_SHAPE(2, 3, 5, 4), NULL);
    if (dc_script_forward(t, script, 1, &x, 0, NULL) && is_small(t)) dc_tape_flush(t);
    dc_tape_free(t);
    dc_script_free(script);
    dc_device_close(device);
}
