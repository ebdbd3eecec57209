#include "fuzz.h"

#include <stdlib.h>

#include "engine/checkpoint/follow.h"
#include "io/weight_file.h"

enum { MAX_ELEMENTS = 1 << 16 }; /* a stride of 0 lets a tiny file hold a huge tensor */

static void read_group(dc_ctx *ctx, dc_weight_file *file, dc_weight_group group) {
    for (int i = 0; i < dc_weight_file_count(file, group); i++) {
        const dc_weight *weight = dc_weight_file_at(file, group, i);
        if (dc_weight_file_find(file, group, weight->name) != weight) abort();
        if (weight->count > MAX_ELEMENTS) continue;
        float *values = dc_alloc(ctx, weight->count, sizeof *values);
        if (dc_weight_file_read(file, weight, values) != DC_OK) dc_clear_error(ctx);
        free(values);
    }
}

void fuzz(dc_ctx *ctx, const uint8_t *bytes, size_t size) {
    dc_weight_file *file;
    if (dc_weight_file_open_memory(ctx, &file, "input", bytes, size) != DC_OK) return;
    read_group(ctx, file, DC_WEIGHTS_MODEL);
    read_group(ctx, file, DC_WEIGHTS_OPTIMIZER);
    cJSON_Delete(dc_trained_as(ctx, dc_weight_file_meta(file), "input"));
    dc_weight_file_free(file);
}
